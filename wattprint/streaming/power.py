"""The live step of ``WindowPower``: readings in, windows and changes of batteries out."""

import logging
import time
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from wattprint.history.batteries import BatteryChanges
from wattprint.history.windows import Sampling, join_windows
from wattprint.io import handover
from wattprint.io.commit import FolderWriter
from wattprint.io.readings import ReadingStore, split_by_day
from wattprint.io.rows import HeldRows
from wattprint.schemas import Reject
from wattprint.schemas.messages import FlatReadings, ReadingBatch
from wattprint.schemas.records import (
    DAY_S,
    END_S,
    MAINS,
    BatteryPower,
    Channel,
    EarlySeries,
    FleetSeries,
)
from wattprint.signal.plausibility import find_doubts
from wattprint.streaming import migration
from wattprint.streaming.cache import CellCache
from wattprint.streaming.channel import LiveChannel
from wattprint.streaming.meter import Due, LiveMeter, wait_s
from wattprint.streaming.repair import MeterRepair
from wattprint.streaming.screening import MAX_READING_RATE, WIDTH, as_table, flattened
from wattprint.streaming.step import MAX_METERS, TOO_MANY_METERS, LiveSettings, MeterStep

_REVISIONS_EVERY_S = 5
_GIVEN_KEPT_S = 3600
_REST_PER_REPAIR, _LONGEST_REST_S = 3, 30
"""After repairs, the folder rests for three times as long, so that the other meters keep up."""
_METERS_AT_ONCE = 256
_LOADED_AT_ONCE, _REPAIRED_AT_ONCE, _FLUSHED_A_SECOND = 1024, 256, 64
"""Work on a crowd of new, late or silent meters is spread out, so that the others keep up."""
_BRIEF_CELLS = 60
"""A meter with fewer cells than this leaves memory after about an hour of silence, not a day."""
_MOST_CHANNELS = 200
_MOST_INCOMING = WIDTH * 60 * MAX_READING_RATE


class PowerStep(MeterStep[LiveMeter]):
    """Keeps one shard's meters, and writes their readings to the results folder ``out``."""

    meter_type = LiveMeter

    def __init__(self, sampling: Sampling, out: str, live: LiveSettings, shard: int) -> None:
        super().__init__()
        self.sampling, self.live = sampling, live
        self.settings = repr((sampling, live.lateness_s))
        self._writer = FolderWriter(out, (shard, live.shards))
        self._wait_s = partial(wait_s, lateness_s=live.lateness_s, interval_s=sampling.interval_s)
        self._channels: dict[Channel, dict[str, LiveChannel]] = defaultdict(dict)
        self._waiting: dict[str, None] = {}
        """The meters that need the folder, in order."""
        self._unloadable: set[str] = set()
        """Those of them that are new, but do not simply follow on from what the folder has."""
        self._kept_s = _GIVEN_KEPT_S + 2 * live.roll_s
        self._revisions: dict[str, str] = {}
        self._checked_s = self._rested_s = -float("inf")
        self._stored_s = time.monotonic()

    @property
    def is_waiting(self) -> bool:
        return bool(self.meters)

    def take(self, batch: ReadingBatch | None, wall_s: float, flush: bool) -> Iterator[Any]:
        ticked_s = self._ticked_s
        is_tick, due, ready = self.set_clock(wall_s), Due(), dict[str, None]()
        if batch:
            self._append(MAINS, batch.mains, ready, due)
            for name, channel, readings in batch.others:
                self._append(channel, [(name, readings)], ready, due)
        if is_tick or flush:
            most = _FLUSHED_A_SECOND * min(self.now_s - ticked_s, 5)
            self._look_for_silence(flush, most, ready, due)
        for count, name in enumerate(ready, 1):
            self._advance(name, due)
            if not count % _METERS_AT_ONCE:
                yield from _outputs(due)
                due = Due()
        yield from _outputs(due)

    def maintain(self, flush: bool) -> Iterator[Any]:
        started_s, due = time.monotonic(), Due()
        if flush or started_s - self._checked_s >= _REVISIONS_EVERY_S:
            self._checked_s = started_s
            self._look_for_backfills()
        store = ReadingStore(self._writer.out)
        new = (
            n for n in self._waiting if not self.meters[n].is_loaded and n not in self._unloadable
        )
        for name in list(islice(new, None if flush else _LOADED_AT_ONCE)):
            self.needs_snapshot = True
            if not self.meters[name].given_s and self._repair_of(name, store).start():
                self.meters[name].revision = self._revisions.get(name, "")
                del self._waiting[name]
                self._advance(name, due)
            else:
                self._unloadable.add(name)
            if len(due.windows) + len(due.early_windows) >= _METERS_AT_ONCE:
                yield from _outputs(due)
                due = Due()
        yield from _outputs(due)
        if flush or started_s >= self._rested_s:
            late = (n for n in self._waiting if self.meters[n].is_loaded or n in self._unloadable)
            if names := list(self._waiting if flush else islice(late, _REPAIRED_AT_ONCE)):
                yield from self._repair(names)
            if 0 < len(names) < _REPAIRED_AT_ONCE:
                rest_s = min(_REST_PER_REPAIR * (time.monotonic() - started_s), _LONGEST_REST_S)
                self._rested_s = time.monotonic() + rest_s
        if flush or started_s - self._stored_s >= self.live.roll_s:
            yield from self.store_readings()

    def store_readings(self, names: Iterable[str] | None = None) -> list[Reject]:
        """Write the unsaved readings of these meters, or of all, and return any new rejects."""
        held, rejects = HeldRows(), []
        for name in self.meters if names is None else names:
            for channel in self.meters[name].channels:
                rejects += channel.accept(name)
                if channel.late:
                    self._waiting[name] = None
                if channel.unsaved:
                    block = channel.block(name, as_table(channel.unsaved))
                    channel.unsaved, self.needs_snapshot = flattened(), True
                    for _, readings in split_by_day(block):
                        held.add(readings)
        if names is None:
            self._stored_s = time.monotonic()
            handover.write_unfinished(self._writer, dict(self._unfinished()))
        self._writer.add_only(held.stage(self._writer.staging).files)
        return rejects

    def before_saving(self) -> Iterable[Any]:
        return self.store_readings()

    def restore(self, part: bytes) -> None:
        if migration.is_version_1(part):
            meters, is_current = migration.live_meters(part), False
        else:
            saved = self.decode_part(part, LiveMeter)
            meters, is_current = saved.meters, saved.settings == self.settings
        for name, meter in meters.items():
            self.meters[name] = meter
            if not is_current:
                meter.unload()
            if not meter.is_loaded or meter.needs_repair:
                self._waiting[name] = None

    def encode_field(self, value: Any) -> Any:
        return value.pack() if isinstance(value, CellCache) else memoryview(value)

    def decode_field(self, kind: type, stored: Any) -> Any:
        return CellCache.unpack(*stored) if kind is CellCache else array("d", stored)

    def _append(
        self,
        kind: Channel,
        messages: list[tuple[str, FlatReadings]],
        ready: dict[str, None],
        due: Due,
    ) -> None:
        """This runs for every message, so it does as little as it can."""
        channels, now_s = self._channels[kind], self.now_s
        for name, readings in messages:
            if (channel := channels.get(name)) is None:
                if refusal := self._refusal(name, kind):
                    due.rejects.append(Reject(f"meter {name}", kind, refusal, str(readings)))
                    continue
                channel = channels[name] = self.meters.setdefault(name, LiveMeter()).channel(kind)
            channel.incoming.extend(readings)
            channel.last_seen_s = now_s
            if not channel.open_from_s <= readings[0] < channel.due_s or len(readings) > WIDTH:
                ready[name] = None

    def _refusal(self, name: str, kind: Channel) -> str:
        """Return why a meter cannot have this channel, or nothing if it can."""
        if name not in self.meters:
            return TOO_MANY_METERS if len(self.meters) >= MAX_METERS else ""
        known = {channel.name for channel in self.meters[name].channels}
        is_full = len(known) >= _MOST_CHANNELS and kind not in known
        return f"a new channel, past the limit of {_MOST_CHANNELS} for a meter" if is_full else ""

    def _look_for_silence(self, flush: bool, most: float, ready: dict[str, None], due: Due) -> None:
        """Flush the silent channels, or all. Unless all, about ``most`` meters are flushed."""
        for name, meter in list(self.meters.items()):
            is_full = any(len(channel.incoming) > _MOST_INCOMING for channel in meter.channels)
            if is_full or (self.live.early and meter.owes_early_rows(self.now_s)):
                ready[name] = None
            silent = meter.channels if flush else meter.silent_channels(self.now_s)
            for channel in silent if flush or most > 0 else ():
                due.rejects += channel.accept(name, flush=True)
                if not channel.is_flushed:
                    channel.is_flushed, channel.due_s, ready[name] = True, 0, None
            most -= bool(silent)
            if meter.quiet_s > self._kept_s and name not in ready and self._is_gone(name, meter):
                for channel in self.meters.pop(name).channels:
                    self._channels[channel.name].pop(name, None)

    def _is_gone(self, name: str, meter: LiveMeter) -> bool:
        """Return whether a quiet meter can leave memory, as the folder has all of it."""
        is_brief = all(len(channel.cache.cells) < _BRIEF_CELLS for channel in meter.channels)
        is_done = all(c.is_flushed and not c.incoming and not c.unsaved for c in meter.channels)
        return (is_brief or meter.quiet_s > DAY_S) and is_done and name not in self._waiting

    def _advance(self, name: str, due: Due) -> None:
        meter = self.meters[name]
        for channel in meter.channels:
            due.rejects += channel.accept(name)
        if name in self._waiting:
            return
        given_hour = meter.given_s and meter.given_s[-1][1] // 3600
        wait = self._wait_s(name)
        if not meter.advance(name, self.sampling, wait, self.now_s, self.live.early, due):
            self._waiting[name], meter.needs_repair = None, meter.is_loaded
        elif meter.given_s and meter.given_s[-1][1] // 3600 != given_hour:
            _log_doubts(name, meter)

    def _look_for_backfills(self) -> None:
        """Note the meters that a backfill has changed. If none is running, forget old spans."""
        is_running = handover.is_being_backfilled(self._writer.out)
        self._revisions = handover.read_revisions(self._writer.out)
        for name, meter in self.meters.items():
            if meter.revision != self._revisions.get(name, ""):
                self._waiting[name] = None
            elif not is_running and meter.given_s:
                while len(meter.given_s) > 1 and self.now_s - meter.given_s[0][2] > self._kept_s:
                    del meter.given_s[0]

    def _repair(self, names: list[str]) -> Iterator[Any]:
        self.needs_snapshot = True
        yield from self.store_readings(names)
        for name in names:
            del self._waiting[name]
            self._unloadable.discard(name)
        store, due = ReadingStore(self._writer.out), Due()
        for name in sorted(names):
            meter, revision = self.meters[name], self._revisions.get(name, "")
            self._repair_of(name, store).repair(meter.revision != revision, self.now_s, due)
            meter.revision, meter.needs_repair = revision, False
            if len(due.windows) >= _METERS_AT_ONCE:
                yield from _outputs(due)
                due = Due()
        yield from _outputs(due)

    def _repair_of(self, name: str, store: ReadingStore) -> MeterRepair:
        return MeterRepair(name, self.meters[name], store, self.sampling, self._wait_s(name))

    def _unfinished(self) -> Iterator[tuple[str, handover.Unfinished]]:
        for name, meter in self.meters.items():
            if any(channel.unmerged_from_s < END_S for channel in meter.channels):
                meter.merge(self.sampling)
            if spans_s := meter.owed_spans_s() + meter.late_spans_s(self.sampling):
                yield name, handover.Unfinished(meter.revision, spans_s)


def _outputs(due: Due) -> Iterator[Any]:
    """Alerts come first, so that they wait for no model."""
    if due.changes:
        yield BatteryChanges(due.changes)
    yield from join_windows(due.battery_windows, BatteryPower)
    yield from join_windows(due.windows, FleetSeries)
    yield from join_windows(due.early_windows, EarlySeries)
    yield from due.rejects


def _log_doubts(name: str, meter: LiveMeter) -> None:
    cache = meter.mains.cache
    watts = cache.cells["mean_w"][cache.cells["number"] >= cache.exact_from]
    for doubt in find_doubts(watts[~np.isnan(watts)]):
        if doubt not in meter.doubts:
            meter.doubts.append(doubt)
            logging.getLogger(__name__).warning("meter %s: %s", name, doubt)
