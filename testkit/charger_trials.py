"""One trial of discovery: a simulated charger is added to a home's mains, found, and watched."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wattprint.data.simulator.chargers import EbikeCharger
from wattprint.models.hazards import Charger, Watch, Watcher, find_charger
from wattprint.schemas.records import SECOND_NS
from wattprint.schemas.site import Site
from wattprint.signal.runs import true_runs

DAY, DAYS = 1440, 28
EVIDENT = 1.5
"""A fault is evident at this many times the energy, or the allowed hours, of a full charge."""


class Outcome(NamedTuple):
    charger: Charger
    found: Sequence = ()
    """For each healthy charge of the later weeks, its estimated energy over the true one."""
    energy: float = np.nan
    """All of the estimated energy in those weeks, false charges included, over the true energy."""
    false_charges: int = 0
    own_alerts: int = 0
    """The alerts on the training weeks."""
    false_alerts: Sequence = ()
    """The severity of each alert in the later healthy weeks."""
    faults: Sequence = ()
    """For each fault: its ending, whether it was alerted, whether in time, and the share of the
    alert's energy that the rows of power have too."""


def coarse(watts, minutes):
    return watts.reshape(-1, minutes).mean(axis=1)


def discover(home, minutes=1):
    mains = coarse(home, minutes)
    return find_charger(mains, np.arange(len(mains)), 60 * minutes)


def alerts_of(charger, mains, site=Site()):  # noqa: B008
    watcher = Watcher(None, site, {"": charger})
    return list(watcher.follow_mains("m", Watch(), np.arange(len(mains)), mains))


def rows_of(charger, mains):
    rows = np.arange(len(mains))
    return charger.watts(mains, rows, rows).repeat(charger.interval_s // 60)


def trial(home, simulated: EbikeCharger, charges, minutes=1):
    """Train on the first four of a home's eight weeks, and score on the others."""
    early, late = home[: DAYS * DAY], home[DAYS * DAY : 2 * DAYS * DAY]
    training = early + simulated.power(DAYS, charges)[0]
    charger = discover(training, minutes)
    if not charger.found:
        return Outcome(charger)
    watts, healthy = simulated.power(DAYS, charges, take=1)
    mains = coarse(late + watts, minutes)
    rows = rows_of(charger, mains)
    found = [rows[c.start : c.start + len(c.watts)].sum() / c.watts.sum() for c in healthy]
    false_charges = sum(
        stop - start >= 20 and watts[start:stop].max() < 0.3 * simulated.top_w
        for start, stop in true_runs(rows > 0)
    )
    energy = rows.sum() / sum(charge.watts.sum() for charge in healthy)
    own = len(alerts_of(charger, coarse(training, minutes)))
    false = [alert.severity for alert in alerts_of(charger, mains)]
    faults = list(_faults(charger, late, simulated, minutes))
    return Outcome(charger, found, energy, false_charges, own, false, faults)


def _faults(charger, home, simulated, minutes):
    watts, charges = simulated.power(DAYS, 6, faulty=1, take=2)
    mains = coarse(home + watts, minutes)
    alerts = alerts_of(charger, mains)
    allowed_min = 180 + 120 * simulated.full_wh / simulated.top_w
    for start, ending, curve in charges:
        by_energy = np.searchsorted(curve.cumsum() / 60, EVIDENT * simulated.full_wh)
        evident = start + (by_energy if ending == "stuck" else EVIDENT * allowed_min)
        times = {
            minute: alert
            for alert in alerts
            if start < (minute := alert.time_ns // SECOND_NS // 60) <= start + len(curve) + 60
        }
        agreed = np.nan
        if times:
            alert = times[min(times)]
            since, end = (
                t // SECOND_NS // charger.interval_s
                for t in (alert.since_ns, alert.end_ns or 2**62)
            )
            rows = np.arange(since, min(end, len(mains)))
            estimate = charger.watts(mains, np.arange(len(mains)), rows)
            agreed = estimate.sum() * minutes / 60 / alert.total_wh
        yield ending, bool(times), bool(times) and min(times) <= evident + 60, agreed
