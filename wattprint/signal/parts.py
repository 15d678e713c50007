"""Lining up what other meters measure behind mains, such as solar power, with the rows of mains."""

from collections.abc import Mapping

import numpy as np

from wattprint.schemas.records import OTHER, SOLAR, Channel
from wattprint.signal.compiled import kernel

PartRows = Mapping[Channel, np.ndarray]
"""The ``ROW`` records of each channel other than mains."""


def measured_parts(rows: np.ndarray, parts: PartRows) -> dict[str, np.ndarray]:
    """Return each channel's (n,) share of these rows of mains, in watts.

    Solar power is negative, as it lowers mains. A value is NaN where the channel was not measured,
    and a channel that has no value at all is left out. Rows that a file's reader made up show no
    appliance, so all of their power is given as ``other``.
    """
    means = {name: _overlap_means(rows, part) for name, part in sorted(parts.items()) if len(part)}
    known = {name: watts for name, watts in means.items() if not np.isnan(watts).all()}
    if rows["spread"].any():
        known[OTHER] = np.where(rows["spread"], rows["watts"], np.nan)
    return {name: 0 - watts if name == SOLAR else watts for name, watts in known.items()}


def without_parts(rows: np.ndarray, parts: PartRows) -> np.ndarray:
    """Return a copy of rows of mains, less all that is measured, as a model sees them."""
    rows = rows.copy()
    for name, watts in measured_parts(rows, parts).items():
        if name != OTHER:
            rows["watts"] -= np.nan_to_num(watts)
    return rows


@kernel
def _overlap_means(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return the mean of the other rows during each row, or NaN if they cover under half of it."""
    means, first = np.full(len(rows), np.nan), 0
    for k in range(len(rows)):
        start_s, stop_s = rows[k].start_s, rows[k].start_s + rows[k].interval_s
        while first < len(others) and others[first].start_s + others[first].interval_s <= start_s:
            first += 1
        covered_s, joules = 0, 0.0
        for other in others[first:]:
            if other.start_s >= stop_s:
                break
            shared_s = min(other.start_s + other.interval_s, stop_s) - max(other.start_s, start_s)
            covered_s, joules = covered_s + shared_s, joules + shared_s * other.watts
        if 2 * covered_s >= rows[k].interval_s:
            means[k] = joules / covered_s
    return means
