"""The sample rate and the start of a waveform table, from its time column if it has one."""

import itertools
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from wattprint.data.numbers import to_numbers
from wattprint.data.options import ReadOptions
from wattprint.data.rows import Rows
from wattprint.schemas import InputError
from wattprint.schemas.records import SECOND_NS, check_sample_rate, sample_at, time_of_sample

# A step in the time column this much longer than a sample is a gap, not rounding.
_GAP_NS = 2_000_000
UNKNOWN = np.iinfo(np.int64).min


class SampleClock:
    """Places a table's samples in time. They are evenly spaced, but for gaps in the time column."""

    def __init__(self, path: str, rate: float | None, options: ReadOptions) -> None:
        self.path, self.rate, self.options = path, float(rate or 0), options
        self.next_sample = 0
        self.origin_ns: int | None = None
        self.expected_ns: int | None = None

    def read(self, rows: Rows) -> np.ndarray:
        """The time column: dates, Unix time, or seconds from any origin."""
        column = rows.table["time"].combine_chunks()
        if not pa.types.is_timestamp(column.type):
            seconds = to_numbers(column, rows.decimal)[0]
            relative = np.abs(seconds) < 1e8
            if relative.mean() > 0.5:
                rows.refuse(~relative, "the time is not a number of seconds")
                return np.rint(np.where(relative, seconds, 0) * SECOND_NS).astype(np.int64)
        return rows.times("time", self.options)

    def place(self, count: int, time_ns: np.ndarray | None) -> Iterator[tuple[int, int, int]]:
        """The start, stop and start time of each unbroken stretch of the next samples."""
        known = np.empty(0, int) if time_ns is None else np.flatnonzero(time_ns != UNKNOWN)
        restarts: dict[int, int] = {}
        if time_ns is not None and len(known):
            restarts = self._restarts(known, time_ns[known], count)
        if not self.rate:
            raise InputError(
                f"{self.path} does not say its sample rate; add --sample-rate, or a time column"
            )
        check_sample_rate(self.rate, self.path)
        for start, stop in itertools.pairwise(sorted({0, *restarts, count})):
            if start in restarts:
                self.next_sample = sample_at(restarts[start], self.rate)
            yield start, stop, time_of_sample(self.next_sample, self.rate)
            self.next_sample += stop - start

    def _restarts(self, rows: np.ndarray, time_ns: np.ndarray, count: int) -> dict[int, int]:
        """The rows at which the time starts or jumps ahead, with their times."""
        if not self.rate and len(rows) > 1:
            steps, spans = np.diff(time_ns), np.diff(rows)
            even = steps <= spans * np.median(steps / spans) + _GAP_NS
            rate = SECOND_NS * spans[even].sum() / max(steps[even].sum(), 1)
            self.rate = float(f"{rate:.5g}")
        check_sample_rate(self.rate, f"{self.path}, going by its time column in seconds")
        if self.origin_ns is None:
            self.origin_ns = min(int(time_ns[0]), 0)
        # The time at which this block would have started, going by each row.
        starts = time_ns - self.origin_ns - np.rint(rows * (SECOND_NS / self.rate)).astype(np.int64)
        slips = np.diff(starts, prepend=starts[0] if self.expected_ns is None else self.expected_ns)
        if (slips < -_GAP_NS).any():
            raise InputError(
                f"{self.path}: the time steps back, or runs slower than {self.rate:g} samples a "
                "second; sort the rows by time, or give --sample-rate and drop the time column"
            )
        restarts = {
            int(rows[k]): int(time_ns[k]) - self.origin_ns for k in np.flatnonzero(slips > _GAP_NS)
        }
        if self.expected_ns is None:
            restarts[0] = int(starts[0])
        self.expected_ns = int(starts[-1]) + round(count * SECOND_NS / self.rate)
        return restarts
