"""An MQTT broker as the source and the sinks of a stream on this machine."""

import contextlib
import threading
import uuid
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import ClassVar

import apache_beam as beam
import msgspec

from wattprint.io import mapping
from wattprint.io.commit import STREAM, STREAM_PARTS
from wattprint.io.kafka.reader import Offsets
from wattprint.io.metrics import count
from wattprint.io.mqtt import Mqtt
from wattprint.io.mqtt.connection import Connection
from wattprint.io.mqtt.energy import energy_changes
from wattprint.io.mqtt.home_assistant import HomeAssistant
from wattprint.io.mqtt.homes import Homes
from wattprint.io.mqtt.inbox import Inbox, InboxReader
from wattprint.io.mqtt.sinks import ResultSender
from wattprint.io.mqtt.source import MqttSource
from wattprint.io.rows import Receipt
from wattprint.io.storage import STORAGE
from wattprint.models import Model
from wattprint.pipelines.live.transport import INPUT_TOPICS, Note, Transport, call_with
from wattprint.schemas import InputError
from wattprint.schemas.alerts import Alert
from wattprint.schemas.messages import MessageBatch
from wattprint.schemas.records import OTHER, Kind
from wattprint.schemas.updates import BatteryUpdates

_FOLDER = f"{STREAM}/mqtt"
_HOMES = f"{_FOLDER}/homes.json"


class MqttTransport(Transport[InboxReader]):
    """MQTT, with a mapping or a decoding function if the messages of power are the user's own."""

    default_kinds: ClassVar[Collection[Kind]] = ["power"]

    def __init__(self, mqtt: Mqtt, decoder: mapping.Mapping | mapping.Decoder | None) -> None:
        self.mqtt, self.decoder, self.login = mqtt, decoder, mqtt.login()
        if isinstance(decoder, mapping.Mapping):
            for term in (term for term in decoder.terms if not term.topic):
                raise InputError(f"{decoder.origin}: {term.channel} needs a topic or a preset")

    def topic(self, role: str) -> str:
        return self.mqtt.topic(role)

    @contextlib.contextmanager
    def opened(
        self, models: Mapping[Kind, Model], out: str, on_note: Note
    ) -> Iterator[dict[str, str]]:
        self.out, self.has_polled, arrived = out, False, threading.Event()
        self.homes = _saved_homes(out, [*getattr(models.get("power"), "appliances_", ()), OTHER])
        self.inboxes = {
            self.topic(INPUT_TOPICS[kind]): Inbox(Path(out, _FOLDER, kind), arrived)
            for kind in sorted(models)
        }
        self.source = MqttSource(self.inboxes, self.topic("power"), self.decoder)
        self.fresh, self.persistent = self._connection(False), self._connection(True)
        self.sender = ResultSender(self.mqtt, self.fresh, Path(out, _FOLDER, "alerts.sent"))
        self.home_assistant = HomeAssistant(self.mqtt, self.homes, self._retain)
        with contextlib.ExitStack() as stack:
            for inbox in self.inboxes.values():
                stack.callback(inbox.close)
            stack.callback(self.sender.note_confirmed)
            for connection in self.fresh, self.persistent:
                connection.open()
                stack.callback(connection.close)
            stack.callback(self.fresh.publish, self.topic("status"), "offline", retain=True)
            topics = dict.fromkeys(self.source.topics(True) + self.source.topics(False))
            on_note(f"listening at {self.login!r} to {', '.join(topics)}")
            yield {topic: inbox.id for topic, inbox in self.inboxes.items()}
            self._show()

    def observe(self, readings: beam.PCollection) -> None:
        call_with(readings, self.homes.note_readings)

    def send(self, role: str, results: beam.PCollection) -> None:
        if role == "alerts":
            call_with(results, self._send_updates)
            return
        call_with(results, partial(self.sender.send, role))
        if role == "estimates":
            call_with(results, self.homes.note_estimates)

    @property
    def announce(self) -> Callable[[Alert], None]:
        return self.sender.send_alert

    def open_reader(self, offsets: Offsets) -> InboxReader:
        connections = self.fresh, self.persistent
        return InboxReader(self.inboxes, offsets, lambda: all(c.is_connected for c in connections))

    def poll(self, reader: InboxReader) -> list[MessageBatch]:
        for connection in self.fresh, self.persistent:
            if connection.failure:
                raise connection.failure
        # The first poll repeats what came after the last commit. Before that, the state is old.
        if self.has_polled:
            self._show()
        self.has_polled = True
        self.source.note_silence()
        self.sender.note_confirmed()
        batches = reader.poll()
        count("messages", sum(len(batch.messages) for batch in batches))
        return batches

    def before_commit(self, receipt: Receipt) -> dict[str, str]:
        self.fresh.settle()
        state = self.homes.with_energy(energy_changes(self.out, receipt))
        with STORAGE.create(path := f"{self.out}/{STREAM_PARTS}/{uuid.uuid4().hex}.part") as file:
            file.write(state)
        return {path: _HOMES}

    def after_commit(self, offsets: Offsets | None) -> None:
        self.homes.note_commit()
        for topic, position in (offsets or {}).items():
            self.inboxes[topic].discard_before(position)

    def _connection(self, is_timed: bool) -> Connection:
        # MQTT 3.1.1 promises only that a broker takes ids of up to 23 letters and digits.
        name = f"wattprint{next(iter(self.inboxes.values())).id}{'p' if is_timed else 'f'}"
        return Connection(
            self.login,
            name,
            is_persistent=is_timed,
            topics=self.source.topics(is_timed),
            on_message=partial(self.source.receive, is_timed),
            on_connect=partial(self._connected, is_timed),
            will=None if is_timed else self.topic("status"),
        )

    def _connected(self, is_timed: bool, has_session: bool) -> None:
        if not has_session:
            self.source.forget(is_timed)
        if not is_timed:
            self.fresh.publish(self.topic("status"), "online", retain=True)
            self.home_assistant.needs_all.set()

    def _send_updates(self, updates: BatteryUpdates) -> None:
        self.homes.note_updates(updates)
        for alert in updates.alerts:
            self.sender.send_alert(alert)

    def _show(self) -> None:
        if self.mqtt.discovery_prefix and self.fresh.is_connected:
            self.home_assistant.refresh()

    def _retain(self, topic: str, payload: str) -> None:
        self.fresh.wait_for_room()
        self.fresh.publish(topic, payload, retain=True)


def _saved_homes(out: str, appliances: list[str]) -> Homes:
    try:
        return Homes(appliances, STORAGE.read(f"{out}/{_HOMES}"))
    except msgspec.DecodeError as error:
        raise InputError(
            f"{out}/{_HOMES} is damaged, or of a later wattprint ({error}); "
            "without it, the totals of energy start again from 0"
        ) from None
