"""Kafka's topics as a pipeline's sinks."""

from collections.abc import Iterable
from contextlib import closing

import apache_beam as beam

from wattprint.io.kafka import Kafka
from wattprint.io.kafka.reader import Offsets, TopicReader
from wattprint.io.kafka.writer import TopicWriter
from wattprint.io.storage import STORAGE
from wattprint.schemas import Events
from wattprint.schemas.alerts import Alert
from wattprint.schemas.records import FleetSeries
from wattprint.schemas.result_messages import decode_id, encode_alert, encode_results
from wattprint.schemas.updates import BatteryUpdates

_PATIENCE_S = 20 * 86_400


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

    The same readings raise the same alerts again after a restart or a late message. On a cluster,
    another worker may have sent one a moment ago, so the topic is read to its end each time.
    """

    def __init__(self, kafka: Kafka, topic: str) -> None:
        self.kafka, self.topic = kafka, topic
        self.ids: set[str | None] = set()
        self.offsets: Offsets = {}
        self.clients: tuple[TopicReader, TopicWriter] | None = None

    def send(self, alerts: Iterable[Alert]) -> None:
        encoded = [(alert.meter, *encode_alert(alert)) for alert in alerts]
        if all(name in self.ids for _, name, _ in encoded):
            return
        if not self.clients:
            settings = self.kafka.settings(STORAGE)
            writer = TopicWriter(settings, _PATIENCE_S)
            self.clients = TopicReader(settings, [self.topic], self.offsets), writer
        reader, writer = self.clients
        self.ids.update(decode_id(message.value) for message in reader.read_to_end())
        self.offsets = reader.offsets
        new = {name: (meter, value) for meter, name, value in encoded if name not in self.ids}
        for meter, value in new.values():
            writer.send(self.topic, meter, value)
        writer.flush()
        self.ids.update(new)

    def send_alone(self, alert: Alert) -> None:
        """Send an alert, and keep no connection open for another."""
        with closing(self):
            self.send([alert])

    def close(self) -> None:
        for client in self.clients or ():
            client.close()
        self.clients = None


class _SendAlertsFn(beam.DoFn):
    def __init__(self, sender: AlertSender) -> None:
        self.sender = sender

    def process(self, updates: BatteryUpdates) -> None:
        self.sender.send(updates.alerts)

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
