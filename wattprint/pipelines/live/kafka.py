"""Kafka's topics as the source and the sinks of a stream."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import apache_beam as beam

from wattprint.io import mapping
from wattprint.io.kafka import Kafka
from wattprint.io.kafka.checks import check_topics
from wattprint.io.kafka.group import MonitoredReader
from wattprint.io.kafka.reader import POLL_S, Offsets, TopicReader
from wattprint.io.kafka.sinks import AlertSender, SendAlerts, SendResults
from wattprint.io.kafka.source import poll
from wattprint.io.storage import STORAGE
from wattprint.models import Model
from wattprint.pipelines.live.transport import INPUT_TOPICS, OUTPUT_TOPICS, Note, Transport
from wattprint.schemas import InputError
from wattprint.schemas.alerts import Alert
from wattprint.schemas.messages import MessageBatch
from wattprint.schemas.records import Kind
from wattprint.transforms.mapping import TranslateMessages


@dataclass(frozen=True)
class KafkaTransport(Transport[TopicReader]):
    """Kafka, with a mapping or a decoding function if the messages of power are the user's own."""

    kafka: Kafka
    decoder: mapping.Mapping | mapping.Decoder | None = None

    def __post_init__(self) -> None:
        if isinstance(self.decoder, mapping.Mapping) and any(
            term.topic or term.changes_only for term in self.decoder.terms
        ):
            raise InputError(
                f"{self.decoder.origin}: preset, topic and changes_only are for MQTT; "
                "with Kafka, a mapping applies to each message in the topic of power"
            )

    def topic(self, role: str) -> str:
        return self.kafka.topic(role)

    @contextlib.contextmanager
    def opened(
        self, models: Mapping[Kind, Model], out: str, on_note: Note
    ) -> Iterator[dict[str, str]]:
        inputs = [self.topic(INPUT_TOPICS[kind]) for kind in models]
        roles = [role for kind in models for role in (INPUT_TOPICS[kind], *OUTPUT_TOPICS[kind])]
        created: list[str] = []
        topic_ids = self.kafka.ensure_topics(list(map(self.topic, roles)), STORAGE, created.append)
        if new_inputs := sorted(set(inputs) & set(created)):
            on_note(
                f"created {' and '.join(new_inputs)}, which did not exist; "
                "if meters are sending already, check --topic and --topic-prefix"
            )
        for text in check_topics(self.kafka, roles, STORAGE):
            on_note(text)
        with self.kafka.plain_errors():
            yield topic_ids

    def translate(self, batches: beam.PCollection) -> list[beam.PCollection]:
        return list(batches | TranslateMessages(self.decoder)) if self.decoder else [batches]

    def send(self, role: str, results: beam.PCollection) -> None:
        sink = SendAlerts if role == "alerts" else SendResults
        results | f"Send{role.title()}" >> sink(self.kafka, self.topic(role))

    @property
    def announce(self) -> Callable[[Alert], None]:
        return AlertSender(self.kafka, self.topic("alerts")).send_alone

    def open_reader(self, offsets: Offsets) -> TopicReader:
        settings = self.kafka.settings(STORAGE)
        return MonitoredReader(self.kafka.group, settings, list(offsets), offsets)

    def poll(self, reader: TopicReader) -> list[MessageBatch]:
        return poll(reader, POLL_S)
