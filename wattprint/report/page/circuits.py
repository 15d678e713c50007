"""Measured circuits, put in the place of the estimates that they make needless."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from wattprint.report.page.files import Query, ResultFiles
from wattprint.report.page.keys import (
    NAME,
    TIME,
    MeterNumbers,
    checked_seconds,
    make_keys,
    microseconds,
    split_keys,
)
from wattprint.report.page.readings import Readings, checked_watts
from wattprint.schemas.inventory import kind_of
from wattprint.schemas.records import BATTERY, DAY_S, OTHER, SOLAR

CIRCUITS_QUERY = Query(
    "circuits",
    pa.schema(
        {"meter": NAME, "time": TIME, "circuit": NAME}
        | {"watts": pa.float64(), "interval_s": pa.int32()}
    ),
    batch_rows=1 << 18,
)
MEASURED = " (measured)"
"""What is added to a circuit's name, so that no estimate can share it."""
_LEAST_COVERED = 0.5
"""A circuit's readings must cover this share of an interval to replace an estimate there."""


class _Rows(NamedTuple):
    """One circuit's intervals in a day, as (n,) arrays."""

    start_s: np.ndarray
    length_s: np.ndarray
    watts: np.ndarray


class Circuits:
    """Joins the rows of ``circuits/`` to those of ``power/``, and holds one day of them at a time.

    Args:
        files: The folder's files.
        meters: The numbers of the meters that belong on the page.
    """

    def __init__(self, files: ResultFiles, meters: MeterNumbers) -> None:
        self._files, self._meters = files, meters
        self._has_any = bool(files.sizes(CIRCUITS_QUERY))
        self._read_day = functools.lru_cache(1)(self._read)

    def merged(self, readings: Readings) -> Iterator[Readings]:
        """Yield the same intervals, in which each meter's circuits have rows of their own."""
        if not self._has_any:
            yield readings
            return
        meter, time_s = split_keys(readings.keys)
        day, is_plain = time_s // DAY_S, np.ones(len(meter), bool)
        for key in np.unique(make_keys(day, meter), sorted=True):
            this_day, this_meter = map(int, split_keys(key))
            if circuits := self._read_day(this_day).get(this_meter):
                is_own = (meter == this_meter) & (day == this_day)
                is_plain &= ~is_own
                yield _with_circuits(readings.where(is_own), circuits)
        yield readings.where(is_plain)

    def _read(self, day: int) -> dict[int, dict[str, list[_Rows]]]:
        """Return the parts of each circuit's rows in a UTC day, by the meter's number."""
        found: dict[int, dict[str, list[_Rows]]] = defaultdict(lambda: defaultdict(list))

        def add(batch: pa.RecordBatch) -> None:
            batch, meter = self._meters.select(batch)
            if not len(batch):
                return
            names, codes = batch["circuit"].dictionary, batch["circuit"].indices.to_numpy()
            start_s = checked_seconds(microseconds(batch["time"]))
            columns = start_s, batch["interval_s"].to_numpy(), checked_watts(batch)
            order = np.argsort(owners := make_keys(meter, codes), kind="stable")
            for rows in np.split(order, np.flatnonzero(np.diff(owners[order])) + 1):
                part = _Rows(*(column[rows] for column in columns))
                found[int(meter[rows[0]])][names[codes[rows[0]]].as_py()].append(part)

        partition = f"date={np.datetime64(day, 'D')}/"
        self._files.scan(CIRCUITS_QUERY._replace(partition=partition), add)
        return found


@functools.lru_cache(4096)
def kind_in(name: str) -> str | None:
    """Return the kind of appliance that a name such as ``Barn-Heat Pump`` holds, if it has one."""
    words = re.findall(r"[^\W\d_]+", name[:200])
    runs = ("".join(words[k : k + size]) for size in (3, 2, 1) for k in range(len(words)))
    return next(filter(None, map(kind_of, runs)), None)


def _with_circuits(readings: Readings, circuits: dict[str, list[_Rows]]) -> Readings:
    """Give one meter's circuits their rows, and fit its estimates into what they leave of mains."""
    start_s = split_keys(readings.keys)[1]
    watts = dict(zip(readings.names, readings.watts, strict=True))
    estimated = [name for name in watts if name.casefold() not in (OTHER, BATTERY, SOLAR)]
    left_w = sum((watts[name] for name in estimated), watts.get(OTHER, np.zeros(len(start_s))))
    for circuit, parts in circuits.items():
        mean_w, covered = _means(parts, start_s, readings.length_s)
        watts[circuit + MEASURED], left_w = mean_w, left_w - mean_w
        for name in estimated:
            if name == circuit or (kind_in(circuit) or "") == kind_in(name):
                watts[name] = np.where(covered >= _LEAST_COVERED, 0, watts[name])
    estimated_w = sum((watts[name] for name in estimated), np.zeros(len(start_s)))
    scale = np.clip(left_w / np.where(estimated_w > 0, estimated_w, np.inf), 0, 1)
    watts |= {name: watts[name] * scale for name in estimated}
    watts[OTHER] = left_w - estimated_w * scale
    names = tuple(sorted(watts))
    return readings._replace(names=names, watts=np.stack([watts[name] for name in names]))


def _means(
    parts: list[_Rows], start_s: np.ndarray, length_s: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return a circuit's mean watts in (n,) intervals, and the share of each that it was read in.

    Time that it was not read in counts as 0 W.
    """
    rows = _Rows(*map(np.concatenate, zip(*parts, strict=True)))
    order = np.argsort(rows.start_s, kind="stable")
    first_s, seconds, watts = (column[order] for column in rows)
    seconds = np.minimum(seconds, np.diff(first_s, append=first_s[-1] + seconds[-1]))
    edges_s = np.column_stack([first_s, first_s + seconds]).ravel()

    def mean(amounts: np.ndarray) -> np.ndarray:
        totals = np.repeat(np.append(0, np.cumsum(amounts)), 2)[1:-1]
        return (
            np.diff(np.interp([start_s, start_s + length_s], edges_s, totals), axis=0)[0] / length_s
        )

    return mean(watts * seconds), mean(seconds)
