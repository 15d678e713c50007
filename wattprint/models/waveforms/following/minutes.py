"""A waveform meter's readings of power, gathered a minute at a time."""

from collections.abc import Iterator

import msgspec

from wattprint.schemas.records import MAINS, Channel

_LEAST_SECONDS = 30
"""A minute with fewer seconds of samples gives no readings, as its energy would be a guess."""


class Minute(msgspec.Struct):
    """One minute of a meter.

    Attributes:
        start_s: Its first Unix second.
        seconds: The Unix seconds that have a reading.
        mains: The watts in each of those seconds, over all phases.
        joules: The energy of each named appliance in those seconds.
    """

    start_s: int = 0
    seconds: list[int] = []
    mains: list[float] = []
    joules: dict[str, float] = {}

    @property
    def is_usable(self) -> bool:
        """Whether enough of the minute was seen."""
        return len(self.seconds) >= _LEAST_SECONDS

    def channels(self) -> Iterator[tuple[Channel, list[int], list[float]]]:
        """Yield each channel with its seconds and watts. An appliance has one reading, its mean."""
        for name, joules in self.joules.items():
            yield name, [self.start_s], [round(joules / len(self.seconds), 3)]
        yield MAINS, self.seconds, self.mains
