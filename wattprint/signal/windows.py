"""Event-time windows with context on both sides.

A block is *cut* into a piece for each window that needs some of it, and a window is *joined* from
its pieces, whatever their order. Windows are counted from the epoch, so they are the same however
the input was divided.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from wattprint.schemas import PowerReadings, PowerSeries, Span, Waveform
from wattprint.schemas.records import SECOND_NS
from wattprint.schemas.waveforms import sample_at
from wattprint.signal.events import MARGIN_AFTER_S, MARGIN_BEFORE_S


@dataclass(frozen=True)
class Windowing[Block: (PowerReadings, Waveform), Window: (PowerSeries, Waveform)]:
    """Windows of ``length_s`` seconds, with ``before_s`` and ``after_s`` seconds of context."""

    length_s: int
    before_s: int
    after_s: int

    @property
    def length_ns(self) -> int:
        return self.length_s * SECOND_NS

    def span(self, number: int) -> Span:
        return Span(number * self.length_ns, (number + 1) * self.length_ns)

    def reach(self, number: int) -> Span:
        """Return a window's span together with its context."""
        start_ns, stop_ns = self.span(number)
        return Span(start_ns - self.before_s * SECOND_NS, stop_ns + self.after_s * SECOND_NS)

    def needing(self, time_ns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the numbers of the first and the last window that needs each time."""
        seconds = time_ns // SECOND_NS
        return (seconds - self.after_s) // self.length_s, (seconds + self.before_s) // self.length_s

    def owns(self, block: Block, number: int) -> bool:
        """Return whether a block answers for a window, as one with no ``span`` always does."""
        span = block.span
        return span is None or span.start_ns <= self.span(number).start_ns < span.stop_ns

    def cut(self, block: Block) -> Iterator[tuple[int, Block]]:
        """Yield each window's number with the piece of the block that it needs."""
        raise NotImplementedError

    def join(self, number: int, pieces: Iterable[Block]) -> Iterator[Window]:
        """Yield the window that these pieces make, if they hold anything in its span."""
        raise NotImplementedError

    def windows(self, block: Block) -> Iterator[Window]:
        """Yield the windows of a block that already holds all that they need."""
        for number, piece in self.cut(block):
            yield from self.join(number, [piece])


@dataclass(frozen=True)
class WaveformWindowing(Windowing[Waveform, Waveform]):
    """Windows of samples, with the context that finding events needs."""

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
        pieces = [part for piece in pieces if len(part := _within(piece, reach))]
        for form in sorted({(piece.sample_rate, piece.phases) for piece in pieces}):
            alike = [piece for piece in pieces if (piece.sample_rate, piece.phases) == form]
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
    """Return the start and stop positions of the block's samples that lie in a span."""
    first, rate = block.first_sample, block.sample_rate
    start, stop = sample_at(span.start_ns, rate) - first, sample_at(span.stop_ns, rate) - first
    return max(start, 0), min(stop, len(block))


def _within(block: Waveform, span: Span) -> Waveform:
    start, stop = _places(block, span)
    return block if stop - start == len(block) else block.take(start, stop)


def _splice(pieces: list[Waveform]) -> Waveform:
    """Join blocks into one, with NaN between them. Where they overlap, the larger value stands,
    so that repeats and their order make no difference."""
    if len(pieces) == 1:
        return pieces[0]
    pieces = sorted(pieces, key=lambda piece: piece.start_ns)
    first = pieces[0].first_sample
    starts = [piece.first_sample - first for piece in pieces]
    stops = [start + len(piece) for start, piece in zip(starts, pieces, strict=True)]
    joined, filled = np.empty((2, *pieces[0].voltage.shape[:-1], max(stops)), np.float32), 0
    for start, stop, piece in zip(starts, stops, pieces, strict=True):
        if start == filled:
            joined[0, ..., start:stop], joined[1, ..., start:stop] = piece.voltage, piece.current
        else:
            joined[..., filled:stop] = np.nan
            for row, samples in zip(joined, (piece.voltage, piece.current), strict=True):
                np.fmax(row[..., start:stop], samples, out=row[..., start:stop])
        filled = max(filled, stop)
    return replace(pieces[0], voltage=joined[0], current=joined[1])
