"""The live step of ``WindowWaveforms``: frames in, windows out.

A window is *final* once no sample is missing from it or its context, or the meter's clock has
passed that by the lateness. Samples are too many to keep, so a later frame for that time is
refused. The final windows are those of a backfill over the frames taken.
"""

import copy
from collections.abc import Iterator
from dataclasses import replace

import crc32c
import msgspec
import numpy as np

from wattprint.schemas import InputError, Reject, Waveform
from wattprint.schemas.frames import decode_frame
from wattprint.schemas.messages import MessageBatch, decode_meter, reject_message
from wattprint.schemas.records import DAY_S, SECOND_NS
from wattprint.signal.windows import WaveformWindowing
from wattprint.streaming.step import MAX_METERS, TOO_MANY_METERS, MeterStep
from wattprint.streaming.timeline import Coverage, MeterClock

# Each window is searched with all of its margins, so shorter ones would cost throughput.
_WINDOW_S = 4
WINDOWING = WaveformWindowing(_WINDOW_S)
_WINDOW_NS = _WINDOW_S * SECOND_NS
_REACH_NS = WINDOWING.reach(0).stop_ns
# A meter's clock and its sampling drift apart, so frames overlap or leave holes by this much.
_HOLE_NS, _OVERLAP_NS = 2_000_000, 50_000_000
# A meter may state the rate that it measures.
_RATE_DRIFT = 0.001
_FORGET_S = 600
_REMEMBERED_FRAMES = 128


class WaveformMeter(msgspec.Struct, array_like=True):
    """The frames of a meter that windows still need, and the nanoseconds that it has covered."""

    clock: MeterClock
    frames: list[tuple[int, Waveform]] = []
    """Each frame, after the time at which it ends."""
    pending: dict[int, tuple[float, bool]] = {}
    """For each window that is not final: when it last gained samples, and if it was given since."""
    filled: Coverage = msgspec.field(default_factory=Coverage)
    finalised: Coverage = msgspec.field(default_factory=Coverage)
    recent: list[int] = []
    """The checksums of the latest frames."""
    last_seen_s: float = 0


class WaveformStep(MeterStep[WaveformMeter]):
    """Keeps each meter's recent frames, and waits ``lateness_s`` seconds for a missing one."""

    meter_type = WaveformMeter
    meters_per_part = 1

    def __init__(self, lateness_s: float, shard: int = 0) -> None:
        super().__init__()
        self.lateness_s = lateness_s
        # Sooner, a frame that is merely late would pass for a gap.
        self._silence_s = self.lateness_s + 5
        self._due: dict[str, set[int]] = {}

    @property
    def is_waiting(self) -> bool:
        return any(meter.pending for meter in self.meters.values())

    def take(
        self, batch: MessageBatch | None, wall_s: float, flush: bool
    ) -> Iterator[Waveform | Reject]:
        is_tick, batch = self.set_clock(wall_s), batch or MessageBatch("")
        yield from batch.lost
        for message in batch.messages:
            try:
                frame = decode_frame(decode_meter(message.key), value := message.value or b"")
                reason = self._add(frame, crc32c.crc32c(value), self.now_s)
            except InputError as error:
                reason = str(error)
            if reason:
                yield reject_message(batch.topic, message, reason, is_binary=True)
            # Windows are joined at once, while the frame is still in the processor's cache.
            yield from self._drain()
        if is_tick or flush:
            self._tick(self.now_s, flush)
        yield from self._drain()

    def detached(self) -> WaveformStep:
        """Return a copy to save while this step goes on. Frames never change, so it shares them."""
        frames = (frame for meter in self.meters.values() for _, frame in meter.frames)
        return copy.deepcopy(self, {id(frame): frame for frame in frames})

    def encode_field(self, value: np.ndarray) -> memoryview | list[memoryview]:
        return value.data if value.ndim == 1 else [phase.data for phase in value]

    def decode_field(self, kind: type, stored: bytes | list[bytes]) -> np.ndarray:
        if isinstance(stored, list):
            return np.array([np.frombuffer(phase, np.float32) for phase in stored])
        return np.frombuffer(stored, np.float32)

    def _add(self, frame: Waveform, checksum: int, now: float) -> str | None:
        """Take a frame, unless it is a repeat. Return why it was refused, if it was."""
        meter = self.meters.get(frame.meter)
        if meter is None:
            if len(self.meters) >= MAX_METERS:
                return TOO_MANY_METERS
            meter = self.meters[frame.meter] = WaveformMeter(MeterClock(frame.start_ns / SECOND_NS))
        meter.last_seen_s = now
        if (nearby := _frame_nearby(meter, frame)) is not None:
            if frame.phases != nearby.phases:
                return f"it has {frame.phases} phases, and the frames around it {nearby.phases}"
            rate = nearby.sample_rate
            if abs(frame.sample_rate / rate - 1) > _RATE_DRIFT:
                return f"its sample rate differs from the {rate:,g} Hz of the frames around it"
            frame = replace(frame, sample_rate=rate) if frame.sample_rate != rate else frame
        start_ns, stop_ns = frame.start_ns, frame.stop_ns
        allowed_ns = min(_OVERLAP_NS, (stop_ns - start_ns) // 4)
        overlap_ns = meter.filled.overlap(start_ns, stop_ns)
        if overlap_ns > allowed_ns and checksum in meter.recent:
            return None
        if meter.finalised.overlap(start_ns, stop_ns) > allowed_ns:
            return "too late: its time has been worked on"
        if overlap_ns > allowed_ns:
            return "it overlaps other samples of this meter; has the meter's clock stopped?"

        if start_ns in meter.filled:
            frame = frame.take(round(overlap_ns * frame.sample_rate / SECOND_NS), len(frame))
        meter.frames.append((stop_ns, frame))
        hole_ns = min(_HOLE_NS, allowed_ns)
        meter.filled.add(
            start_ns - hole_ns * (start_ns - hole_ns in meter.filled),
            stop_ns + hole_ns * (stop_ns + hole_ns in meter.filled),
        )
        meter.recent[:] = *meter.recent[1 - _REMEMBERED_FRAMES :], checksum
        for number in range(start_ns // _WINDOW_NS, (stop_ns - 1) // _WINDOW_NS + 1):
            meter.pending[number] = now, False
        for time_ns in (start_ns, stop_ns):
            meter.clock.observe(time_ns / SECOND_NS, max(self.lateness_s, _WINDOW_S))
        passed_ns = (meter.clock.now - self.lateness_s) * SECOND_NS
        for number in list(meter.pending):
            low, high = WINDOWING.reach(number)
            if high <= passed_ns or meter.filled.overlap(low, high) == high - low:
                self._finish(frame.meter, meter, number)
            elif low < stop_ns and start_ns < high:
                meter.pending[number] = now, False
        return None

    def _tick(self, now: float, flush: bool = False) -> None:
        """Give the windows that have waited long, or all, as far as they can be told. For some
        minutes more, each is given again if its missing samples come."""
        for name, meter in list(self.meters.items()):
            if not meter.pending and now - meter.last_seen_s > DAY_S:
                del self.meters[name]
            for number, (touched, given) in list(meter.pending.items()):
                if given and now - touched >= self._silence_s + _FORGET_S:
                    self._finish(name, meter, number, give=False)
                elif not given and (flush or now - touched >= self._silence_s):
                    meter.pending[number] = touched, True
                    self._due.setdefault(name, set()).add(number)

    def _drain(self) -> Iterator[Waveform]:
        """Yield the windows that have fallen due."""
        due, self._due = self._due, {}
        for name, numbers in due.items():
            meter = self.meters[name]
            for number in sorted(numbers):
                low, high = WINDOWING.reach(number)
                frames = [f for stop_ns, f in meter.frames if low < stop_ns and f.start_ns < high]
                yield from WINDOWING.join(number, frames)
            reaches = [WINDOWING.reach(number) for number in meter.pending]
            meter.frames[:] = [
                (stop_ns, frame)
                for stop_ns, frame in meter.frames
                if any(low < stop_ns and frame.start_ns < high for low, high in reaches)
            ]

    def _finish(self, name: str, meter: WaveformMeter, number: int, give: bool = True) -> None:
        del meter.pending[number]
        meter.finalised.add(*WINDOWING.reach(number))
        self._due.setdefault(name, set()).update([number] * give)


def _frame_nearby(meter: WaveformMeter, frame: Waveform) -> Waveform | None:
    """Return a held frame that could share a window with this one, if there is any."""
    for stop_ns, other in reversed(meter.frames):
        if other.start_ns - _REACH_NS < frame.stop_ns and frame.start_ns < stop_ns + _REACH_NS:
            return other
    return None
