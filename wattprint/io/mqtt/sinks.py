"""Publishing a stream's results, each to a topic of its meter."""

import threading
from pathlib import Path

import msgspec
from paho.mqtt.client import MQTTMessageInfo

from wattprint.io.mqtt.connection import Connection
from wattprint.io.mqtt.settings import Mqtt
from wattprint.schemas import Events
from wattprint.schemas.alerts import Alert
from wattprint.schemas.records import FleetSeries
from wattprint.schemas.result_messages import encode_alert, encode_results


class ResultSender:
    """Publishes estimates and events at least once, and each alert once.

    The same readings raise the same alerts again after a restart or a late message, and a broker
    cannot be asked what it has had. So the file ``sent`` lists the alerts that it has confirmed.
    """

    def __init__(self, mqtt: Mqtt, connection: Connection, sent: Path) -> None:
        self.mqtt, self.connection, self.sent = mqtt, connection, sent
        self._lines = set(sent.read_bytes().splitlines()) if sent.exists() else set()
        self._unconfirmed: dict[bytes, MQTTMessageInfo] = {}
        self._lock = threading.Lock()

    def send(self, role: str, results: FleetSeries | Events) -> None:
        for meter, message in encode_results(results):
            self.connection.wait_for_room()
            self.connection.publish(self.mqtt.topic(role, meter), message)

    def send_alert(self, alert: Alert) -> None:
        name, message = encode_alert(alert)
        with self._lock:
            if (line := msgspec.json.encode(name)) in self._lines:
                return
            self._lines.add(line)
            topic = self.mqtt.topic("alerts", alert.meter)
            self._unconfirmed[line] = self.connection.publish(topic, message)
        self.connection.settle()
        self.note_confirmed()

    def note_confirmed(self) -> None:
        """Add to the file the alerts that the broker has confirmed since the last call."""
        with self._lock:
            for line in [line for line, sent in self._unconfirmed.items() if sent.is_published()]:
                with self.sent.open("ab") as file:
                    file.write(line + b"\n")
                del self._unconfirmed[line]
