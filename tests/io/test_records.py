"""Parsing and partitioning, against kafka-python's own."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kafka.errors import CorruptRecordError
from kafka.partitioner import DefaultPartitioner
from kafka.record.memory_records import MemoryRecords, MemoryRecordsBuilder

from wattprint.io.kafka.records import parse_batch
from wattprint.io.kafka.writer import _RememberingPartitioner

BYTES = st.none() | st.binary(max_size=300)
HEADERS = st.lists(st.tuples(st.text(), BYTES), max_size=2)
HEADER_BYTES = 61


@given(st.lists(st.tuples(st.integers(0, 2**62), BYTES, BYTES, HEADERS), min_size=1))
def test_a_batch_is_parsed_as_kafka_python_does(records):
    builder = MemoryRecordsBuilder(2, 0, 1 << 20, offset=7)
    for record in records:
        builder.append(*record)
    builder.close()
    batch, content = MemoryRecords(builder.buffer()).next_batch(), builder.buffer()[HEADER_BYTES:]
    found = [(m.offset, m.timestamp, m.key, m.value) for m in parse_batch(3, batch, content)]
    assert found == [(r.offset, r.timestamp, r.key or b"", r.value or b"") for r in batch]
    with pytest.raises(CorruptRecordError):
        parse_batch(3, batch, content[:-1])


@given(st.binary(), st.integers(1, 50))
def test_a_key_goes_to_the_usual_partition(key, count):
    numbers = set(range(count))
    cluster = SimpleNamespace(topics=lambda: {"t"}, partitions_for_topic=lambda _: numbers)
    cluster.available_partitions_for_topic = cluster.partitions_for_topic
    arguments = "t", key, key, b"", b"", cluster
    expected = DefaultPartitioner().partition(*arguments)
    assert _RememberingPartitioner().partition(*arguments) == expected
