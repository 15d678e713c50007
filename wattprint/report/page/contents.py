"""Sharing out the page's bytes. Each list has a limit, and the curves get what is left."""

from typing import Any

import numpy as np

from wattprint.report.page.coverage import BREAK_S, Coverage
from wattprint.report.page.energy import Days
from wattprint.report.page.packing import fit, pack, pack_rows, packed_size, shorten
from wattprint.report.page.prices import CHEAP_HOURS
from wattprint.report.page.summaries import MOST_APPLIANCES, summarise_all, summarise_meter
from wattprint.report.page.survey import Survey
from wattprint.schemas.inventory import KINDS

_METERS_BYTES, _ALERTS_BYTES, _EVENTS_BYTES, _REJECTS_BYTES = 900e3, 2400e3, 1200e3, 100e3
_DAYS_SHARE = 0.5
"""The most that the meters' days and gaps may take of the room that the lists leave."""
_URGENT_SHARE = 0.3
"""The least that the meters with the worst alerts may take of the room for curves."""
_LISTED_METERS = 5000
_LISTED_GAPS, _LISTED_GAPS_IN_LARGE_FLEET, _LARGE_FLEET = 200, 20, 100


def contents(survey: Survey, settings: dict[str, Any], room: float) -> dict[str, Any]:
    """Return the page's data, in at most about ``room`` bytes of JSON.

    All of its text is packed, so it can stand in a script element without being escaped.
    """
    days = survey.energy["power"].of_all(MOST_APPLIANCES)
    summaries = [summarise_meter(survey, meter) for meter in survey.ranked[:_LISTED_METERS]]
    meters, count = fit(len(summaries), _METERS_BYTES, lambda count: pack(summaries[:count]))
    gaps = {result: _longest_gaps(found, survey.names) for result, found in survey.coverage.items()}
    page = {
        "settings": pack(settings | {"breakS": BREAK_S, "cheapHours": CHEAP_HOURS, "kinds": KINDS}),
        "all": pack(summarise_all(survey, days) | {"longestGaps": gaps}),
        "days": days and _pack_days(days),
        "cheapest": pack(_cheapest_hours(survey, days)),
        "meters": meters,
        "alerts": survey.alerts.pack(survey.names, _ALERTS_BYTES),
        "events": survey.events.pack(survey.names, _EVENTS_BYTES),
        "rejects": survey.rejects.pack(_REJECTS_BYTES),
    }
    return page | {"details": _details(survey, survey.ranked[:count], room - packed_size(page))}


def _details(survey: Survey, meters: list[int], room: float) -> list[dict[str, Any]]:
    """Return the days, gaps and curves of as many of the first meters as there is room for."""
    details: dict[int, dict[str, Any]] = {}
    most_gaps = _LISTED_GAPS_IN_LARGE_FLEET if len(meters) > _LARGE_FLEET else _LISTED_GAPS
    room_left = room
    for meter in meters:
        days = survey.energy["power"].of(meter)
        gaps = {
            result: coverage.longest_gaps(meter, most_gaps)
            for result, coverage in survey.coverage.items()
            if coverage.gaps[meter]
        }
        detail = {"days": days and _pack_days(days), "gaps": gaps}
        if room - room_left + packed_size(detail) > _DAYS_SHARE * room:
            break
        room_left -= packed_size(detail) + 20
        details[meter] = detail

    urgent = [meter for meter in details if meter in survey.urgent]
    others = [meter for meter in details if meter not in survey.urgent]
    covered_s = survey.coverage["power"].covered_s + survey.coverage["battery"].covered_s
    time_share = covered_s[urgent].sum() / max(covered_s[list(details)].sum(), 1)
    for curves, group, share in [
        (survey.urgent_curves, urgent, max(_URGENT_SHARE, time_share)),
        (survey.curves, others, 1),
    ]:
        for meter, packed in curves.pack(group, share * room_left).items():
            details[meter] |= packed | {"step": curves.step_s}
            room_left -= packed_size(packed)
    return list(details.values())


def _pack_days(days: Days) -> list[str]:
    """Pack a matrix with a column for each day, and a second if the days have costs.

    The rows of the first are the date, the number of meters, the seconds that have rows, the
    exported energy, and each appliance's energy, in tenths of a watt-hour. The second has what
    export earned and what each appliance cost, in millionths.
    """
    energy_wh = np.vstack([days.exported_wh, days.energy_wh])
    matrices = [np.vstack([days.days, days.meters, days.hours * 3600, energy_wh * 10])]
    if days.costs:
        matrices.append(np.vstack([days.costs.earned, days.costs.paid]) * 1e6)
    return [pack_rows(matrix) for matrix in matrices]


def _cheapest_hours(survey: Survey, days: Days | None) -> list[tuple[int, float, int]]:
    """Return the date, the mean price and the Unix start of each day's cheapest hours."""
    energy = survey.energy["power"]
    if not (days and energy.prices and energy.prices.varies[0]):
        return []
    prices, starts_s = energy.prices.cheapest(energy.zone.midnights(days.days))
    rows = zip(days.days.tolist(), prices.tolist(), starts_s.tolist(), strict=True)
    return [row for row in rows if np.isfinite(row[1])]


def _longest_gaps(coverage: Coverage, names: list[str]) -> list[list[Any]]:
    """Return the start, the length and the meter's name of the longest gaps of any meter."""
    rows = np.argsort(-coverage.gap_length_s, kind="stable")[:_LISTED_GAPS]
    meters = np.searchsorted(np.cumsum(coverage.gaps), rows, "right")
    return [
        [int(coverage.gap_start_s[row]), int(coverage.gap_length_s[row]), shorten(names[meter])]
        for row, meter in zip(rows, meters, strict=True)
    ]
