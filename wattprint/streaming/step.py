"""What the live steps share: their settings, their clock, and how their meters are saved."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import msgspec

from wattprint.runners.step import Step

MAX_METERS = 1_000_000
TOO_MANY_METERS = f"a new meter, past the limit of {MAX_METERS:,} in one shard"
FORMAT_VERSION = 2

_TICK_S = 1
_LONGEST_STEP_S = 10


@dataclass(frozen=True)
class LiveSettings:
    """How a stream's transforms wait, write and share their work.

    Attributes:
        lateness_s: How long, in a meter's own time, its results wait for readings out of order.
        waveform_lateness_s: The same for frames of waveforms.
        roll_s: The longest that readings wait to be written to the folder.
        shards: The number of groups that the meters of power are divided into.
        early: Whether each row is also estimated as soon as it is whole, before its look-ahead.
    """

    lateness_s: float = 600
    waveform_lateness_s: float = 30
    roll_s: float = 120
    shards: int = 1
    early: bool = True


class SavedPart[Meter](msgspec.Struct):
    """Some of a step's meters, as they are stored."""

    format_version: int
    times: tuple[float, float, float]
    meters: dict[str, Meter]
    settings: str = ""


class MeterStep[Meter](Step):
    """A step that keeps a ``meter_type`` for each meter.

    Attributes:
        now_s: The seconds for which the job has been running. Unlike the wall clock, this stands
            still while the job is down or held up, when the meters were not really silent.
        settings: A description of whatever the saved meters depend on.
    """

    meter_type: ClassVar[type]
    meters_per_part: ClassVar = 64
    settings = ""

    def __init__(self) -> None:
        self.meters: dict[str, Meter] = {}
        self.wall_s = self.now_s = self._ticked_s = 0.0

    def set_clock(self, wall_s: float) -> bool:
        """Take the wall clock's time, and return whether it is time to look for silent meters."""
        self.now_s += min(max(wall_s - self.wall_s, 0), _LONGEST_STEP_S)
        self.wall_s = wall_s
        if is_due := self.now_s - self._ticked_s >= _TICK_S:
            self._ticked_s = self.now_s
        return is_due

    def save(self) -> Iterator[bytes]:
        meters, times = list(self.meters.items()), (self.wall_s, self.now_s, self._ticked_s)
        for first in range(0, len(meters) or 1, self.meters_per_part):
            some = dict(meters[first : first + self.meters_per_part])
            part = SavedPart(FORMAT_VERSION, times, some, self.settings)
            yield msgspec.msgpack.encode(part, enc_hook=self.encode_field)

    def restore(self, part: bytes) -> None:
        self.meters.update(self.decode_part(part, self.meter_type).meters)

    def decode_part(self, part: bytes, meter_type: Any) -> SavedPart:
        """Decode a saved part, and set the clock to when it was saved."""
        kind = SavedPart[meter_type]
        saved = msgspec.msgpack.decode(part, type=kind, dec_hook=self.decode_field)
        self.wall_s, self.now_s, self._ticked_s = saved.times
        return saved

    def encode_field(self, value: Any) -> Any:
        """Return what to store for a value that MessagePack has no type for, such as an array."""
        return memoryview(value)

    def decode_field(self, kind: type, stored: Any) -> Any:
        """Undo :meth:`encode_field`."""
        raise NotImplementedError
