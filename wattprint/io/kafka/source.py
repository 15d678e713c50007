"""Kafka's topics as the source of a pipeline on a cluster."""

import threading
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import apache_beam as beam
import msgspec
from apache_beam.io.watermark_estimators import ManualWatermarkEstimator
from apache_beam.utils.timestamp import MAX_TIMESTAMP

from wattprint.io.kafka import Kafka
from wattprint.io.kafka.group import MonitoredReader
from wattprint.io.kafka.reader import POLL_S, Offsets, TopicReader
from wattprint.io.metrics import NAMESPACE, count
from wattprint.io.storage import STORAGE
from wattprint.runners.event_time import NEVER_MS, from_ms, next_multiple, now_ms
from wattprint.schemas.messages import MessageBatch

# A reader that does not yield keeps Flink from taking checkpoints.
_READ_S = 0.5
_KEPT_OPEN_S = 60


class ReaderPosition(NamedTuple):
    """A reader's offsets at each cut from ``cut_ms`` to ``until_ms``."""

    cut_ms: int
    until_ms: int
    reader: int
    offsets: Offsets


@beam.ptransform_fn
def ReadKafka(
    begin: beam.pvalue.PBegin,
    kafka: Kafka,
    offsets: Offsets,
    readers: int,
    period_ms: int,
    until_idle_s: float | None = None,
) -> tuple[beam.PCollection, beam.PCollection]:
    """Give ``MessageBatch``es, and ``ReaderPosition``s. The runner's checkpoints hold the offsets.

    Args:
        offsets: The topics, each with where to start in any partition that is not read whole.
        readers: How many readers share the partitions.
        period_ms: The time between cuts.
        until_idle_s: End once the topics have been quiet for this long.
    """
    read = beam.ParDo(_ReadFn(kafka, offsets, readers, period_ms, until_idle_s))
    # Behind a reshuffle, Flink never started the readers.
    shares = begin | beam.Create(range(readers), reshuffle=False)
    return tuple(shares | read.with_outputs("positions", main="batches"))


def poll(reader: TopicReader, timeout_s: float) -> list[MessageBatch]:
    """Poll a reader, and keep the metrics of messages and lag."""
    batches = reader.poll(timeout_s)
    count("messages", sum(len(batch.messages) for batch in batches))
    beam.metrics.Metrics.gauge(NAMESPACE, f"lag_messages_{reader.share}").set(reader.lag)
    return batches


class _Position(msgspec.Struct):
    """A reader's offsets, the stamp of its last poll if there was one, and what it had left."""

    format_version: Literal[2] = 2
    offsets: Offsets = {}
    stamp_ms: int = 0
    backlog_bytes: int = 0


def _backlog_bytes(restriction: bytes) -> int:
    return msgspec.json.decode(restriction, type=_Position).backlog_bytes if restriction else 0


class _Tracker(beam.io.iobase.RestrictionTracker):
    """A restriction is a ``_Position`` as JSON, and all after it; or empty, for nothing."""

    def __init__(self, restriction: bytes) -> None:
        self.restriction = restriction

    def current_restriction(self) -> bytes:
        return self.restriction

    def try_claim(self, position: bytes) -> bool:
        if claimed := bool(self.restriction):
            self.restriction = position
        return claimed

    def try_split(self, fraction_of_remainder: float) -> tuple[bytes, bytes] | None:
        if fraction_of_remainder or not self.restriction:
            return None
        residual, self.restriction = self.restriction, b""
        return b"", residual

    def current_progress(self) -> beam.io.iobase.RestrictionProgress:
        return beam.io.iobase.RestrictionProgress(
            completed=0, remaining=max(_backlog_bytes(self.restriction), 1)
        )

    def check_done(self) -> None:
        pass

    def is_bounded(self) -> bool:
        return False


class _Provider(beam.RestrictionProvider):
    def initial_restriction(self, share: int) -> bytes:
        return msgspec.json.encode(_Position())

    def create_tracker(self, restriction: bytes) -> _Tracker:
        return _Tracker(restriction)

    def restriction_coder(self) -> beam.coders.Coder:
        return beam.coders.BytesCoder()

    def restriction_size(self, share: int, restriction: bytes) -> int:
        """A runner that scales by itself goes by this."""
        return _backlog_bytes(restriction)


class _IdleReaders:
    """This process's readers between bundles, as any instance of the DoFn may get the next one."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.readers: dict[Any, tuple[TopicReader, object, float]] = {}

    def pop(self, key: Any) -> TopicReader | None:
        with self.lock:
            return self.readers.pop(key, (None,))[0]

    def add(self, key: Any, reader: TopicReader, user: object) -> None:
        if twin := self.pop(key):
            twin.close()
        with self.lock:
            self.readers[key] = reader, user, time.monotonic()
        self.close_unused()

    def close_unused(self, leaving: object = None) -> None:
        """Close the readers whose bundles now go elsewhere, or whose last user is leaving."""
        with self.lock:
            unused = [
                self.readers.pop(key)[0]
                for key, (_, user, since_s) in list(self.readers.items())
                if user is leaving or time.monotonic() - since_s > _KEPT_OPEN_S
            ]
        for reader in unused:
            reader.close()


_IDLE_READERS = _IdleReaders()


@dataclass(eq=False)
class _ReadFn(beam.DoFn):
    """Beam's ``UnboundedSource`` would pickle itself into each checkpoint, and so a job that
    went on from one would keep its old brokers and options.

    Stamps and the watermark are the wall clock. Lateness is judged later, by each meter's own time.
    """

    TRACKER = beam.DoFn.RestrictionParam(_Provider())
    WATERMARK = beam.DoFn.WatermarkEstimatorParam(ManualWatermarkEstimator.default_provider())

    kafka: Kafka
    start: Offsets
    shares: int
    period_ms: int
    idle_s: float | None
    id: str = field(default_factory=lambda: uuid.uuid4().hex)

    @beam.DoFn.unbounded_per_element()
    def process(
        self, share: int, tracker: Any = TRACKER, watermark: Any = WATERMARK
    ) -> Iterator[Any]:
        if not (restriction := tracker.current_restriction()):
            return
        position = msgspec.json.decode(restriction, type=_Position)
        offsets = {
            topic: {k: offset for k, offset in start.items() if k % self.shares == share}
            for topic, start in self.start.items()
        } | position.offsets
        reader = _IDLE_READERS.pop((self.id, share)) or MonitoredReader(
            self.kafka.group, self.kafka.settings(STORAGE), list(self.start), {}, share, self.shares
        )
        try:
            reader.seek(offsets)
            position.offsets = offsets
            yield from self._read(reader, position, tracker, watermark)
        finally:
            _IDLE_READERS.add((self.id, share), reader, self)

    def teardown(self) -> None:
        _IDLE_READERS.close_unused(leaving=self)

    def _read(
        self, reader: TopicReader, position: _Position, tracker: Any, watermark: Any
    ) -> Iterator[Any]:
        deadline = time.monotonic() + _READ_S
        while True:
            batches, before = poll(reader, POLL_S), position
            offsets, stamp_ms = before.offsets | reader.offsets, max(now_ms(), before.stamp_ms + 1)
            position = _Position(2, offsets, stamp_ms, reader.lag * reader.message_bytes)
            if not tracker.try_claim(msgspec.json.encode(position)):
                return
            if before.stamp_ms and next_multiple(before.stamp_ms, self.period_ms) <= stamp_ms:
                yield self._reported(before, stamp_ms, reader.share)
            yield from (beam.window.TimestampedValue(batch, from_ms(stamp_ms)) for batch in batches)
            watermark.set_watermark(from_ms(stamp_ms))
            if not batches or time.monotonic() > deadline:
                break
        if self.idle_s is not None and reader.quiet_for(self.idle_s):
            yield self._reported(position, NEVER_MS, reader.share)
            watermark.set_watermark(MAX_TIMESTAMP)
        else:
            tracker.defer_remainder()

    def _reported(self, position: _Position, until_ms: int, share: int) -> Any:
        cut_ms = next_multiple(position.stamp_ms, self.period_ms)
        report = ReaderPosition(cut_ms, until_ms, share, position.offsets)
        stamped = beam.window.TimestampedValue(report, from_ms(position.stamp_ms))
        return beam.pvalue.TaggedOutput("positions", stamped)
