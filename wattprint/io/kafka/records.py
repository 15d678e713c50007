"""Parsing a batch of Kafka's records.

kafka-python takes longer for that than a stream takes for everything else. It also stops at a
header whose name is not UTF-8, which brokers accept. Here, headers are passed over.
"""

from itertools import repeat
from typing import Any

import numpy as np
from kafka.errors import CorruptRecordError

from wattprint.schemas.messages import Message
from wattprint.signal.compiled import inlined, kernel

_SMALLEST_RECORD_BYTES = 7


def parse_batch(partition: int, batch: Any, content: bytes) -> list[Message]:
    """Return the messages of a batch in format 2, given the decompressed bytes of its records."""
    is_whole, fields = _locate(
        np.frombuffer(content, np.uint8), batch.base_offset, batch.first_timestamp
    )
    if not is_whole:
        raise CorruptRecordError(f"partition {partition}, offset {batch.base_offset}: bad records")
    offsets, times, key_starts, key_stops, value_starts, value_stops = fields.tolist()
    if batch.timestamp_type == batch.LOG_APPEND_TIME:
        times = repeat(batch.max_timestamp)
    keys = [content[start:stop] for start, stop in zip(key_starts, key_stops, strict=True)]
    values = [content[start:stop] for start, stop in zip(value_starts, value_stops, strict=True)]
    return list(map(Message, repeat(partition), offsets, times, keys, values))


@kernel
def _locate(content: np.ndarray, base_offset: int, base_ms: int) -> tuple[bool, np.ndarray]:
    """Return whether the records are sound, and a (6, n) array: each one's offset and timestamp,
    and where its key and its value start and stop. A null key or value counts as empty."""
    fields = np.empty((len(content) // _SMALLEST_RECORD_BYTES + 1, 6), np.int64)
    count = place = 0
    while place < len(content):
        length, place = _varint(content, place)
        stop = place + length
        time_ms, place = _varint(content, place + 1)
        offset, place = _varint(content, place)
        fields[count, 0], fields[count, 1] = base_offset + offset, base_ms + time_ms
        for column in (2, 4):
            size, place = _varint(content, place)
            fields[count, column] = place
            place += min(max(size, 0), len(content))
            fields[count, column + 1] = place
        if not place < stop <= len(content):
            return False, fields[:0].T
        count, place = count + 1, stop
    return True, fields[:count].T


@inlined
def _varint(content: np.ndarray, place: int) -> tuple[Any, int]:
    """Return the zigzag number at a place, and the place after it."""
    value = np.int64(0)
    for shift in range(0, 64, 7):
        byte = np.int64(content[place]) if place < len(content) else np.int64(0)
        value |= (byte & 0x7F) << shift
        place += 1
        if byte < 0x80:
            break
    return ((value >> 1) & 0x7FFF_FFFF_FFFF_FFFF) ^ -(value & 1), place
