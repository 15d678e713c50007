"""Watching a charger through mains, by searching the latest window every quarter of an hour."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from wattprint.models.hazards import rules
from wattprint.models.hazards.alerts import OpenEpisodes, make_evidence
from wattprint.models.hazards.charger.model import Charger
from wattprint.models.hazards.charger.proposals import TAPERED
from wattprint.models.hazards.charger.search import (
    CLEAR_TAPER,
    POWERS_W,
    Charge,
    Outline,
    Search,
    distinct,
)
from wattprint.models.hazards.charger.window import WINDOW_MIN
from wattprint.models.hazards.episodes import FAMILY, close_episode, note_hazard
from wattprint.models.hazards.rules import ENDLESS, FORBIDDEN, NO_TAPER, OVERCHARGE
from wattprint.schemas.alerts import Alert, Evidence
from wattprint.schemas.site import Ratings
from wattprint.signal.compiled import kernel

CHECK_MIN = 15
_RECENT_MIN = 45
"""A charge is still looked at for this long after it stops, since its end is evidence too."""
CERTAIN = 0.995
"""The probability that a critical alert needs."""
_GOES_ON, _CALM_S = 0.5, 5400
"""An episode is closed this long after its charge last had this probability."""
_FORBIDDEN_NEEDS = 0.95
"""The probability at which a forbidden charge is alerted."""
_EVIDENCE_LEAD_MIN = 120
_OVERDUE = 1 << NO_TAPER | 1 << OVERCHARGE | 1 << ENDLESS
"""The bits of the hazards of a charge that goes on too long."""


class LatestWindow(msgspec.Struct, array_like=True, gc=False):
    """The latest window of a meter's mains.

    Attributes:
        last: The number of the latest interval.
        watts: Single-precision numbers up to that interval, with NaN for a gap.
    """

    last: int = 0
    watts: bytes = b""

    def advance(
        self, index: np.ndarray, mains: np.ndarray, minutes: int
    ) -> Iterator[tuple[int, Search]]:
        """Add readings with no long gap, and yield the interval and search of each due check."""
        length, every = WINDOW_MIN // minutes, max(CHECK_MIN // minutes, 1)
        first, last = int(index[0]), int(index[-1])
        if not self.watts or not 0 < first - self.last < length:
            self.last, self.watts = first - 1, np.full(length, np.nan, np.float32).tobytes()
        origin, added = self.last + 1 - length, np.full(last - self.last, np.nan, np.float32)
        added[index - self.last - 1] = mains
        watts, periods = self.watts + added.tobytes(), (self.last + 1) // every
        self.last, self.watts = last, watts[-len(self.watts) :]
        if (last + 1) // every > periods:
            dense = np.frombuffer(watts, np.float32).astype(np.float64)
            for due in index[np.diff((index + 1) // every, prepend=periods) > 0].tolist():
                yield due, Search(dense[due + 1 - origin - length : due + 1 - origin], minutes)


class Finding(NamedTuple):
    """The probability of a family of hazards, and the likeliest charge that shows one."""

    probability: float
    charge: Charge


class ChargerWatcher:
    """Raises the alerts about one home's charger.

    Args:
        charger: What training found. If it found none, only forbidden charges are looked for.
        ratings: The limits from the site file.
        is_forbidden: Whether every charge is to raise an alert.
    """

    def __init__(self, charger: Charger, ratings: Ratings, is_forbidden: bool) -> None:
        self.charger, self.is_forbidden = charger, is_forbidden
        self.limits, self.minutes = charger.limits(ratings), charger.interval_s // 60
        rules.forbid_charging(self.limits[0], is_forbidden)
        stop = WINDOW_MIN // self.minutes
        self._recent_rows = stop - max(_RECENT_MIN // self.minutes, 1), stop
        triggers = self.limits["trigger"][0]
        hours = min(
            triggers[[NO_TAPER, OVERCHARGE]].min() / max(charger.top_w, 1), triggers[ENDLESS]
        )
        self._least_rows = int(min(60 * hours, WINDOW_MIN) / self.minutes)
        """No shorter charge can be overdue."""

    def follow(
        self,
        meter: str,
        latest: LatestWindow,
        episodes: np.ndarray,
        alerts: OpenEpisodes,
        index: np.ndarray,
        mains: np.ndarray,
    ) -> Iterator[Alert]:
        """Follow readings of mains, and yield an alert whenever an episode has news.

        Args:
            meter: The meter's name.
            latest, episodes, alerts: What is remembered of the meter. They are updated in place.
            index: (n,) rising interval numbers, with no gap of over a day.
            mains: (n,) watts.
        """
        for interval, search in latest.advance(index, mains, self.minutes):
            time_s, may_open = (interval + 1) * self.charger.interval_s, True
            for hazard, finding, threshold in self._findings(search, interval):
                episode, was_open = episodes[FAMILY[hazard]], episodes["open"][FAMILY[hazard]]
                if was_open or (finding and finding.probability > threshold and may_open):
                    self._update(episodes, hazard, finding, time_s)
                    may_open &= was_open or not episode["open"]  # An alert is known by its time.
                if episode["is_news"]:
                    evidence = finding and self._evidence(finding.charge, interval)
                    yield from alerts.take_news(meter, episodes, evidence)

    def overdue(self, search: Search) -> Finding | None:
        """Weigh the recent charges in a window that have passed a limit of energy or time."""
        first, stop = self._recent_rows
        charges = search.charges(self.charger.outline, first, stop, least_rows=self._least_rows)
        shown = [charge for charge in charges if self._hazards(charge)[1] & _OVERDUE]
        return Finding(max(charge.probability for charge in shown), shown[0]) if shown else None

    def _any_charge(self, search: Search) -> Finding | None:
        """Weigh the likeliest recent charge in a window."""
        first, stop = self._recent_rows
        if self.charger.found:
            charges = self.charger.credible(search.charges(self.charger.outline, first, stop))
        else:  # With no history to go by, only a taper tells a charger from other loads.
            first, outlines = first - 60 // self.minutes, map(Outline.of_any, POWERS_W)
            charges = [
                c for o in outlines for c in distinct(search.charges(o, first, stop, TAPERED))
            ]
            charges = [charge for charge in charges if charge.proposal["taper_fit"] > CLEAR_TAPER]
            charges.sort(key=lambda charge: -charge.probability)
        best = max(distinct(charges), key=lambda charge: charge.probability, default=None)
        return best and Finding(best.probability, best)

    def _findings(
        self, search: Search, interval: int
    ) -> Iterator[tuple[int, Finding | None, float]]:
        """Yield a hazard of each family that is checked now, its finding and its threshold."""
        if self.charger.found and not self.charger.is_too_noisy:
            yield OVERCHARGE, self.overdue(search), self.charger.threshold
        is_hourly = (interval + 1) * self.minutes % 60 < CHECK_MIN
        if self.is_forbidden and (self.charger.found or is_hourly):
            yield FORBIDDEN, self._any_charge(search), _FORBIDDEN_NEEDS

    def _hazards(self, charge: Charge) -> tuple[np.void, int]:
        """Return a charge's tally, and the bit mask of the hazards that it shows."""
        tallies = np.zeros(1, rules.TALLY_FIELDS)
        return tallies[0], _apply_rules(tallies, charge.watts, self.charger.interval_s, self.limits)

    def _update(
        self, episodes: np.ndarray, hazard: int, finding: Finding | None, time_s: int
    ) -> None:
        """Open, prolong or close the episode of a hazard's family."""
        episode = episodes[FAMILY[hazard]]
        if not finding or finding.probability < _GOES_ON:
            if time_s - episode["end_s"] >= _CALM_S:
                close_episode(episode)
            return
        charge, interval_s = finding.charge, self.charger.interval_s
        lag_s = (len(charge.window.above) - charge.rows.stop) * interval_s
        is_same = time_s - lag_s - len(charge.watts) * interval_s < episode["end_s"]
        if episode["open"] and not is_same:
            close_episode(episode)
        elif episode["open"] or not is_same or hazard != FORBIDDEN:
            tally, bits = self._hazards(charge)
            for shown in range(rules.HAZARD_COUNT):
                if bits >> shown & 1 and FAMILY[shown] == FAMILY[hazard]:
                    is_certain = finding.probability > CERTAIN
                    note_hazard(episodes, tally, shown, self.limits[0], time_s, lag_s, is_certain)
            episode["end_s"] = time_s - lag_s

    def _evidence(self, charge: Charge, interval: int) -> Evidence:
        """Return the curves of a charge and of mains, from shortly before it up to now."""
        window, first = (
            charge.window,
            max(charge.rows.start - _EVIDENCE_LEAD_MIN // self.minutes, 0),
        )
        watts = np.zeros(len(window.above))
        watts[charge.rows] = charge.watts
        mains = window.above[first:] + window.floor_w
        return make_evidence(interval, self.charger.interval_s, watts[first:], mains)


@kernel
def _apply_rules(
    tallies: np.ndarray, watts: np.ndarray, interval_s: int, limits: np.ndarray
) -> int:
    """Add a charge's (n,) watts to a (1,) tally, and return the hazards that it then shows."""
    for value in watts:
        rules.advance(tallies[0], value, float(interval_s), limits[0])
    return rules.exceeded(tallies[0], limits[0])
