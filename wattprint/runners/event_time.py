"""Putting a cluster's elements in order by their timestamps, which are Unix milliseconds here.

A stream's reader stamps each element with the wall clock, and its watermark follows the stamps. So
when a timer for some time fires, all that was stamped before that time has arrived. That holds on
every runner, in whatever order it delivers the elements.

On Flink, a timer that another timer sets waits for the next watermark, and none comes after the end
of the input. So each DoFn here sets a second timer for the end as soon as it sees a key.
"""

import time
from typing import Any

import apache_beam as beam
from apache_beam.utils.timestamp import Timestamp

NEVER_MS = 1 << 62
END_MS = beam.window.GlobalWindow().max_timestamp().micros // 1000 - 60_000
"""The watermark passes this only when the input has ended. Steps flush then, and their outputs
have a minute of event time in which to reach the files."""

_AHEAD_MS = 10_000


def to_ms(timestamp: Timestamp) -> int:
    return max(timestamp.micros // 1000, 0)


def from_ms(time_ms: int) -> Timestamp:
    return Timestamp(micros=time_ms * 1000)


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def next_multiple(time_ms: int, period_ms: int) -> int:
    """Return the first multiple of the period after this time."""
    return (time_ms // period_ms + 1) * period_ms


def repeated(fired_ms: int, period_ms: int) -> int:
    """Return when a repeating timer is to fire next.

    A timer fires ahead of the clock only when the input has ended. It must then stop repeating.
    """
    return NEVER_MS if fired_ms > now_ms() + _AHEAD_MS else max(fired_ms, now_ms()) + period_ms


def set_or_clear(timer: Any, time_ms: int) -> None:
    """Set a timer, unless its time comes only after the input has ended."""
    timer.set(from_ms(time_ms)) if time_ms < END_MS else timer.clear()


class TimeQueue:
    """Elements as bytes in a bag of Beam's state, in order of their times and then of arrival."""

    def __init__(self, bag: Any) -> None:
        self.bag = bag

    def add(self, time_ms: int, arrival: int, element: bytes) -> None:
        self.bag.add(time_ms.to_bytes(8) + arrival.to_bytes(8) + element)

    def take_before(self, time_ms: int) -> tuple[list[tuple[int, bytes]], int]:
        """Remove the earlier elements. Return each after its time, and the time of the next."""
        items = sorted(self.bag.read())
        taken = [(t, item[16:]) for item in items if (t := int.from_bytes(item[:8])) < time_ms]
        if taken:
            self.bag.clear()
            for item in items[len(taken) :]:
                self.bag.add(item)
        return taken, int.from_bytes(items[len(taken)][:8]) if len(items) > len(taken) else NEVER_MS
