"""Placing a waveform table's samples in time."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.ndimage import median_filter

from wattprint.data.delimited import DelimitedFile, cells
from wattprint.data.numbers import to_numbers
from wattprint.data.options import ReadOptions
from wattprint.data.rows import TIME, Rows, is_blank
from wattprint.schemas import InputError
from wattprint.schemas.records import SECOND_NS
from wattprint.schemas.waveforms import check_sample_rate, sample_at, time_of_sample
from wattprint.signal.compiled import kernel

_MIN_SLACK_NS = 2_000_000
_MAX_RELATIVE_S = 1e8
_ELAPSED = r"^\s*(?P<d>\d{1,4})d - (?P<h>\d\d):(?P<m>\d\d):(?P<s>\d\d(?:[.,]\d+)?)\s*$"
"""A power analyser's time since its start, such as ``0d - 00:00:01,000065117``."""
FRACTION = "time_fraction"


def with_elapsed_time(table: DelimitedFile, lines: Sequence[str]) -> DelimitedFile:
    """Name the first column as the time, if the first of the table's lines holds an elapsed time.

    In a file of commas, the decimal comma of that time splits it in two. The second cell, which the
    header lacks, then becomes the column ``FRACTION``.
    """
    row = cells(next(itertools.filterfalse(is_blank, lines), ""), table.delimiter)
    if len(row) < 2 or not (match := re.match(_ELAPSED, row[0])):
        return table
    is_split = table.delimiter == "," and match["s"].isdigit()
    return replace(table, columns=[TIME, *[FRACTION] * is_split, *table.columns[1:]])


def _seconds(column: pa.Array, decimal: str) -> np.ndarray:
    """Read numbers of seconds or elapsed times, with NaN for anything else."""
    if pa.types.is_string(column.type):
        parts = pc.extract_regex(column, _ELAPSED)
        if parts.null_count < len(parts):
            fields = (pc.replace_substring(field, ",", ".") for field in parts.flatten())
            numbers = [field.cast(pa.float64()).to_numpy(zero_copy_only=False) for field in fields]
            return np.array([86_400, 3600, 60, 1]) @ numbers
    return to_numbers(column, decimal)[0]


def are_dates(column: pa.Array, decimal: str) -> bool:
    """Tell whether a time column holds dates or Unix times, and not seconds from any origin."""
    if pa.types.is_timestamp(column.type):
        return True
    seconds = _seconds(column, decimal)
    return bool(2 * np.sum(np.abs(seconds) < _MAX_RELATIVE_S) <= np.sum(~np.isnan(seconds)))


def read_times(rows: Rows, options: ReadOptions) -> np.ndarray:
    """Read a time column of dates, Unix times or seconds from any origin, as nanoseconds."""
    column = rows.column(TIME)
    if FRACTION in rows.table.column_names:
        column = pc.binary_join_element_wise(column, rows.column(FRACTION), ".")
    if are_dates(column, rows.decimal):
        return rows.times(options)
    seconds = _seconds(column, rows.decimal)
    relative = np.abs(seconds) < _MAX_RELATIVE_S
    rows.refuse(~relative, "the time is not a number of seconds")
    return np.rint(np.where(relative, seconds, 0) * SECOND_NS).astype(np.int64)


class SampleClock:
    """Gives times to one meter's samples, a block after another.

    Samples are taken to be evenly spaced. Where the time column strays from that spacing by more
    than its rounding explains, a new stretch starts at the time that the column gives.

    Args:
        path: The table, for messages.
        rate: The samples per second, or None to estimate it from the first times.
    """

    def __init__(self, path: str, rate: float | None) -> None:
        self.path, self.rate = path, float(rate or 0)
        self.next_sample = 0
        self.slack_ns = _MIN_SLACK_NS
        self.origin_ns: int | None = None
        self.latest_ns = np.iinfo(np.int64).min

    def out_of_order(self, time_ns: np.ndarray) -> np.ndarray:
        """Mark the next block's times that stand far from their neighbours, or go backwards."""
        steps = np.diff(time_ns)
        if self.origin_ns is None and (steps > 0).any():
            self.slack_ns = max(_MIN_SLACK_NS, 2 * int(np.median(steps[steps > 0])))
        wrong = np.zeros(len(time_ns), bool)
        if (steps < 0).any():
            near = time_ns - time_ns[0]  # small enough for the filter's floats
            wrong = np.abs(near - median_filter(near, 5, mode="mirror")) > self.slack_ns
        latest = np.maximum.accumulate(
            np.append(self.latest_ns, np.where(wrong, self.latest_ns, time_ns))
        )
        self.latest_ns = latest[-1]
        return wrong | (time_ns < latest[:-1])

    def place(
        self, count: int, rows: np.ndarray, time_ns: np.ndarray
    ) -> Iterator[tuple[int, int, int]]:
        """Divide the next block of samples into stretches that have no gap.

        Args:
            count: The number of samples in the block.
            rows: (timed,) the positions of the samples whose time is known.
            time_ns: (timed,) their nanoseconds since the epoch.

        Yields:
            Each stretch's start and stop in the block, and the time of its first sample.
        """
        self.rate = self.rate or _estimate_rate(rows, time_ns, self.slack_ns)
        if not self.rate:
            raise InputError(
                f"{self.path} does not say its sample rate; add --sample-rate, or a time column"
            )
        check_sample_rate(self.rate, self.path)
        restarts = {}
        if len(rows):
            # The time at which these samples would start, going by each row.
            starts = time_ns - np.rint(rows * (SECOND_NS / self.rate)).astype(np.int64)
            if self.origin_ns is None:
                self.origin_ns = min(int(starts[0]), 0)
                self.next_sample = sample_at(int(starts[0]) - self.origin_ns, self.rate)
            expected = time_of_sample(self.next_sample, self.rate) + self.origin_ns
            for k in np.flatnonzero(_strays(starts, expected, self.slack_ns)):
                restarts[int(rows[k])] = sample_at(int(time_ns[k]) - self.origin_ns, self.rate)
        for start, stop in itertools.pairwise(sorted({0, *restarts, count})):
            self.next_sample = restarts.get(start, self.next_sample)
            yield start, stop, time_of_sample(self.next_sample, self.rate)
            self.next_sample += stop - start


def _estimate_rate(rows: np.ndarray, time_ns: np.ndarray, slack_ns: int) -> float:
    """Return the roundest rate that fits the times apart from gaps, or 0 if they are too few."""
    ticks = np.flatnonzero(np.diff(time_ns)) + 1
    steps, spans = np.diff(time_ns[ticks]), np.diff(rows[ticks])
    if not len(steps):
        return 0.0
    even = steps <= spans * np.median(steps / spans) + slack_ns
    steps, spans = steps[even], spans[even]
    rate = SECOND_NS * spans.sum() / steps.sum()
    tolerance = (np.ptp(steps - spans * (SECOND_NS / rate)) + 1) / steps.sum()
    rounded = (float(f"{rate:.{digits}g}") for digits in range(2, 18))
    return next(value for value in rounded if abs(value / rate - 1) <= tolerance)


@kernel
def _strays(starts: np.ndarray, expected: int, slack: int) -> np.ndarray:
    """Mark each value that is further than ``slack`` from the last one marked."""
    marked = np.zeros(len(starts), np.bool_)
    for k in range(len(starts)):
        if abs(starts[k] - expected) > slack:
            marked[k], expected = True, starts[k]
    return marked
