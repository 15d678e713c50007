"""The totals of one meter, or of all, in the form that the page's scripts take."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from wattprint.report.page.batteries import summarise_batteries
from wattprint.report.page.circuits import kind_in
from wattprint.report.page.coverage import BREAK_S, Coverage
from wattprint.report.page.energy import Costs, Days
from wattprint.report.page.packing import shorten
from wattprint.report.page.survey import Survey
from wattprint.schemas.records import DAY_S
from wattprint.schemas.trust import CAVEAT

MOST_APPLIANCES = 40


def summarise_meter(survey: Survey, meter: int) -> dict[str, Any]:
    """Return the totals of the meter with this number."""
    days, worst = survey.energy["power"].of(meter), survey.alerts.worst.get(meter)
    battery = survey.batteries.get(meter)
    return {
        "name": shorten(survey.names[meter]),
        "zone": survey.stored.zones.get(survey.names[meter]),
        "period": _period([days, survey.energy["battery"].of(meter)]),
        "notes": [shorten(text, 400) for text in survey.stored.notes.get(survey.names[meter], ())],
        "isBlank": meter in survey.blank,
        "kinds": [kind_in(name) for name in days.names] if days else [],
        "owns": survey.ownership.of(meter),
        "alerts": survey.alerts.counts.get(meter, [0, 0, 0]),
        "worst": worst and {"time": worst.time_s, "title": worst.title},
        "batteries": summarise_batteries([battery] if battery else []),
        "power": _coverage(survey.coverage["power"], [meter]),
        "battery": _coverage(survey.coverage["battery"], [meter]),
        "trust": survey.verdicts.of([survey.names[meter]], days),
        **_energy(days),
        **_events(survey.events.counts.get(meter, Counter())),
    }


def summarise_all(survey: Survey, days: Days | None) -> dict[str, Any]:
    """Return the totals of all meters. ``days`` is their daily energy in ``power/``."""
    with_power = np.flatnonzero(survey.coverage["power"].covered_s).tolist()
    return {
        "meters": len(survey.ranked),
        "period": _period([days, survey.energy["battery"].of_all(1)]),
        "blankMeters": len(survey.blank),
        "ownership": survey.ownership.totals(set(survey.ranked), MOST_APPLIANCES),
        "metersWithAlerts": len(survey.alerts.counts),
        "metersWithEvents": len(survey.events.counts),
        "alerts": survey.alerts.totals(),
        "batteries": summarise_batteries(survey.batteries.values()),
        "power": _coverage(survey.coverage["power"], survey.ranked),
        "battery": _coverage(survey.coverage["battery"], survey.ranked),
        "hasFormat1": survey.format1.was_needed,
        "trust": survey.verdicts.of([survey.names[meter] for meter in with_power], days),
        "caveat": " ".join(CAVEAT),
        **_energy(days),
        **_events(survey.events.totals()),
    }


def _period(results: Iterable[Days | None]) -> list[int] | None:
    """Return the first and the last day with rows. Where a wrong clock has put some over a year
    from the rest, these are the ends of the stretch that has the most days."""
    days = sorted({day for result in results if result for day in result.days.tolist()})
    stretches: list[list[int]] = []
    for day in days:
        if not stretches or (day - stretches[-1][-1]) * DAY_S > BREAK_S:
            stretches.append([])
        stretches[-1].append(day)
    fullest = max(stretches, key=len, default=None)
    return fullest and [fullest[0], fullest[-1]]


def _energy(days: Days | None) -> dict[str, Any]:
    """Return lists side by side, since as the key of an object, ``__proto__`` would be lost."""
    if days is None:
        return {"appliances": [], "wh": [], "exportedWh": 0, "generatedWh": 0, "negativeShare": 0}
    return {
        "appliances": [shorten(name) for name in days.names],
        "wh": days.energy_wh.sum(axis=1).round(3).tolist(),
        "exportedWh": round(float(days.exported_wh.sum()), 3),
        "generatedWh": round(days.generated_wh, 3),
        "hidesSolar": days.hides_solar,
        "meterDays": int(days.meters.sum()),
        "negativeShare": round(days.negative_hours / max(float(days.hours.sum()), 1e-9), 5),
    } | (_costs(days.costs) if days.costs else {})


def _costs(costs: Costs) -> dict[str, Any]:
    return {
        "paid": costs.paid.sum(axis=1).round(6).tolist(),
        "earned": round(float(costs.earned.sum()), 6),
        "unpricedWh": costs.unpriced_wh.sum(axis=1).round().tolist(),
    }


def _events(counts: Counter[str]) -> dict[str, Any]:
    commonest = [[shorten(name), count] for name, count in counts.most_common(MOST_APPLIANCES)]
    return {"events": counts.total(), "eventsBy": commonest, "eventKinds": len(counts)}


def _coverage(coverage: Coverage, meters: list[int]) -> dict[str, Any] | None:
    """Sum up these meters' covered time, in seconds. Return None if none of them has rows."""
    meters = [meter for meter in meters if coverage.covered_s[meter]]
    if not meters:
        return None

    def values(by_meter: np.ndarray) -> list[int]:
        return [by_meter.item(meter) for meter in meters]

    return {
        "meters": len(meters),
        "start": min(values(coverage.start_s)),
        "stop": max(values(coverage.stop_s)),
        "shortest": min(values(coverage.shortest_s)),
        "longest": max(values(coverage.longest_s)),
        "covered": sum(values(coverage.covered_s)),
        "filled": sum(values(coverage.filled_s)),
        "unestimated": sum(values(coverage.unestimated_s)),
        "coarse": sum(values(coverage.coarse_s)),
        "missing": sum(values(coverage.missing_s)),
        "gaps": sum(values(coverage.gaps)),
    }
