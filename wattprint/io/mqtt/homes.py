"""The present state of each meter's home, as Home Assistant is to show it."""

import math
import threading
import time
from collections.abc import Mapping, Sequence
from typing import Literal

import msgspec

from wattprint.io.mqtt.energy import Energy
from wattprint.io.notify.outbox import NEWS_S
from wattprint.schemas.alerts import READINGS_STOPPED, SEVERITIES, Alert
from wattprint.schemas.messages import ReadingBatch
from wattprint.schemas.records import SECOND_NS, EarlySeries, FleetSeries
from wattprint.schemas.updates import BatteryUpdate, BatteryUpdates
from wattprint.signal.runs import group_rows

_SILENT_S = 900
"""A meter is unavailable once it has sent nothing for this long, and for three of its intervals."""


class Episode(msgspec.Struct, frozen=True):
    """What is shown of an alert that has not ended."""

    hazard: str
    severity: str
    message: str
    advice: str


class Battery(msgspec.Struct):
    """How a meter's battery stands.

    Attributes:
        reason: Why it is not watched, or an empty text if it is.
        followed_s: When its readings were last followed, in Unix seconds by the wall clock.
        episodes: The warnings and critical alerts that go on, by their time in Unix nanoseconds.
    """

    reason: str = ""
    followed_s: float = 0
    episodes: dict[int, Episode] = {}

    @property
    def worst(self) -> Episode | None:
        return max(self.episodes.values(), key=lambda e: SEVERITIES.index(e.severity), default=None)

    def why_unwatched(self, now_s: float) -> str:
        """Return the reason, which a screen gives far sooner than the results folder does."""
        return self.reason or (READINGS_STOPPED if now_s - self.followed_s > 2 * _SILENT_S else "")


class Home(msgspec.Struct):
    """One meter's totals and battery, and its latest row.

    Attributes:
        energy: The totals of each appliance that the meter has had.
        battery: Its battery, if it is known to have one.
        watts: The appliances' power in the latest row, which ends at ``until_s``.
        interval_s: That row's length.
        early_kwh: By its start, the appliances' energy in each early row that is not final yet.
        final_s: The end of the last final row that came.
        heard_s: When the last reading came, in Unix seconds by the wall clock.
    """

    energy: dict[str, Energy] = {}
    battery: Battery | None = None
    watts: dict[str, float | None] = {}
    until_s: int = 0
    interval_s: int = 0
    early_kwh: dict[int, dict[str, float]] = {}
    final_s: int = 0
    heard_s: float = 0

    def note_row(
        self, start_s: int, interval_s: int, watts: dict[str, float], is_early: bool
    ) -> None:
        """Take an early row, or the last of some final ones."""
        end_s = start_s + interval_s
        if not is_early:
            self.final_s = end_s
            self.early_kwh = {t: kwh for t, kwh in self.early_kwh.items() if t >= end_s}
        elif start_s >= self.final_s:
            self.early_kwh[start_s] = {name: w * interval_s / 3.6e6 for name, w in watts.items()}
        # A row of an earlier time is no news, unless the latest came from a clock that was ahead.
        if end_s >= self.until_s or self.until_s > time.time() + _SILENT_S:
            self.until_s, self.interval_s = end_s, interval_s
            self.watts = dict.fromkeys(self.watts) | watts

    def energy_after(self, changes: Mapping[str, Sequence[float]]) -> dict[str, Energy]:
        """Return the totals after a commit that adds these kWh used and given."""
        early = self.early_kwh.values()
        return {
            name: self.energy.get(name, Energy()).plus(
                changes.get(name, (0, 0)), [row.get(name, 0) for row in early]
            )
            for name in {*self.energy, *changes, *(name for row in early for name in row)}
        }

    def is_available(self, now_s: float) -> bool:
        return now_s - self.heard_s <= max(_SILENT_S, 3 * self.interval_s)


class _Saved(msgspec.Struct):
    format_version: Literal[1]
    meters: dict[str, Home]


class Homes:
    """Every meter's ``Home``. Hold ``lock`` to use them, since commits run in another thread.

    Args:
        appliances: The model's, which a meter of mains is shown with even before its first row.
        saved: What :meth:`with_energy` last returned, if anything.
    """

    def __init__(self, appliances: Sequence[str], saved: bytes | None) -> None:
        self.appliances = appliances
        self.meters = msgspec.json.decode(saved, type=_Saved).meters if saved else {}
        self.changed = set(self.meters)
        """The meters that have to be shown again."""
        self.lock = threading.Lock()
        self._uncommitted: dict[str, dict[str, Energy]] = {}

    def note_readings(self, readings: ReadingBatch) -> None:
        now_s, mains = time.time(), {meter for meter, _ in readings.mains}
        with self.lock:
            for meter in mains | {meter for meter, *_ in readings.others}:
                home = self.meters.setdefault(meter, Home())
                if not home.is_available(now_s):
                    self.changed.add(meter)
                if meter in mains and not home.watts:
                    self._changing(meter).watts = dict.fromkeys(self.appliances)
                home.heard_s = now_s

    def note_estimates(self, rows: FleetSeries) -> None:
        starts_s, is_early = (rows.time_ns // SECOND_NS).tolist(), isinstance(rows, EarlySeries)
        with self.lock:
            for members in group_rows(rows.codes) if len(starts_s) else ():
                home = self._changing(rows.meters[rows.codes[members[0]]])
                for row in members.tolist() if is_early else members[-1:].tolist():
                    watts = {name: float(column[row]) for name, column in rows.appliances.items()}
                    known = {name: w for name, w in watts.items() if not math.isnan(w)}
                    home.note_row(starts_s[row], rows.interval_s, known, is_early)

    def note_updates(self, updates: BatteryUpdates) -> None:
        now_s = time.time()
        with self.lock:
            for update in updates.updates:
                if update.status:
                    home = self._changing(update.meter)
                    earlier = home.battery.episodes if home.battery else {}
                    is_news = now_s - update.status.until_ns / SECOND_NS <= NEWS_S
                    episodes = _episodes(earlier, update, is_news)
                    home.battery = Battery(update.status.reason, now_s, episodes)

    def with_energy(self, changes: Mapping[str, Mapping[str, Sequence[float]]]) -> bytes:
        """Return the state to save with a commit's ``energy_changes``. They are not shown yet."""
        with self.lock:
            self.meters |= {meter: Home() for meter in changes if meter not in self.meters}
            self._uncommitted = totals = {
                meter: home.energy_after(changes.get(meter, {}))
                for meter, home in self.meters.items()
            }
            meters = {
                meter: msgspec.structs.replace(home, energy=totals[meter])
                for meter, home in self.meters.items()
            }
            return msgspec.json.encode(_Saved(1, meters))

    def note_commit(self) -> None:
        """Show the totals of the last :meth:`with_energy`, which no crash can take back now."""
        with self.lock:
            for meter, energy in self._uncommitted.items():
                self._changing(meter).energy = energy

    def _changing(self, meter: str) -> Home:
        self.changed.add(meter)
        return self.meters.setdefault(meter, Home())


def _episodes(
    earlier: dict[int, Episode], update: BatteryUpdate, is_news: bool
) -> dict[int, Episode]:
    """Return the episodes that go on after an update. Replayed history starts none."""
    start_ns, stop_ns = update.replaced
    episodes = {
        time_ns: episode
        for time_ns, episode in earlier.items()
        if not start_ns <= time_ns < stop_ns and time_ns not in update.held_ns
    }
    for alert in update.alerts:
        episodes.pop(alert.time_ns, None)
        if is_news and _is_danger(alert):
            details = alert.hazard, alert.severity, alert.message, alert.advice
            episodes[alert.time_ns] = Episode(*details)
    return episodes


def _is_danger(alert: Alert) -> bool:
    return alert.severity != "notice" and alert.end_ns is None
