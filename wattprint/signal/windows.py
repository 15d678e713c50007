"""Event-time windows with context on both sides.

A block is *cut* into a piece for each window that needs some of it, and a window is *joined* from
its pieces, whatever their order. Windows are counted from the epoch, so they are the same however
the input was divided.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np

from wattprint.schemas import PowerReadings, PowerSeries, Span, Waveform
from wattprint.schemas.records import DAY_S, SECOND_NS, sample_at
from wattprint.signal.context import Context
from wattprint.signal.events import MARGIN_AFTER_S, MARGIN_BEFORE_S
from wattprint.signal.grid import to_grid
from wattprint.signal.runs import group_rows

Block = TypeVar("Block", PowerReadings, Waveform)
Window = TypeVar("Window", PowerSeries, Waveform)


@dataclass(frozen=True)
class Windowing(Generic[Block, Window]):
    length_s: int
    before_s: int
    after_s: int

    @property
    def length_ns(self) -> int:
        return self.length_s * SECOND_NS

    def span(self, number: int) -> Span:
        return Span(number * self.length_ns, (number + 1) * self.length_ns)

    def reach(self, number: int) -> Span:
        """A window's span with its context."""
        start_ns, stop_ns = self.span(number)
        return Span(start_ns - self.before_s * SECOND_NS, stop_ns + self.after_s * SECOND_NS)

    def needing(self, time_ns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first and the last window that needs each time."""
        seconds = time_ns // SECOND_NS
        return (seconds - self.after_s) // self.length_s, (seconds + self.before_s) // self.length_s

    def owns(self, block: Block, number: int) -> bool:
        span = block.span
        return span is None or span.start_ns <= self.span(number).start_ns < span.stop_ns

    def cut(self, block: Block) -> Iterator[tuple[int, Block]]:
        raise NotImplementedError

    def join(self, number: int, pieces: Iterable[Block]) -> Iterator[Window]:
        raise NotImplementedError

    def windows(self, block: Block) -> Iterator[Window]:
        """The windows of a block that already holds all that they need."""
        for number, piece in self.cut(block):
            yield from self.join(number, [piece])


@dataclass(frozen=True)
class PowerWindowing(Windowing[PowerReadings, PowerSeries]):
    interval_s: int

    @classmethod
    def of(cls, interval_s: int, context: Context, length_s: int = DAY_S) -> "PowerWindowing":
        """Windows with a context counted in intervals."""
        if length_s <= 0 or length_s % interval_s:
            raise ValueError(f"a window must be a multiple of the {interval_s} s interval")
        return cls(length_s, context.before * interval_s, context.after * interval_s, interval_s)

    def spread(self, time_ns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Pair each reading with each window that needs it. Returns rows and window numbers."""
        if len(time_ns) and (time_ns[1:] >= time_ns[:-1]).all():
            first, last = self.needing(time_ns[[0, -1]])
            if last[1] - first[0] < len(time_ns):
                return self._spread_sorted(time_ns, np.arange(first[0], last[1] + 1))
        first, last = self.needing(time_ns)
        extra = last - first
        rows = [np.flatnonzero(extra >= step) for step in range(extra.max(initial=0) + 1)]
        numbers = [first[some] + step for step, some in enumerate(rows)]
        return np.concatenate(rows[::-1]), np.concatenate(numbers[::-1])

    def _spread_sorted(
        self, time_ns: np.ndarray, numbers: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        reaches = np.add.outer(self.reach(0), numbers * self.length_ns)
        starts, stops = np.searchsorted(time_ns, reaches)
        counts = stops - starts
        rows = np.arange(counts.sum()) + np.repeat(stops - np.cumsum(counts), counts)
        return rows, np.repeat(numbers, counts)

    def cut(self, block: PowerReadings) -> Iterator[tuple[int, PowerReadings]]:
        if block.span and len(block.time_ns):
            number = block.span.start_ns // self.length_ns
            if block.span == self.span(number) and self.reach(number).holds(block.time_ns).all():
                yield number, block
                return
        rows, numbers = self.spread(block.time_ns)
        for pairs in group_rows(numbers):
            number, own = int(numbers[pairs[0]]), rows[pairs]
            if self.owns(block, number):
                yield number, PowerReadings(block.meter, block.time_ns[own], block.mains[own])

    def join(self, number: int, pieces: Iterable[PowerReadings]) -> Iterator[PowerSeries]:
        pieces = list(pieces)
        index, mains = to_grid(
            np.concatenate([piece.time_ns for piece in pieces]),
            np.concatenate([piece.mains for piece in pieces]),
            self.interval_s,
        )
        span = self.span(number)
        window = PowerSeries(pieces[0].meter, self.interval_s, index, mains, span=span)
        if span.holds(window.time_ns).any():
            yield window


@dataclass(frozen=True)
class WaveformWindowing(Windowing[Waveform, Waveform]):
    length_s: int = 60
    before_s: int = MARGIN_BEFORE_S
    after_s: int = MARGIN_AFTER_S

    def __post_init__(self) -> None:
        if self.length_s <= 0:
            raise ValueError("a window must last a second or more")

    def cut(self, block: Waveform) -> Iterator[tuple[int, Waveform]]:
        first, last = self.needing(np.array([block.start_ns, block.stop_ns]))
        for number in range(int(first[0]), int(last[1]) + 2):
            if self.owns(block, number) and len(piece := _within(block, self.reach(number))):
                yield number, piece

    def join(self, number: int, pieces: Iterable[Waveform]) -> Iterator[Waveform]:
        reach, span = self.reach(number), self.span(number)
        pieces = [own for piece in pieces if len(own := _within(piece, reach))]
        for rate in sorted({piece.sample_rate for piece in pieces}):
            alike = [piece for piece in pieces if piece.sample_rate == rate]
            if any(range(*_places(piece, span)) for piece in alike):
                yield replace(_splice(alike), span=span)


class WaveformGatherer:
    """Joins one recording's windows as its blocks come in, in order of time, so that no more than
    a window's worth of samples is held."""

    def __init__(self) -> None:
        self.windowing = WaveformWindowing()
        self.waiting: dict[int, list[Waveform]] = {}

    def add(self, block: Waveform) -> Iterator[Waveform]:
        for number, piece in self.windowing.cut(block):
            self.waiting.setdefault(number, []).append(piece)
        return self.flush(block.stop_ns)

    def flush(self, before_ns: float = np.inf) -> Iterator[Waveform]:
        for number in sorted(self.waiting):
            if self.windowing.reach(number).stop_ns < before_ns:
                yield from self.windowing.join(number, self.waiting.pop(number))


def _places(block: Waveform, span: Span) -> tuple[int, int]:
    """The start and stop of the block's samples that lie in a span."""
    first, rate = block.first_sample, block.sample_rate
    start, stop = sample_at(span.start_ns, rate) - first, sample_at(span.stop_ns, rate) - first
    return max(start, 0), min(stop, len(block))


def _within(block: Waveform, span: Span) -> Waveform:
    start, stop = _places(block, span)
    return block if stop - start == len(block) else block.take(start, stop)


def _splice(pieces: list[Waveform]) -> Waveform:
    """One block from several, NaN between them. Where they overlap, the larger value stands,
    so that repeats and their order make no difference."""
    if len(pieces) == 1:
        return pieces[0]
    pieces = sorted(pieces, key=lambda piece: piece.start_ns)
    first = pieces[0].first_sample
    starts = [piece.first_sample - first for piece in pieces]
    stops = [start + len(piece) for start, piece in zip(starts, pieces, strict=True)]
    joined, filled = np.empty((2, max(stops)), np.float32), 0
    for start, stop, piece in zip(starts, stops, pieces, strict=True):
        if start == filled:
            joined[0, start:stop], joined[1, start:stop] = piece.voltage, piece.current
        else:
            joined[:, filled:stop] = np.nan
            for row, samples in zip(joined, (piece.voltage, piece.current), strict=True):
                np.fmax(row[start:stop], samples, out=row[start:stop])
        filled = max(filled, stop)
    return replace(pieces[0], voltage=joined[0], current=joined[1])
