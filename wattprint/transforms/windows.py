"""Gathering each meter's blocks into event-time windows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import apache_beam as beam

from wattprint.signal.windows import Windowing
from wattprint.transforms.base import Transform


@dataclass(eq=False)
class GatherWindows(Transform):
    """Shuffles the pieces of each window together, unless the blocks are ``gathered`` already.

    A piece is stamped with the end of its window's context, so with an unbounded source a window
    is given out once the watermark shows that all it needs has come.
    """

    windowing: Windowing
    gathered: bool

    def expand(self, blocks: beam.PCollection) -> beam.PCollection:
        if self.gathered:
            return blocks | "Cut" >> beam.FlatMap(self.windowing.windows)
        length_s, after_s = self.windowing.length_s, self.windowing.after_s
        return (
            blocks
            | "Cut"
            >> beam.FlatMap(_cut, self.windowing).with_output_types(tuple[tuple[str, int], Any])
            | beam.WindowInto(beam.window.FixedWindows(length_s, offset=after_s))
            | beam.GroupByKey()
            | "Join" >> beam.FlatMap(_join, self.windowing)
        )


def _cut(block: Any, windowing: Windowing) -> Iterator[Any]:
    for number, piece in windowing.cut(block):
        stamp = beam.utils.timestamp.Timestamp(
            micros=windowing.reach(number).stop_ns // 1000 - 1000
        )
        yield beam.window.TimestampedValue(((block.meter, number), piece), stamp)


def _join(keyed: tuple[tuple[str, int], Iterable[Any]], windowing: Windowing) -> Iterator[Any]:
    (_, number), pieces = keyed
    return windowing.join(number, pieces)
