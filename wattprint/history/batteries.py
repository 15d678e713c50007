"""Following a meter's battery again from the last checkpoint before a change.

An alert depends on all of a battery's past, not on a bounded window. So the results folder keeps a
checkpoint of each meter's ``Watch`` at the start of each day.
"""

from dataclasses import dataclass

import msgspec
import numpy as np

from wattprint.history.meter import MeterHistory
from wattprint.history.windows import Sampling
from wattprint.io.readings import ReadingStore
from wattprint.models.hazards import Watch, Watcher
from wattprint.schemas import Span
from wattprint.schemas.alerts import Alert, latest_versions
from wattprint.schemas.records import BATTERY, BATTERY_INTERVAL_S, DAY_S, END_S, SECOND_NS
from wattprint.schemas.updates import BatteryUpdate, Checkpoint
from wattprint.signal.resample import rows_between


class BatteryChange(msgspec.Struct, array_like=True):
    """The rows that a meter's battery is to be followed through.

    Attributes:
        start_s, stop_s: Where the rows begin and end. All rows before them are unchanged.
        horizon_s: The earlier alerts from ``start_s`` up to this time are replaced.
        battery, mains: ``ROW`` records.
        from_folder: Whether the rows were read from the results folder, which then knows more of
            the meter's past than a live job does.
    """

    meter: str
    start_s: int
    stop_s: int
    horizon_s: int
    battery: np.ndarray
    mains: np.ndarray
    from_folder: bool = False


class BatteryChanges(msgspec.Struct, array_like=True):
    """The changes of several meters, as one element of a pipeline."""

    changes: list[BatteryChange]


class BatteryCourse(msgspec.Struct, array_like=True):
    """How far a meter's battery has been followed."""

    watch: Watch = msgspec.field(default_factory=Watch)
    day: int = -1
    """The last day for which a checkpoint was taken."""
    stop_s: int = 0


@dataclass(eq=False)
class BatteryFollower:
    """Applies the hazard rules to changes, with the checkpoints in a results folder."""

    watcher: Watcher
    sampling: Sampling

    def resume(
        self, meter: str, time_s: int, store: ReadingStore, trusted_until_s: int = END_S
    ) -> BatteryCourse:
        """Return the course as of ``time_s``, from the stored checkpoints and readings.

        Checkpoints after ``trusted_until_s`` are passed over. So is one that was taken with other
        limits or another model, and then the meter's whole history is followed again.
        """
        checkpoint = store.checkpoint(meter, min(time_s, trusted_until_s) // DAY_S)
        is_usable = checkpoint and checkpoint.fingerprint == self.watcher.fingerprint(meter)
        course = BatteryCourse()
        if checkpoint and is_usable:
            watch = msgspec.msgpack.decode(checkpoint.state, type=Watch)
            course = BatteryCourse(watch, checkpoint.day, checkpoint.day * DAY_S)
        if course.stop_s < time_s:
            history, span_s = MeterHistory(meter, store, self.sampling, {}), (course.stop_s, time_s)
            mains = history.followed_mains(*span_s)
            self._advance(meter, course, history.rows(BATTERY, *span_s), mains, [])
        return course

    def follow(self, change: BatteryChange, course: BatteryCourse) -> BatteryUpdate:
        """Advance a course that stands at ``change.start_s`` through the change's rows."""
        meter, checkpoints = change.meter, list[Checkpoint]()
        # An alert that was held back until now may have been raised by the rows that are replaced.
        search = course.watch.search if change.from_folder else None
        held_ns = [alert.time_ns for alert in search.release(0)] if search else []
        # The stored version of an open episode may rest on those rows too.
        earlier = self.watcher.open_alerts(meter, course.watch)
        later = self._advance(meter, course, change.battery, change.mains, checkpoints)
        alerts, open_ns = latest_versions(earlier + later), [alert.time_ns for alert in earlier]
        course.stop_s = change.stop_s
        # An alert's time is the end of a row, so one at the very start is an earlier row's.
        replaced = Span(change.start_s * SECOND_NS + 1000, change.horizon_s * SECOND_NS + 1000)
        status, site = self.watcher.status(meter, course.watch), self.watcher.site
        ratings = site.ratings(meter) if site.has_battery(meter) else None
        return BatteryUpdate(
            meter, replaced, alerts, checkpoints, status, ratings, held_ns, open_ns
        )

    def _advance(
        self,
        meter: str,
        course: BatteryCourse,
        battery: np.ndarray,
        mains: np.ndarray,
        checkpoints: list[Checkpoint],
    ) -> list[Alert]:
        """Follow the rows a day at a time, and append a checkpoint at the start of each new day."""
        interval_s, alerts = self.watcher.mains_interval_s(meter) or self.sampling.interval_s, []
        mains = mains[mains["interval_s"] == interval_s]  # Mains is followed on one grid only.
        while len(battery) or len(mains):
            day = min(int(rows[0]["start_s"]) for rows in (battery, mains) if len(rows)) // DAY_S
            if day > course.day:
                course.day, state = day, msgspec.msgpack.encode(course.watch)
                checkpoints.append(Checkpoint(day, self.watcher.fingerprint(meter), state))
            measured, home = (rows_between(rows, 0, (day + 1) * DAY_S) for rows in (battery, mains))
            alerts += self.watcher.follow(
                meter,
                course.watch,
                (measured["start_s"] // BATTERY_INTERVAL_S, measured["watts"].copy()),
                (home["start_s"] // interval_s, home["watts"].copy()),
            )
            battery, mains = battery[len(measured) :], mains[len(home) :]
        return alerts
