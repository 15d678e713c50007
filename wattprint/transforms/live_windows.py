"""Live windows on a cluster, with the meters' buffers in the runner's state.

Storing a buffer after each batch would cost far more than the batch. So the state is a snapshot
with a log of what came since, and a worker keeps the buffer that these would give.
"""

import threading
import time
import uuid
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import apache_beam as beam
import msgspec
from apache_beam.coders import BytesCoder
from apache_beam.transforms import userstate
from apache_beam.utils.timestamp import Timestamp

from wattprint.data.topics.reader import Batch
from wattprint.schemas import Reject
from wattprint.schemas.messages import Message
from wattprint.transforms.base import Transform
from wattprint.transforms.intake import Branch, Intake

_TICK_S = 5
_MAX_LOG_ENTRIES = 2000
_MIN_LOG_BYTES = 1 << 20
_KEPT_S = 300


@dataclass(eq=False)
class WindowMessages(Transform):
    """``Batch``es to windows and rejects, in outputs named for each branch's kind and ``rejects``.

    Power meters share ``shards`` keys. Each waveform meter is a key of its own.

    All that is read leaves the reader's stage as one collection. Flink checkpoints a stage's
    pending elements by the number of their output, and a resumed job may number those otherwise.
    """

    branches: Sequence[Branch]
    shards: int

    def expand(self, batches: beam.PCollection) -> Any:
        branches = {branch.topic: branch for branch in self.branches}
        keyed = batches | beam.FlatMap(_deal, branches, self.shards).with_output_types(
            tuple[bytes, bytes]
        )
        kinds = [branch.kind for branch in self.branches]
        return keyed | beam.ParDo(_BufferFn(branches)).with_outputs(*kinds, "rejects")


class _Entry(msgspec.Struct, array_like=True):
    messages: list[Message]
    wall: float
    flush: bool = False
    lost: list[Reject] = []


class _Head(msgspec.Struct):
    format_version: Literal[1] = 1
    token: str = ""
    """New with each change, so it names one state of one key."""
    snapshot_bytes: int = 0
    log_bytes: int = 0
    log_entries: int = 0


def _deal(batch: Batch, branches: dict[str, Branch], shards: int) -> Iterator[tuple[bytes, bytes]]:
    """A key is the topic, a slash and a number."""
    spreads = shards if branches[batch.topic].kind == "power" else 2**32
    entries: dict[int, _Entry] = defaultdict(lambda: _Entry([], time.time()))
    for m in batch.messages:
        message = Message(m.partition, m.offset, m.timestamp, m.key, m.value)
        entries[zlib.crc32(m.key or b"") % spreads].messages.append(message)
    if batch.lost:
        entries[0].lost = batch.lost
    for spread, entry in entries.items():
        yield f"{batch.topic}/{spread}".encode(), msgspec.msgpack.encode(entry)


class _Kept:
    """This process's buffers by token, oldest first. A failed bundle or a moved key leaves one
    that nobody asks for."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.intakes: dict[str, tuple[Intake, float]] = {}

    def take(self, token: str) -> Intake | None:
        with self.lock:
            return self.intakes.pop(token, (None,))[0]

    def keep(self, intake: Intake) -> str:
        token, now = uuid.uuid4().hex, time.monotonic()
        with self.lock:
            self.intakes[token] = intake, now
            while now - self.intakes[oldest := next(iter(self.intakes))][1] > _KEPT_S:
                del self.intakes[oldest]
        return token


_KEPT = _Kept()


class _BufferFn(beam.DoFn):
    HEAD = beam.DoFn.StateParam(userstate.ReadModifyWriteStateSpec("head", BytesCoder()))
    SNAPSHOT = beam.DoFn.StateParam(userstate.BagStateSpec("snapshot", BytesCoder()))
    LOG = beam.DoFn.StateParam(userstate.BagStateSpec("log", BytesCoder()))
    TICK = userstate.TimerSpec("tick", beam.TimeDomain.REAL_TIME)
    END = userstate.TimerSpec("end", beam.TimeDomain.WATERMARK)
    TICK_TIMER, END_TIMER = beam.DoFn.TimerParam(TICK), beam.DoFn.TimerParam(END)

    def __init__(self, branches: dict[str, Branch]) -> None:
        self.branches = branches

    def process(
        self,
        keyed: tuple[bytes, bytes],
        head: Any = HEAD,
        snapshot: Any = SNAPSHOT,
        log: Any = LOG,
        tick: Any = TICK_TIMER,
        end: Any = END_TIMER,
    ) -> Iterator[Any]:
        # Before the end of time, when the files are closed, so that the last rows get there first.
        end.set(beam.window.GlobalWindow().max_timestamp() - 60)
        yield from self._apply(*keyed, head, snapshot, log, tick)

    @userstate.on_timer(TICK)
    def on_tick(
        self,
        key: Any = beam.DoFn.KeyParam,
        head: Any = HEAD,
        snapshot: Any = SNAPSHOT,
        log: Any = LOG,
        tick: Any = TICK_TIMER,
    ) -> Iterator[Any]:
        entry = msgspec.msgpack.encode(_Entry([], time.time()))
        yield from self._apply(key, entry, head, snapshot, log, tick)

    @userstate.on_timer(END)
    def on_end(
        self,
        key: Any = beam.DoFn.KeyParam,
        head: Any = HEAD,
        snapshot: Any = SNAPSHOT,
        log: Any = LOG,
        tick: Any = TICK_TIMER,
    ) -> Iterator[Any]:
        entry = msgspec.msgpack.encode(_Entry([], time.time(), flush=True))
        yield from self._apply(key, entry, head, snapshot, log, tick)

    def _apply(
        self, key: bytes, encoded: bytes, head: Any, snapshot: Any, log: Any, tick: Any
    ) -> list[Any]:
        branch = self.branches[key.decode().rpartition("/")[0]]
        known = msgspec.msgpack.decode(stored, type=_Head) if (stored := head.read()) else _Head()
        intake = _KEPT.take(known.token) or self._rebuild(branch, snapshot, log)
        entry = msgspec.msgpack.decode(encoded, type=_Entry)
        found = [
            beam.pvalue.TaggedOutput(branch.output_of(item), item)
            for item in (*entry.lost, *intake.take(entry.messages, entry.wall, entry.flush))
        ]

        known.log_bytes += len(encoded)
        known.log_entries += 1
        long = known.log_bytes > max(2 * known.snapshot_bytes, _MIN_LOG_BYTES)
        if long or known.log_entries > _MAX_LOG_ENTRIES or not intake.buffer.waiting:
            log.clear()
            snapshot.clear()
            known = _Head()
            for part in intake.save():
                snapshot.add(part)
                known.snapshot_bytes += len(part)
        else:
            log.add(known.log_entries.to_bytes(4) + encoded)
        if intake.buffer.waiting and not entry.flush:
            tick.set(Timestamp.now() + _TICK_S)
        else:
            tick.clear()
        known.token = _KEPT.keep(intake)
        head.write(msgspec.msgpack.encode(known))
        return found

    def _rebuild(self, branch: Branch, snapshot: Any, log: Any) -> Intake:
        intake = Intake(branch)
        for part in snapshot.read():
            intake.restore(part)
        # A bag keeps no order, so each entry starts with its number.
        for numbered in sorted(log.read()):
            entry = msgspec.msgpack.decode(numbered[4:], type=_Entry)
            for _ in intake.take(entry.messages, entry.wall, entry.flush):
                pass  # These were given at the time.
        return intake
