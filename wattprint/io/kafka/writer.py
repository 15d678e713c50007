"""Writing to topics."""

import logging
import time
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import kafka
from kafka.errors import KafkaError
from kafka.partitioner import Partitioner, murmur2

from wattprint.schemas.messages import MAX_FRAME_BYTES

_UNSENT_BYTES = 16 << 20
_OVERHEAD_BYTES = 500
_ATTEMPT_S = 15

_murmur2 = lru_cache(maxsize=1 << 17)(murmur2)


class _RememberingPartitioner(Partitioner):
    """Chooses the partition that Kafka's own clients do, but hashes each key only once."""

    def partition(
        self,
        topic: str,
        key: bytes,
        key_bytes: bytes,
        value: bytes,
        value_bytes: bytes,
        cluster: Any,
    ) -> int:
        return (_murmur2(key_bytes) & 0x7FFFFFFF) % len(cluster.partitions_for_topic(topic))


class TopicWriter:
    """A producer that holds a bounded amount, and lets no failed message pass unnoticed."""

    def __init__(self, settings: Mapping[str, Any], patience_s: float) -> None:
        """It waits for absent brokers or topics for ``patience_s``, and says so."""
        self.patience_s = patience_s
        self.producer = self._patiently(
            kafka.KafkaProducer,
            **settings,
            metrics_enabled=False,
            linger_ms=20,
            batch_size=256 << 10,
            max_request_size=2 * MAX_FRAME_BYTES,
            delivery_timeout_ms=round(patience_s * 1000),
            max_block_ms=_ATTEMPT_S * 1000,
            allow_auto_create_topics=False,
            partitioner=_RememberingPartitioner(),
        )
        self.unsent: list[Any] = []
        self.unsent_bytes = 0

    def send(self, topic: str, meter: str, value: bytes) -> None:
        self.unsent.append(self._patiently(self.producer.send, topic, value, meter.encode()))
        self.unsent_bytes += len(value) + _OVERHEAD_BYTES
        if self.unsent_bytes >= _UNSENT_BYTES:
            self.flush()

    def flush(self) -> None:
        """Wait until the brokers hold all that was sent."""
        unsent, self.unsent, self.unsent_bytes = self.unsent, [], 0
        if unsent:
            self._patiently(self.producer.flush, _ATTEMPT_S)
        for future in unsent:
            if not future.succeeded():
                future.get()

    def close(self) -> None:
        self.producer.close(timeout=1)

    def _patiently(self, call: Callable[..., Any], *arguments: Any, **settings: Any) -> Any:
        deadline = time.monotonic() + self.patience_s
        while True:
            try:
                return call(*arguments, **settings)
            except KafkaError as error:
                if not error.retriable or time.monotonic() > deadline:
                    raise
                logging.getLogger(__name__).warning(
                    "Waiting to send to Kafka; are the brokers up, and the topics there? %s", error
                )
                time.sleep(1)
