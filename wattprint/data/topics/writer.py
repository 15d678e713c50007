"""Writing to topics."""

from collections.abc import Mapping
from typing import Any

import kafka

from wattprint.schemas.messages import MAX_FRAME_BYTES

_UNSENT_BYTES = 16 << 20
_OVERHEAD_BYTES = 500


class TopicWriter:
    """A producer that holds a bounded amount, and lets no failed message pass unnoticed."""

    def __init__(self, settings: Mapping[str, Any], patience_s: float) -> None:
        """It waits for absent brokers for ``patience_s``."""
        patience_ms = round(patience_s * 1000)
        self.producer = kafka.KafkaProducer(
            **{**settings, "bootstrap_timeout_ms": patience_ms},
            metrics_enabled=False,
            linger_ms=20,
            batch_size=256 << 10,
            max_request_size=2 * MAX_FRAME_BYTES,
            delivery_timeout_ms=patience_ms,
            max_block_ms=patience_ms,
            allow_auto_create_topics=False,
        )
        self.unsent: list[Any] = []
        self.unsent_bytes = 0

    def send(self, topic: str, meter: str, value: bytes) -> None:
        self.unsent.append(self.producer.send(topic, value, meter.encode()))
        self.unsent_bytes += len(value) + _OVERHEAD_BYTES
        if self.unsent_bytes >= _UNSENT_BYTES:
            self.flush()

    def flush(self) -> None:
        """Wait until the brokers hold all that was sent."""
        unsent, self.unsent, self.unsent_bytes = self.unsent, [], 0
        if unsent:
            self.producer.flush()
        for future in unsent:
            if not future.succeeded():
                future.get()

    def close(self) -> None:
        self.producer.close(timeout=1)
