"""Reading topics from offsets of our own, with no consumer group."""

import contextlib
import math
import operator
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import kafka
import numpy as np
from kafka import TopicPartition, errors

from wattprint.io.kafka.records import parse_batch
from wattprint.runners.compat import parse_batches_with
from wattprint.schemas import Reject
from wattprint.schemas.messages import Message, MessageBatch, stamp_ns

Offsets = dict[str, dict[int, int]]
"""By topic and partition, the next offset to read."""

POLL_S = 0.05
_LOOK_S = 1.0
_STALLED_S = 3.0
_ASK_MS = 2000
_TIMESTAMP = operator.attrgetter("timestamp")


@dataclass
class _Partition:
    fetched: int | None
    """The offset after the last message that came, if any has."""
    held: list[Message] = field(default_factory=list)
    last_seen: float = field(default_factory=time.monotonic)
    behind: bool = True

    @property
    def offset(self) -> int | None:
        """The offset of the next message to pass on, if that is known."""
        return self.held[0].offset if self.held else self.fetched


@contextlib.contextmanager
def _unless_absent() -> Iterator[None]:
    """Pass over what fails only because a broker is away."""
    try:
        yield
    except errors.KafkaError as error:
        if not error.retriable:
            raise


class TopicReader:
    """Reads every ``shares``-th partition of the topics, and those that are added later.

    While it catches up, it keeps a topic's partitions level by their timestamps. Adding a
    partition moves meters to other ones, and their new messages must not overtake their old.
    """

    def __init__(
        self,
        settings: Mapping[str, Any],
        topics: Sequence[str],
        offsets: Offsets,
        share: int = 0,
        shares: int = 1,
    ) -> None:
        self.topics, self.start_offsets = topics, offsets
        self.share, self.shares = share, shares
        self.consumer = kafka.KafkaConsumer(
            **settings,
            enable_auto_commit=False,
            metrics_enabled=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            allow_auto_create_topics=False,
            metadata_max_age_ms=2000,
            fetch_max_wait_ms=50,
            fetch_max_bytes=16 << 20,
            # While it catches up, the work for each meter is then shared among more readings.
            max_partition_fetch_bytes=4 << 20,
            max_poll_records=1 << 30,
        )
        parse_batches_with(self.consumer, parse_batch)
        self.partitions: dict[TopicPartition, _Partition] = {}
        self.message_bytes = 100
        """The size of a recent message."""
        self.everywhere: list[TopicPartition] = []
        self.ends: dict[TopicPartition, int] = {}
        self.connected = True
        self.looked = self.asked = self.changed = -math.inf
        self.active = time.monotonic()

    def close(self) -> None:
        self.consumer.close()

    def seek(self, offsets: Offsets) -> None:
        """Go on from these offsets, and from the start of any partition that they leave out."""
        self.start_offsets = offsets
        for place, partition in self.partitions.items():
            wanted = offsets.get(place.topic, {}).get(place.partition)
            if wanted != partition.offset:
                self.partitions[place] = _Partition(wanted)
                self.consumer.resume(place)
                if wanted is None:
                    self.consumer.seek_to_beginning(place)
                else:
                    self.consumer.seek(place, wanted)

    @property
    def offsets(self) -> Offsets:
        offsets = {topic: dict(self.start_offsets.get(topic, {})) for topic in self.topics}
        for place, partition in self.partitions.items():
            if partition.offset is not None:
                offsets[place.topic][place.partition] = partition.offset
        return offsets

    @property
    def lag(self) -> int:
        """The number of messages that were waiting at the last fetch."""
        return sum(
            len(partition.held) + (self._unfetched(place) if partition.behind else 0)
            for place, partition in self.partitions.items()
        )

    def poll(self, timeout_s: float) -> list[MessageBatch]:
        """Return a batch for each topic that has new messages, waiting up to ``timeout_s``."""
        if time.monotonic() - self.looked >= _LOOK_S:
            self._look_for_partitions()
        batches = {topic: MessageBatch(topic, []) for topic in self.topics}
        polled, now = self.consumer.poll(round(timeout_s * 1000)), time.monotonic()
        for place, partition in self.partitions.items():
            if records := polled.get(place):
                batches[place.topic].lost += self._lost(place, partition.fetched, records[0])
                partition.held += records
                partition.fetched, self.active = records[-1].offset + 1, now
                self.message_bytes = len(records[-1].value or b"") + len(records[-1].key or b"")
            if partition.held or not partition.behind:
                partition.last_seen = now
            partition.behind = self.consumer.highwater(place) is None or self._unfetched(place) > 0
        for batch in batches.values():
            batch.messages = self._release(batch.topic, now)
        self.connected |= bool(polled)
        if now - max(self.active, self.asked) >= _STALLED_S:
            self._ask_ends()
        return [batch for batch in batches.values() if batch.messages or batch.lost]

    def read_to_end(self) -> Iterator[Message]:
        """Yield at least all that our partitions hold now. This waits for absent brokers."""
        self._ask_ends()
        while not self.connected:
            time.sleep(_LOOK_S)
            self._ask_ends()
        ends = dict(self.ends)
        while self._is_short_of(ends):
            for batch in self.poll(POLL_S):
                yield from batch.messages

    def quiet_for(self, seconds: float) -> bool:
        """Whether no partition, ours or not, has gained a message for that long, and all of ours
        are read. A broker that does not answer is not quiet."""
        now = time.monotonic()
        if now - self.active < min(seconds, _LOOK_S) or now - self.asked < _LOOK_S / 4:
            return False
        self._ask_ends()
        unread = not self.connected or self._is_short_of(self.ends)
        return not unread and now - max(self.active, self.changed) >= seconds

    def _is_short_of(self, ends: Mapping[TopicPartition, int]) -> bool:
        return any(
            partition.held or (self.consumer.position(place, 0) or 0) < ends.get(place, 0)
            for place, partition in self.partitions.items()
        )

    def _ask_ends(self) -> None:
        self._look_for_partitions()
        ends = {}
        with _unless_absent():
            ends = self.consumer.end_offsets(self.everywhere, _ASK_MS)
        self.asked, self.connected = time.monotonic(), bool(ends)
        # The first answer is no news, and nor are the messages that we have just read.
        others = [place for place in ends if place not in self.partitions]
        if not ends or any(self.ends.get(place, ends[place]) != ends[place] for place in others):
            self.changed = self.asked
        self.ends |= ends

    def _unfetched(self, place: TopicPartition) -> int:
        return max(
            (self.consumer.highwater(place) or 0) - (self.consumer.position(place, 0) or 0), 0
        )

    def _look_for_partitions(self) -> None:
        self.looked = time.monotonic()
        with _unless_absent():
            self.everywhere = [
                TopicPartition(topic, number)
                for topic in self.topics
                for number in sorted(self.consumer.partitions_for_topic(topic))
            ]
        assigned = [
            place for place in self.everywhere if place.partition % self.shares == self.share
        ]
        if new := [place for place in assigned if place not in self.partitions]:
            for place in new:
                self.partitions[place] = _Partition(
                    self.start_offsets.get(place.topic, {}).get(place.partition)
                )
            self.consumer.assign(list(self.partitions))
            for place, partition in self.partitions.items():
                if partition.fetched is not None:
                    self.consumer.seek(place, partition.fetched)

    def _lost(self, place: TopicPartition, expected: int | None, first: Message) -> list[Reject]:
        # A transaction's marker takes up an offset too.
        if expected is None or first.offset <= expected + 1:
            return []
        earliest = expected
        with _unless_absent():
            earliest = self.consumer.beginning_offsets([place], _ASK_MS)[place]
        where = f"partition {place.partition}, offsets {expected} to {first.offset - 1}"
        reason = "the broker deleted these messages before they were read"
        notice = Reject(place.topic, where, reason, time_ns=stamp_ns(first))
        return [notice] if earliest > expected else []

    def _release(self, topic: str, now: float) -> list[Message]:
        """Return the held messages up to the time that every partition has reached, in order."""
        partitions = {
            place: part for place, part in self.partitions.items() if place.topic == topic
        }
        reached = min(
            (
                part.held[-1].timestamp if part.held else -math.inf
                for part in partitions.values()
                if part.behind and now - part.last_seen < _STALLED_S
            ),
            default=math.inf,
        )
        messages: list[Message] = []
        stamps = []
        for place, part in partitions.items():
            if part.held:
                # Made to rise, so that the partition's own order stands.
                times = np.fromiter(map(_TIMESTAMP, reversed(part.held)), np.int64, len(part.held))
                rising = np.minimum.accumulate(times)[::-1]
                count = int(np.searchsorted(rising, reached, "right"))
                messages += part.held[:count]
                stamps.append(rising[:count])
                del part.held[:count]
                self.consumer.pause(place) if part.held else self.consumer.resume(place)
        if len(stamps) < 2:
            return messages
        return [messages[k] for k in np.argsort(np.concatenate(stamps), kind="stable").tolist()]
