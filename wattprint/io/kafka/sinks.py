"""Kafka's topics as a pipeline's sinks."""

import math
import time
from collections.abc import Iterator
from contextlib import closing

import apache_beam as beam

from wattprint.io.kafka import Kafka
from wattprint.io.kafka.reader import POLL_S, Offsets, TopicReader
from wattprint.io.kafka.writer import TopicWriter
from wattprint.io.storage import STORAGE
from wattprint.schemas import Events
from wattprint.schemas.alerts import Alert
from wattprint.schemas.records import FleetSeries
from wattprint.schemas.result_messages import decode_id, encode_alert, encode_results
from wattprint.schemas.updates import BatteryUpdates

_PATIENCE_S = 20 * 86_400
_REREAD_S = 30


@beam.ptransform_fn
def SendResults(results: beam.PCollection, kafka: Kafka, topic: str) -> beam.PCollection:
    """Send estimates or classified events to a topic, each at least once."""
    return results | beam.ParDo(_SendResultsFn(kafka, topic))


@beam.ptransform_fn
def SendAlerts(updates: beam.PCollection, kafka: Kafka, topic: str) -> beam.PCollection:
    """Send the alerts in ``BatteryUpdates`` to a topic, each once."""
    return updates | beam.ParDo(_SendAlertsFn(AlertSender(kafka, topic)))


class AlertSender:
    """Sends the alerts that a topic lacks, since a repeat could wake somebody twice.

    The same readings raise the same alerts again after a restart or a late message.
    """

    def __init__(self, kafka: Kafka, topic: str) -> None:
        self.kafka, self.topic = kafka, topic
        self.ids: set[str | None] = set()
        self.offsets: Offsets = {}
        self.read_at = -math.inf
        self.writer: TopicWriter | None = None

    def send(self, alert: Alert) -> None:
        name, message = encode_alert(alert)
        if name not in self.ids and time.monotonic() - self.read_at > _REREAD_S:
            self.ids.update(self._read_ids())
        if name not in self.ids:
            self.writer = self.writer or TopicWriter(self.kafka.settings(STORAGE), _PATIENCE_S)
            self.writer.send(self.topic, alert.meter, message)
            self.writer.flush()
            self.ids.add(name)

    def send_alone(self, alert: Alert) -> None:
        """Send an alert, and keep no connection open for another."""
        with closing(self):
            self.send(alert)

    def close(self) -> None:
        if self.writer:
            self.writer.close()
            self.writer = None

    def _read_ids(self) -> Iterator[str | None]:
        settings = self.kafka.settings(STORAGE)
        with closing(TopicReader(settings, [self.topic], self.offsets)) as reader:
            while not reader.quiet_for(0):
                for batch in reader.poll(POLL_S):
                    yield from (decode_id(message.value) for message in batch.messages)
            self.offsets, self.read_at = reader.offsets, time.monotonic()


class _SendAlertsFn(beam.DoFn):
    def __init__(self, sender: AlertSender) -> None:
        self.sender = sender

    def process(self, updates: BatteryUpdates) -> None:
        for alert in updates.alerts:
            self.sender.send(alert)

    def teardown(self) -> None:
        self.sender.close()


class _SendResultsFn(beam.DoFn):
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
