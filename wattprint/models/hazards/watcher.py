"""Watching meters' batteries as their readings come, in order of time."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wattprint.models.hazards import rules
from wattprint.models.hazards.alerts import SILENCE_S, make_evidence, silence_notice
from wattprint.models.hazards.beam_search import BEAM_WIDTH, ESTIMATED
from wattprint.models.hazards.charger import Charger
from wattprint.models.hazards.charger.watching import ChargerWatcher
from wattprint.models.hazards.history import ratings_array
from wattprint.models.hazards.measured import MEASURED, follow_measured
from wattprint.models.hazards.moves import HYPOTHESIS
from wattprint.models.hazards.recognition import Recogniser, Search
from wattprint.models.hazards.tracker import BatteryTracker
from wattprint.models.hazards.watch import LAYOUT_VERSION, Watch
from wattprint.schemas.alerts import (
    NO_CHARGE_SEEN,
    NO_LIMITS,
    TOO_COARSE,
    TOO_NOISY,
    Alert,
    BatteryStatus,
    latest_versions,
)
from wattprint.schemas.records import BATTERY_INTERVAL_S, DAY_S, SECOND_NS
from wattprint.schemas.site import Site
from wattprint.signal.runs import consecutive_runs

Readings = tuple[np.ndarray, np.ndarray]
"""Rising interval numbers (n,), counted from the Unix epoch, and the finite watts (n,) of each."""

_NO_READINGS = np.empty(0, np.int64), np.empty(0)
_TAKEOVER_S = 5400
"""Mains takes over this long after the last measured reading."""
_WRONG_CLOCK_S = 365 * DAY_S
"""A longer gap is put down to a wrong clock, such as a reboot to 1970, and gets no notice."""


class _Settings(NamedTuple):
    """What the site and the model decide for a meter, worked out once."""

    declared: bool
    """Whether the site gives the meter a battery."""
    ratings: np.ndarray
    mains_limits: np.ndarray
    """The ``LIMITS`` for following the battery through mains."""
    has_mains_limits: bool
    charger: ChargerWatcher | None
    """What follows its mains in place of the tracker, if anything does."""
    mains_interval_s: int
    """The interval at which its mains is followed, or 0 if it is not."""
    fingerprint: str


@dataclass(eq=False)
class Watcher:
    """Raises alerts about the batteries of any number of meters, each with its own ``Watch``.

    A measured battery is always watched, and so is a charger that was found in a meter's mains. A
    tracker raises alerts only for a meter that the site gives a battery, or whose readings have
    shown the tracker's. Until they do, its alerts are held back. Those of the last three days are
    then raised late, each with the time at which it arose.

    Args:
        tracker: A trained model's ``battery_``.
        site: The batteries' ratings. Limits that it leaves out come from each battery's history.
        chargers: What ``find_charger`` gave for each meter. The key ``""`` stands for any other.
    """

    tracker: BatteryTracker | None = None
    site: Site = field(default_factory=Site)
    chargers: Mapping[str, Charger] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._known_settings: dict[str | None, _Settings] = {}

    def follow(
        self,
        meter: str,
        watch: Watch,
        battery: Readings,
        mains: Readings,
        battery_interval_s: int = BATTERY_INTERVAL_S,
    ) -> list[Alert]:
        """Follow a meter through its next stretch of time, and return the alerts of that time.

        An episode that goes on over several calls is returned by each, as it then stands. The last
        version of each alert and the final ``watch`` are the same however a history is cut. Both
        series must cover the same stretch, after all that ``watch`` has seen. Either may be empty.

        Args:
            meter: The meter's name.
            watch: What is remembered of this meter. It is updated in place.
            battery: The measured battery's interval numbers (n,) and finite watts (n,), which are
                positive while it charges.
            mains: The same for mains, on the grid of :meth:`mains_interval_s`.
            battery_interval_s: The length of the battery's intervals.
        """
        alerts: list[Alert] = []
        mains_interval_s = self.mains_interval_s(meter)
        mains_index, mains_watts = mains if mains_interval_s else _NO_READINGS
        for index, watts in _split_at_gaps(*battery, _TAKEOVER_S // battery_interval_s):
            start_s = int(index[0]) * battery_interval_s
            if earlier := _rows_before(mains_index, mains_interval_s, start_s):
                before = mains_index[:earlier], mains_watts[:earlier]
                alerts += self._follow_mains(meter, watch, *before)
                mains_index, mains_watts = mains_index[earlier:], mains_watts[earlier:]
            alerts += self._silence(meter, watch, start_s)
            alerts += self._follow_measured(meter, watch, index, watts, battery_interval_s)
        if len(mains_index):
            alerts += self._follow_mains(meter, watch, mains_index, mains_watts)
        return latest_versions(alerts + self.open_alerts(meter, watch))

    def mains_interval_s(self, meter: str) -> int:
        """Return the interval at which a meter's mains is followed, or 0 if it is ignored."""
        return self._settings(meter).mains_interval_s

    def open_alerts(self, meter: str, watch: Watch) -> list[Alert]:
        """Return the alerts whose episodes are still going on."""
        if watch.open_measured.curves:
            return watch.open_measured.alerts(meter, _episodes(watch.measured, MEASURED))
        if watch.open_estimated.curves and not watch.search:
            return watch.open_estimated.alerts(meter, _episodes(watch.estimated, ESTIMATED))
        return []

    def follow_battery(
        self,
        meter: str,
        watch: Watch,
        index: np.ndarray,
        watts: np.ndarray,
        interval_s: int = BATTERY_INTERVAL_S,
    ) -> Iterator[Alert]:
        """Follow a measured battery alone. The arguments are those of :meth:`follow`."""
        return iter(self.follow(meter, watch, (index, watts), _NO_READINGS, interval_s))

    def follow_mains(
        self, meter: str, watch: Watch, index: np.ndarray, mains: np.ndarray
    ) -> Iterator[Alert]:
        """Follow a battery through mains alone. The arguments are those of :meth:`follow`."""
        return iter(self.follow(meter, watch, _NO_READINGS, (index, mains)))

    def status(self, meter: str, watch: Watch) -> BatteryStatus | None:
        """Say whether a meter's battery is watched, until when, and if not, why.

        Returns:
            None if the meter has no measured battery, the site gives it none, and there is nothing
            to look for in its mains.
        """
        settings = self._settings(meter)
        if watch.last_was_measured:
            state = np.frombuffer(watch.measured, MEASURED)[0]
            is_checked = state["has_limits"] or state["is_forbidden"]
            reason = NO_CHARGE_SEEN if not state["has_charged"] else "" if is_checked else NO_LIMITS
        elif settings.charger:
            is_noisy = settings.charger.charger.is_too_noisy
            reason = TOO_COARSE if not watch.window.watts else TOO_NOISY if is_noisy else ""
        elif self.tracker and not settings.has_mains_limits:
            reason = NO_LIMITS  # It would check nothing, whether or not the battery shows.
        elif self.tracker and not watch.search:
            reason = TOO_NOISY if self.tracker.is_too_noisy else ""
        elif self.tracker or settings.declared:
            reason = NO_CHARGE_SEEN
        else:
            return None
        until_ns = (watch.until_s or 0) * SECOND_NS
        return BatteryStatus(meter, watch.last_was_measured, until_ns, reason)

    def fingerprint(self, meter: str) -> str:
        """Return a short digest of all that decides a meter's alerts, other than its readings.

        A stored ``Watch`` may be used again only while this stays the same.
        """
        return self._settings(meter).fingerprint

    def _settings(self, meter: str) -> _Settings:
        site = self.site
        is_named = (
            meter in site.meters or meter in site.charging_allowed_at or meter in self.chargers
        )
        key = meter if is_named else None
        if key not in self._known_settings:
            declared, ratings = site.has_battery(meter), site.ratings(meter)
            is_forbidden, charger = site.forbids_charging(meter), self._charger(meter)
            digest = hashlib.sha256(
                repr((LAYOUT_VERSION, declared, is_forbidden, charger)).encode()
            )
            digest.update(ratings_array(ratings).tobytes())
            limits, has_limits, interval_s = np.zeros(1, rules.LIMITS), False, 0
            if charger:
                interval_s = charger.interval_s
            elif self.tracker:
                digest.update(self.tracker.digest)
                limits, interval_s = self.tracker.limits(ratings), self.tracker.interval_s
                has_limits = self.tracker.has_limits(ratings)
            self._known_settings[key] = _Settings(
                declared,
                ratings_array(ratings),
                limits,
                has_limits,
                ChargerWatcher(charger, ratings, is_forbidden) if charger else None,
                interval_s,
                digest.hexdigest()[:16],
            )
        return self._known_settings[key]

    def _charger(self, meter: str) -> Charger | None:
        """Return the charger to look for in a meter's mains, which may be one that is not known."""
        charger = self.chargers.get(meter, self.chargers.get(""))
        if not charger or not charger.can_be_sought:
            return None
        is_tracked = self.tracker and self.site.has_battery(meter)
        is_sought = charger.found or self.site.forbids_charging(meter)
        return charger if is_sought and not is_tracked else None

    def _silence(self, meter: str, watch: Watch, resumed_s: int) -> list[Alert]:
        """Return the notice, if any, for the gap before readings that resume at this time."""
        if watch.until_s is None or not SILENCE_S < resumed_s - watch.until_s <= _WRONG_CLOCK_S:
            return []
        status = self.status(meter, watch)
        return [silence_notice(status)] if status and status.watched else []

    def _follow_measured(
        self, meter: str, watch: Watch, index: np.ndarray, watts: np.ndarray, interval_s: int
    ) -> Iterator[Alert]:
        """Follow measured readings that have no long gap between them."""
        if watch.open_estimated.curves:
            ended = [*watch.open_estimated.close(meter, _episodes(watch.estimated, ESTIMATED))]
            if watch.search:
                for alert in ended:
                    watch.search.hold(alert)
            else:
                yield from ended
        watch.measured = watch.measured or bytearray(MEASURED.itemsize)
        state, limits = np.frombuffer(watch.measured, MEASURED), np.zeros(1, rules.LIMITS)
        ratings, recent = self._settings(meter).ratings, watch.recent_battery
        state["is_forbidden"] = self.site.forbids_charging(meter)
        while len(index):
            row = follow_measured(state, index, watts, interval_s, ratings, limits, True)
            recent.add(index[: row + 1], watts[: row + 1])
            if row < len(index):
                evidence = make_evidence(recent.last, interval_s, recent.watts)
                yield from watch.open_measured.take_news(meter, state[0]["episodes"], evidence)
            index, watts = index[row + 1 :], watts[row + 1 :]
        watch.until_s, watch.last_was_measured = (recent.last + 1) * interval_s, True
        watch.mains_from_s = recent.last * interval_s + max(_TAKEOVER_S, interval_s)

    def _follow_mains(
        self, meter: str, watch: Watch, index: np.ndarray, mains: np.ndarray
    ) -> Iterator[Alert]:
        """Follow readings of mains that have no measured reading between them."""
        interval_s, charger = self.mains_interval_s(meter), self._settings(meter).charger
        first = _rows_before(index, interval_s, watch.mains_from_s) if watch.mains_from_s else 0
        watch.estimated = watch.estimated or bytearray(ESTIMATED.itemsize)
        if charger:
            watch.search = None
        for rows, watts in _split_at_gaps(index[first:], mains[first:], SILENCE_S // interval_s):
            if watch.open_measured.curves:
                yield from watch.open_measured.close(meter, _episodes(watch.measured, MEASURED))
            found = 0
            if search := watch.search:
                found = self._find_battery(meter, watch, search, rows, watts)
                for alert in self._track(meter, watch, rows[:found], watts[:found]):
                    search.hold(alert)
                if found and not watch.last_was_measured:
                    watch.until_s = (int(rows[found - 1]) + 1) * interval_s
                if found == len(rows):
                    continue
            start_s = int(rows[found]) * interval_s
            yield from self._silence(meter, watch, start_s)
            if search:
                watch.search = None
                yield from search.release(start_s)
            if charger:
                remembered = (
                    watch.window,
                    _episodes(watch.estimated, ESTIMATED),
                    watch.open_estimated,
                )
                yield from charger.follow(meter, *remembered, rows, watts)
            else:
                yield from self._track(meter, watch, rows[found:], watts[found:])
            watch.until_s, watch.last_was_measured = (int(rows[-1]) + 1) * interval_s, False

    def _find_battery(
        self, meter: str, watch: Watch, search: Search, index: np.ndarray, mains: np.ndarray
    ) -> int:
        """Return the row from which the meter is known to have the battery, or else ``n``."""
        if self._settings(meter).declared:
            return 0
        if watch.measured:
            history = np.frombuffer(watch.measured, MEASURED)[0]["history"]
            if self._recogniser.matches(history["top_w"]):
                return 0
        return self._recogniser.advance(search, index, mains)

    @cached_property
    def _recogniser(self) -> Recogniser:
        assert self.tracker
        return Recogniser(self.tracker)

    def _track(
        self, meter: str, watch: Watch, index: np.ndarray, mains: np.ndarray
    ) -> Iterator[Alert]:
        """Run the beam search over readings of mains, and yield the alerts that it raises."""
        assert self.tracker
        if not len(index) or self.tracker.is_too_noisy:
            return
        watch.hypotheses = watch.hypotheses or bytearray(BEAM_WIDTH * HYPOTHESIS.itemsize)
        state = np.frombuffer(watch.estimated, ESTIMATED)
        beam = np.frombuffer(watch.hypotheses, HYPOTHESIS)
        limits, recent = self._settings(meter).mains_limits, watch.recent_mains
        while len(index):
            row = self.tracker.follow(state, beam, index, mains, limits)
            recent.add(index[: row + 1], mains[: row + 1])
            if row < len(index):
                watts = recent.watts
                known, battery = np.flatnonzero(np.isfinite(watts)), np.full(len(watts), np.nan)
                battery[known] = self.tracker.trace(watts[known], known, limits)[0]
                evidence = make_evidence(recent.last, self.tracker.interval_s, battery, watts)
                yield from watch.open_estimated.take_news(meter, state[0]["episodes"], evidence)
            index, mains = index[row + 1 :], mains[row + 1 :]


def _rows_before(index: np.ndarray, interval_s: int, time_s: int) -> int:
    """Count the readings that start before a Unix second."""
    return int(index.searchsorted(-(-time_s // interval_s))) if len(index) else 0


def _episodes(state: bytearray, kind: np.dtype) -> np.ndarray:
    """Return the ``EPISODE`` records in a stored ``MEASURED`` or ``ESTIMATED`` record."""
    return np.frombuffer(state, kind)[0]["episodes"]


def _split_at_gaps(index: np.ndarray, watts: np.ndarray, longest_step: int) -> list[Readings]:
    """Cut readings wherever their interval numbers rise by more than ``longest_step``."""
    index, watts = np.asarray(index, np.int64), np.asarray(watts, np.float64)
    if len(index) < 2:
        return [(index, watts)] if len(index) else []
    runs = consecutive_runs(index, max(longest_step, 1))
    return [(index[start:stop], watts[start:stop]) for start, stop in runs]
