"""Kafka's topics as a pipeline's source and sink."""

import time
from collections import deque
from dataclasses import dataclass, replace
from typing import Any

import apache_beam as beam
import msgspec
from apache_beam.io import unbounded_source
from apache_beam.utils.timestamp import MAX_TIMESTAMP, Timestamp

from wattprint.data.topics import Kafka
from wattprint.data.topics.reader import Batch, Offsets, TopicReader
from wattprint.data.topics.writer import TopicWriter
from wattprint.schemas import Events
from wattprint.schemas.messages import encode_results
from wattprint.schemas.records import FleetSeries
from wattprint.transforms.base import Transform, count
from wattprint.transforms.files import STORAGE

POLL_S = 0.05
# A reader that does not yield keeps Flink from taking checkpoints.
_READ_S = 0.5
_PATIENCE_S = 20 * 86_400


@dataclass(eq=False)
class ReadKafka(Transform):
    """Gives ``Batch``es from the earliest offset on. The runner's checkpoints hold the offsets.

    With ``until_idle_s``, it ends once the topics have been quiet that long.
    """

    kafka: Kafka
    topics: list[str]
    readers: int = 1
    until_idle_s: float | None = None

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection:
        source = _Source(self.kafka, tuple(self.topics), self.until_idle_s, self.readers)
        return begin | unbounded_source.ReadFromUnboundedSource(
            source, poll_interval=POLL_S, max_read_time_seconds=_READ_S
        )


@dataclass(eq=False)
class WriteKafka(Transform):
    """Sends estimates or classified events to a topic, each at least once."""

    kafka: Kafka
    topic: str

    def expand(self, results: beam.PCollection) -> beam.PCollection:
        return results | beam.ParDo(_WriteFn(self.kafka, self.topic))


def poll(reader: TopicReader, timeout_s: float) -> list[Batch]:
    """Poll, and keep the metrics."""
    batches = reader.poll(timeout_s)
    count("messages", sum(len(batch.messages) for batch in batches))
    beam.metrics.Metrics.gauge("wattprint", f"lag_messages_{reader.share}").set(reader.lag)
    return batches


class _Mark(unbounded_source.CheckpointMark):
    def __init__(self, offsets: Offsets) -> None:
        self.offsets = offsets


class _MarkCoder(beam.coders.Coder):
    def encode(self, mark: _Mark) -> bytes:
        return msgspec.json.encode({"format_version": 1, "offsets": mark.offsets})

    def decode(self, encoded: bytes) -> _Mark:
        offsets = msgspec.json.decode(encoded)["offsets"]
        return _Mark(msgspec.convert(offsets, Offsets, str_keys=True))


@dataclass(frozen=True)
class _Source(unbounded_source.UnboundedSource):
    kafka: Kafka
    topics: tuple[str, ...]
    until_idle_s: float | None
    shares: int
    share: int | None = None

    def split(self, desired_num_splits: int, options: Any = None) -> list["_Source"]:
        shares = range(self.shares) if self.share is None else [self.share]
        return [replace(self, share=share) for share in shares]

    def create_reader(self, options: Any, checkpoint_mark: _Mark | None) -> "_Reader":
        return _Reader(self, checkpoint_mark.offsets if checkpoint_mark else {})

    def get_checkpoint_mark_coder(self) -> beam.coders.Coder:
        return _MarkCoder()


class _Reader(unbounded_source.UnboundedReader):
    """Its watermark is the wall clock. Lateness is judged later, by each meter's own time."""

    def __init__(self, source: _Source, offsets: Offsets) -> None:
        share = (0, 1) if source.share is None else (source.share, source.shares)
        self.reader = TopicReader(source.kafka.settings(STORAGE), source.topics, offsets, *share)
        self.until_idle_s = source.until_idle_s
        self.batches: deque[Batch] = deque()
        self.offsets, self.watermark = self.reader.offsets, Timestamp.now()

    def start(self) -> bool:
        return self.advance()

    def advance(self) -> bool:
        self.batches = self.batches or deque(poll(self.reader, POLL_S))
        self.watermark = max(self.watermark, Timestamp.of(time.time()))
        if self.batches:
            self.current = self.batches.popleft()
            self.offsets[self.current.topic] = self.reader.offsets[self.current.topic]
            return True
        if self.until_idle_s is not None and self.reader.quiet_for(self.until_idle_s):
            self.watermark = MAX_TIMESTAMP
        return False

    def get_current(self) -> Batch:
        return self.current

    def get_current_timestamp(self) -> Timestamp:
        return self.watermark

    def get_watermark(self) -> Timestamp:
        return self.watermark

    def get_checkpoint_mark(self) -> _Mark:
        return _Mark(dict(self.offsets))

    def close(self) -> None:
        self.reader.close()


class _WriteFn(beam.DoFn):
    def __init__(self, kafka: Kafka, topic: str) -> None:
        self.kafka, self.topic = kafka, topic

    def setup(self) -> None:
        self.writer: TopicWriter | None = None

    def process(self, results: FleetSeries | Events) -> None:
        self.writer = self.writer or TopicWriter(self.kafka.settings(STORAGE), _PATIENCE_S)
        for meter, value in encode_results(results):
            self.writer.send(self.topic, meter, value)

    def finish_bundle(self) -> None:
        if self.writer:
            self.writer.flush()

    def teardown(self) -> None:
        if self.writer:
            self.writer.close()
