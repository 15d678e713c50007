"""Writing a cluster's stream to its results folder, one roll after another."""

import hashlib
import logging
import pickle
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import apache_beam as beam
import filelock
import msgspec
from apache_beam.coders import BytesCoder
from apache_beam.transforms import userstate

from wattprint.io.commit import STREAM
from wattprint.io.metrics import count
from wattprint.io.results import ResultsFolder
from wattprint.io.rows import HeldRows, Receipt, Record
from wattprint.io.shared_model import SharedModel
from wattprint.io.sinks import HELD_BYTES, shard_of
from wattprint.io.storage import STORAGE
from wattprint.runners.event_time import (
    END_MS,
    NEVER_MS,
    TimeQueue,
    from_ms,
    next_multiple,
    repeated,
    set_or_clear,
    to_ms,
)
from wattprint.runners.hosting import DELAY_MS
from wattprint.schemas import Events, Reject
from wattprint.schemas.alerts import Alert
from wattprint.schemas.json_files import read_json
from wattprint.schemas.records import BatteryPower, EarlySeries, FleetSeries

_LOCK_WAIT_S = 10
_IDLE_ROLL_MS = 600_000
_LAST_ROLL_MS = END_MS + DELAY_MS
_REMEMBERED_ROLLS = 100


class HeldUp(NamedTuple):
    """Says that a backfill had the folder, so that rows from before this cut are still waiting."""

    cut_ms: int


@beam.ptransform_fn
def RollResults(
    records: beam.PCollection,
    out: str,
    period_ms: int,
    shards: int,
    model: SharedModel | None,
    announce: Callable[[Alert], None],
) -> beam.PCollection:
    """Hold a stream's records in the runner's state, and commit them in the order of their stamps.

    All that the elements before a cut gave is committed by ``DELAY_MS`` after it, in event time.
    Otherwise the result has a ``HeldUp`` for that cut.

    Args:
        out: The results folder.
        period_ms: The time between cuts.
        shards: Each of these writes its own meters' rows. One more writes the alerts.
        model: The disaggregator, with which that last shard keeps ``meters.json``.
        announce: It is given each notice of a silent battery.
    """
    keyed = records | beam.FlatMap(_by_shard, shards).with_output_types(tuple[int, bytes])
    return keyed | beam.ParDo(_RollFn(out, period_ms, shards, model, announce))


def _by_shard(record: Record, shards: int) -> Iterator[tuple[int, bytes]]:
    """A block's meters all come from one shard of the step before, so the first speaks for all."""
    if isinstance(record, EarlySeries):
        pass  # These go only to the topic.
    elif isinstance(record, FleetSeries):
        yield shard_of(record.meters[0], shards), pickle.dumps(record)
        if not isinstance(record, BatteryPower):
            (receipt := Receipt()).note(record)
            yield shards, pickle.dumps(receipt.power)
    elif isinstance(record, Events):
        yield (
            shard_of(record.meter, shards),
            pickle.dumps(replace(record, images=None, features=None)),
        )
    elif isinstance(record, Reject):
        count("rejects")
        yield shard_of(record.source, shards), pickle.dumps(record)
    else:
        yield shards, pickle.dumps(record)


class _Head(msgspec.Struct):
    """What the runner's state says of a shard.

    Attributes:
        due_ms: When the next roll is.
        digest: A hash of all its rolls so far.
    """

    format_version: Literal[2] = 2
    arrivals: int = 0
    held_bytes: int = 0
    due_ms: int = NEVER_MS
    digest: str = ""


class _RollFn(beam.DoFn):
    HEAD = beam.DoFn.StateParam(userstate.ReadModifyWriteStateSpec("head", BytesCoder()))
    RECORDS = beam.DoFn.StateParam(userstate.BagStateSpec("records", BytesCoder()))
    ROLL = userstate.TimerSpec("roll", beam.TimeDomain.WATERMARK)
    END = userstate.TimerSpec("end", beam.TimeDomain.WATERMARK)
    ROLL_TIMER, END_TIMER = beam.DoFn.TimerParam(ROLL), beam.DoFn.TimerParam(END)

    def __init__(
        self,
        out: str,
        period_ms: int,
        shards: int,
        model: SharedModel | None,
        announce: Callable[[Alert], None],
    ) -> None:
        self.out, self.period_ms, self.shards = out, period_ms, shards
        self.model, self.announce = model, announce

    def setup(self) -> None:
        self.folders: dict[int, ResultsFolder] = {}

    def process(
        self,
        keyed: tuple[int, bytes],
        timestamp: Any = beam.DoFn.TimestampParam,
        state: Any = HEAD,
        records: Any = RECORDS,
        timer: Any = ROLL_TIMER,
        end: Any = END_TIMER,
    ) -> None:
        head, time_ms = _read(state), to_ms(timestamp)
        if not head.arrivals:
            end.set(from_ms(_LAST_ROLL_MS))
        TimeQueue(records).add(time_ms, head.arrivals, keyed[1])
        head.arrivals, head.held_bytes = head.arrivals + 1, head.held_bytes + len(keyed[1])
        due_ms = time_ms + 1 if head.held_bytes >= HELD_BYTES else self._roll_after(time_ms)
        if due_ms < head.due_ms:
            head.due_ms = due_ms
            set_or_clear(timer, due_ms)
        state.write(msgspec.msgpack.encode(head))

    @userstate.on_timer(ROLL)
    def on_roll(
        self,
        shard: Any = beam.DoFn.KeyParam,
        timestamp: Any = beam.DoFn.TimestampParam,
        state: Any = HEAD,
        records: Any = RECORDS,
        timer: Any = ROLL_TIMER,
    ) -> Iterator[HeldUp]:
        head, time_ms = _read(state), to_ms(timestamp)
        # Waiting holds up the steps before this one, so it is kept short while there is room.
        wait_s = -1 if head.held_bytes >= HELD_BYTES else _LOCK_WAIT_S
        try:
            with self._folder(shard).locked(wait_s):
                taken, next_ms = TimeQueue(records).take_before(time_ms)
                self._commit(shard, head, time_ms, [record for _, record in taken])
        except filelock.Timeout:
            next_ms = time_ms
            yield HeldUp(time_ms - DELAY_MS)
        if shard == self.shards:  # A silent battery sends nothing that would set the timer.
            next_ms = min(next_ms, repeated(time_ms, _IDLE_ROLL_MS))
        head.due_ms = self._roll_after(next_ms)
        set_or_clear(timer, head.due_ms)
        state.write(msgspec.msgpack.encode(head))

    @userstate.on_timer(END)
    def on_end(
        self,
        shard: Any = beam.DoFn.KeyParam,
        state: Any = HEAD,
        records: Any = RECORDS,
        timer: Any = ROLL_TIMER,
    ) -> None:
        with self._folder(shard).locked():
            taken = TimeQueue(records).take_before(NEVER_MS)[0]
            self._commit(shard, _read(state), _LAST_ROLL_MS, [record for _, record in taken])
        timer.clear()

    def _roll_after(self, time_ms: int) -> int:
        return next_multiple(time_ms - DELAY_MS, self.period_ms) + DELAY_MS

    def _folder(self, shard: int) -> ResultsFolder:
        if shard not in self.folders:
            model = self.model.get() if self.model and shard == self.shards else None
            self.folders[shard] = ResultsFolder(self.out, (shard, self.shards), model)
        return self.folders[shard]

    def _commit(self, shard: int, head: _Head, time_ms: int, records: list[bytes]) -> None:
        """Write a roll, unless the folder lists it as done. A late repeat of a bundle would
        otherwise put old rows in the place of their corrections."""
        folder, digest = self._folder(shard), hashlib.sha256(f"{head.digest} {time_ms}".encode())
        for record in records:
            digest.update(record)
            head.held_bytes -= len(record)
        head.digest, place = digest.hexdigest()[:16], f"{STREAM}/rolls-{folder.name}.json"
        done = read_json(f"{self.out}/{place}", list[str], STORAGE) or []
        if head.digest in done:
            return
        listed = folder.stage_json([*done[1 - _REMEMBERED_ROLLS :], head.digest], place)
        receipt = _held(records).stage(folder.staging)
        if shard == self.shards:
            outcome = folder.write(receipt, time_ms >= _LAST_ROLL_MS, None, listed, self.announce)
            for note in outcome.notes:
                logging.getLogger(__name__).warning("%s", note)
        else:
            journal = folder.plan(receipt.files, receipt.replaced)
            journal.moves |= listed
            folder.commit(journal)


def _read(state: Any) -> _Head:
    return msgspec.msgpack.decode(stored, type=_Head) if (stored := state.read()) else _Head()


def _held(records: list[bytes]) -> HeldRows:
    held = HeldRows()
    for record in map(pickle.loads, records):
        if isinstance(record, dict):
            for meter, progress in record.items():
                held.receipt.note_progress(meter, progress)
        else:
            held.add(record)
    return held
