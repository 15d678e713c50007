"""Building the ``Alert`` records that users see."""

import zlib
from collections.abc import Iterator

import msgspec
import numpy as np

from wattprint.models.hazards import rules
from wattprint.models.hazards.wording import UNITS, describe, describe_silence
from wattprint.schemas.alerts import Alert, BatteryStatus, Evidence
from wattprint.schemas.records import BATTERY_INTERVAL_S, DAY_S, SECOND_NS

SILENCE_S = DAY_S
"""A watched battery that has no readings for longer than this gets a notice."""


def silence_notice(status: BatteryStatus) -> Alert:
    """Make the notice that a watched battery has had no readings for a day.

    ``Watcher.follow`` raises the same notice when the readings resume.

    Args:
        status: The battery's status after its last reading.
    """
    since_s, hours = status.until_ns // SECOND_NS, SILENCE_S / 3600
    return Alert(
        meter=status.meter,
        time_ns=status.until_ns + SILENCE_S * SECOND_NS,
        hazard="silent",
        severity="notice",
        observed=hours,
        limit=hours,
        message=describe_silence(since_s, hours, status.measured),
        unit="h",
        since_ns=status.until_ns,
        measured=status.measured,
        evidence=Evidence(since_s, BATTERY_INTERVAL_S, []),
    )


def make_evidence(
    last: int, interval_s: int, battery: np.ndarray, mains: np.ndarray | None = None
) -> Evidence:
    """Pack the curves that lead up to an alert.

    Args:
        last: The number of the interval at which the curves end.
        interval_s: The length of an interval.
        battery: (n,) the battery's watts, with NaN for a gap.
        mains: (n,) the watts of mains, if the battery was estimated from them.
    """

    def listed(watts: np.ndarray) -> list[float | None]:
        return [value if abs(value) < np.inf else None for value in watts.round().tolist()]

    start_s = (last + 1 - len(battery)) * interval_s
    return Evidence(start_s, interval_s, listed(battery), None if mains is None else listed(mains))


def make_alert(meter: str, episode: np.void, evidence: Evidence) -> Alert:
    """Make the current version of an alert from its ``EPISODE`` record and its curves."""
    hazard, measured = rules.HAZARDS[episode["hazard"]], evidence.mains is None
    observed, limit = round(float(episode["observed"]), 2), round(float(episode["limit"]), 2)
    since_s, critical_s = int(episode["since_s"]), int(episode["critical_s"])
    is_wear = episode["hazard"] in (rules.CYCLING, rules.LOSS)
    return Alert(
        meter=meter,
        time_ns=int(episode["time_s"]) * SECOND_NS,
        hazard=hazard,
        severity="notice" if is_wear else "critical" if critical_s else "warning",
        observed=observed,
        limit=limit,
        message=describe(hazard, observed, limit, since_s, bool(episode["learnt"]), measured),
        unit=UNITS[hazard],
        since_ns=since_s * SECOND_NS,
        measured=measured,
        evidence=evidence,
        end_ns=None if episode["open"] else int(episode["end_s"]) * SECOND_NS,
        peak_w=round(float(episode["peak_w"]), 1),
        total_wh=round(float(episode["total_wh"]), 1),
        critical_ns=critical_s * SECOND_NS or None,
    )


class OpenEpisodes(msgspec.Struct, array_like=True, gc=False):
    """Turns a battery's ``EPISODE`` records into alerts, and keeps the curves of the open ones.

    Attributes:
        curves: The compressed ``Evidence`` of each open episode, by its family.
    """

    curves: dict[int, bytes] = {}

    def take_news(
        self, meter: str, episodes: np.ndarray, latest: Evidence | None = None
    ) -> Iterator[Alert]:
        """Yield the alerts of the episodes that have news, and mark that as taken.

        An episode gets the ``latest`` curves if it is new, or if they still show its beginning.
        """
        for family in np.flatnonzero(episodes["is_news"]).tolist():
            episode = episodes[family]
            if latest and (family not in self.curves or latest.start <= episode["since_s"]):
                self.curves[family] = zlib.compress(msgspec.msgpack.encode(latest))
            episode["is_news"] = False
            yield self._alert(meter, episodes, family)
            if not episode["open"]:
                del self.curves[family]

    def alerts(self, meter: str, episodes: np.ndarray) -> list[Alert]:
        """Return the alerts of the open episodes, as they stand."""
        return [self._alert(meter, episodes, family) for family in self.curves]

    def close(self, meter: str, episodes: np.ndarray) -> Iterator[Alert]:
        """End the open episodes, and yield their alerts."""
        episodes["is_news"] = episodes["open"]
        episodes["open"] = False
        return self.take_news(meter, episodes)

    def _alert(self, meter: str, episodes: np.ndarray, family: int) -> Alert:
        evidence = msgspec.msgpack.decode(zlib.decompress(self.curves[family]), type=Evidence)
        return make_alert(meter, episodes[family], evidence)
