"""The live step of ``FollowLoads``: named events in, final events and readings of power out.

A meter's windows mostly come in order, and then each is followed once. But a window may come late,
or again with more samples. So the step also keeps the last minutes of windows with the state before
them, and follows them again from there.
"""

import logging
from bisect import bisect_left
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np

from wattprint.io.commit import STREAM_PARTS
from wattprint.io.profiles import has_clock, profile_place, read_profile, stage_profile
from wattprint.io.shared_model import SharedModel
from wattprint.io.storage import STORAGE
from wattprint.models.waveforms.following import Block, Followed, LoadFollower, MeterLoads
from wattprint.schemas import Events
from wattprint.schemas.messages import ReadingBatch
from wattprint.schemas.records import DAY_S, MAINS, SECOND_NS
from wattprint.schemas.site import Site
from wattprint.streaming.step import MeterStep

_KEPT_S, _SNAPSHOT_S = 660, 300
"""Windows are kept for as long as their frames may still come, and the state this often."""
_SILENCE_S = 20
_STORE_S = 600


class LiveLoads(msgspec.Struct, array_like=True):
    """A meter's state, and what is needed to work it out again.

    Attributes:
        blocks: The latest windows, in order of time.
        snapshots: The encoded states before some of those windows, each after that window's start.
            The first is before them all.
        last_seen_s: When the last window came, by the step's clock.
        is_flushed: Whether all that is held back has been given since then.
        is_stored: Whether the folder has the meter's profile as it is now.
    """

    state: MeterLoads
    blocks: list[Block] = []
    snapshots: list[tuple[int, bytes]] = []
    last_seen_s: float = 0
    is_flushed: bool = True
    is_stored: bool = True
    notes: list[str] = []


class LoadStep(MeterStep[LiveLoads]):
    """Follows one shard's meters, and keeps their profiles in the results folder ``out``."""

    meter_type = LiveLoads
    meters_per_part = 8

    def __init__(self, model: SharedModel, site: Site, out: str | None, shard: int = 0) -> None:
        super().__init__()
        self.follower, self.out = LoadFollower(model.get(), site), out
        self._stored_s = self._arrival_us = 0.0

    @property
    def is_waiting(self) -> bool:
        return not all(meter.is_flushed and meter.is_stored for meter in self.meters.values())

    def take(
        self, element: tuple[str, Block] | None, wall_s: float, flush: bool
    ) -> Iterator[Events | ReadingBatch]:
        is_tick, results = self.set_clock(wall_s), list[Followed]()
        if element:
            results.append(self._follow(*element))
        for name, meter in list(self.meters.items()) if not element and (is_tick or flush) else ():
            silent_s = self.now_s - meter.last_seen_s
            if meter.is_flushed and meter.is_stored and silent_s > DAY_S:
                del self.meters[name]
            elif not meter.is_flushed and (flush or silent_s >= _SILENCE_S):
                # The meter may go on, so it is a copy that ends here.
                results.append(found := Followed(name))
                self.follower.flush(self._decoded(self._encoded(meter.state)), found)
                meter.is_flushed = True
        readings = ReadingBatch()
        for found in results:
            # Storing a block deletes the events that its time had, so only a correction is empty.
            yield from (block for block in found.blocks() if len(block) or found.is_correction)
            self._add_readings(found, readings)
            self._log(found)
        yield readings

    def maintain(self, flush: bool) -> Iterator[Any]:
        if flush or self.now_s - self._stored_s >= _STORE_S:
            self._stored_s = self.now_s
            for name, meter in self.meters.items():
                if not meter.is_stored and self.out:
                    path = stage_profile(f"{self.out}/{STREAM_PARTS}", name, meter.state.profile)
                    STORAGE.replace(path, f"{self.out}/{profile_place(name)}")
                meter.is_stored = True
        return iter(())

    def encode_field(self, cycles: np.ndarray) -> bytes:
        return cycles.tobytes()

    def decode_field(self, kind: type, stored: bytes) -> np.ndarray:
        return np.frombuffer(stored, np.float32).reshape(2, -1)

    def _follow(self, name: str, block: Block) -> Followed:
        found, start_ns = Followed(name), block.searched.start_ns
        if name not in self.meters:
            self.meters[name] = LiveLoads(MeterLoads(read_profile(self.out, name, start_ns)))
            self.needs_snapshot = True
        meter = self.meters[name]
        meter.last_seen_s, meter.is_flushed = self.now_s, False
        meter.is_stored &= not has_clock(start_ns)
        if meter.blocks and start_ns < meter.blocks[-1].searched.stop_ns:
            found.is_correction = True
            for later in self._rewind(meter, block, found):
                self._advance(meter, later, found)
        else:
            self._advance(meter, block, found)
        return found

    def _advance(self, meter: LiveLoads, block: Block, found: Followed) -> None:
        """Follow a window that lies after all others, and let go of what is too old."""
        start_ns, snapshots = block.searched.start_ns, meter.snapshots
        if not snapshots or start_ns - snapshots[-1][0] >= _SNAPSHOT_S * SECOND_NS:
            snapshots.append((start_ns, self._encoded(meter.state)))
            while len(snapshots) > 2 and start_ns - snapshots[1][0] >= _KEPT_S * SECOND_NS:
                del snapshots[0]
            del meter.blocks[: bisect_left(meter.blocks, snapshots[0][0], key=_start_ns)]
        meter.blocks.append(block)
        self.follower.follow(meter.state, block, found)

    def _rewind(self, meter: LiveLoads, block: Block, found: Followed) -> list[Block]:
        """Go back to the state before a window, and return it with the windows that follow it."""
        start_ns, stop_ns = block.searched
        if start_ns < meter.snapshots[0][0] - _KEPT_S * SECOND_NS:  # The clock has been set back.
            self.follower.flush(meter.state, found)
            meter.state, meter.blocks, meter.snapshots = MeterLoads(meter.state.profile), [], []
            return [block]
        number = max(bisect_left(meter.snapshots, (start_ns + 1, b"")) - 1, 0)
        first_ns, encoded = meter.snapshots[number]
        again = meter.blocks[(first := bisect_left(meter.blocks, first_ns, key=_start_ns)) :]
        del meter.snapshots[number:], meter.blocks[first:]
        meter.state, unchanged = self._decoded(encoded), Followed(found.meter)
        for earlier in (other for other in again if other.searched.stop_ns <= start_ns):
            self._advance(meter, earlier, unchanged)
        return [block, *(other for other in again if other.searched.start_ns >= stop_ns)]

    def _add_readings(self, found: Followed, readings: ReadingBatch) -> None:
        """A minute that is given again arrives later, so it takes the place of the first."""
        self._arrival_us = max(self._arrival_us + 100, round(self.wall_s * 1e6))
        for minute in found.minutes:
            for channel, seconds, watts in minute.channels():
                pairs = zip(seconds, watts, strict=True)
                flat = [float(part) for pair in pairs for part in (*pair, self._arrival_us)]
                if channel == MAINS:
                    readings.mains.append((found.meter, flat))
                else:
                    readings.others.append((found.meter, channel, flat))

    def _log(self, found: Followed) -> None:
        logged = self.meters[found.meter].notes
        for note in [note for note in found.notes if note not in logged]:
            logged.append(note)
            logging.getLogger(__name__).warning("meter %s: %s", found.meter, note)

    def _encoded(self, state: MeterLoads) -> bytes:
        return msgspec.msgpack.encode(state, enc_hook=self.encode_field)

    def _decoded(self, encoded: bytes) -> MeterLoads:
        return msgspec.msgpack.decode(encoded, type=MeterLoads, dec_hook=self.decode_field)


def _start_ns(block: Block) -> int:
    return block.searched.start_ns
