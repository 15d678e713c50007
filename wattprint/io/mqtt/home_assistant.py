"""Home Assistant's entities for each meter, which it finds by MQTT discovery.

Each entity has a topic of its own with a plain value. So there are no templates, into which a name
of the user's could inject anything. All messages are retained, for a Home Assistant that starts
later.
"""

import hashlib
import re
import threading
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple

import msgspec

import wattprint
from wattprint.io.mqtt.homes import Battery, Home, Homes
from wattprint.io.mqtt.settings import Mqtt
from wattprint.schemas.records import BATTERY, SOLAR
from wattprint.signal.rhythm import ON_W

_UNKNOWN = "None"
"""The payload that Home Assistant shows as unknown."""
_ALL_EVERY_S = 30
"""Even a meter that has sent nothing is looked at this often, since it may have fallen silent."""

_POWER = {"device_class": "power", "state_class": "measurement", "unit_of_measurement": "W"}
_ENERGY = {
    "device_class": "energy",
    "state_class": "total_increasing",
    "unit_of_measurement": "kWh",
    "suggested_display_precision": 2,
}


class _Entity(NamedTuple):
    """An entity with its present state.

    ``levels`` are the last levels of its state topic, and ``settings`` its part of the discovery
    message. With ``is_live``, it is unavailable while its meter is silent.
    """

    platform: str
    levels: tuple[str, ...]
    name: str
    settings: dict[str, Any]
    state: str
    is_live: bool = False
    attributes: object = None


class HomeAssistant:
    """Keeps the broker's retained messages equal to the state of ``homes``."""

    def __init__(self, mqtt: Mqtt, homes: Homes, retain: Callable[[str, str], None]) -> None:
        self.mqtt, self.homes, self.retain = mqtt, homes, retain
        self.needs_all = threading.Event()
        """Set this after a reconnection, since a broker may lose its retained messages."""
        self._retained: dict[str, str] = {}
        self._announced: set[tuple[str, ...]] = set()
        self._all_s = time.monotonic()

    def refresh(self) -> None:
        """Publish whatever has changed."""
        if self.needs_all.is_set():
            self.needs_all.clear()
            self._retained, self._announced, self._all_s = {}, set(), -_ALL_EVERY_S
        now_s, homes = time.time(), self.homes
        with homes.lock:
            if time.monotonic() - self._all_s >= _ALL_EVERY_S:
                self._all_s, homes.changed = time.monotonic(), set(homes.meters)
            messages = [
                message
                for meter in homes.changed
                for message in self._messages(meter, homes.meters[meter], now_s)
            ]
            homes.changed = set()
        for topic, payload in messages:
            if self._retained.get(topic) != payload:
                self._retained[topic] = payload
                self.retain(topic, payload)

    def _messages(self, meter: str, home: Home, now_s: float) -> Iterator[tuple[str, str]]:
        available = self.mqtt.topic("state", meter, "available")
        yield available, "online" if home.is_available(now_s) else "offline"
        for entity in _entities(home, now_s):
            topic = self.mqtt.topic("state", meter, *entity.levels)
            if entity.attributes is not None:
                yield f"{topic}_details", msgspec.json.encode(entity.attributes).decode()
            yield topic, entity.state
            if (meter, *entity.levels) not in self._announced:
                self._announced.add((meter, *entity.levels))
                yield self._discovery(meter, entity, topic, available)

    def _discovery(
        self, meter: str, entity: _Entity, topic: str, available: str
    ) -> tuple[str, str]:
        device = _identifier(self.mqtt.topic(meter))
        availability = [self.mqtt.topic("status"), *[available] * entity.is_live]
        config = entity.settings | {
            "name": entity.name,
            "unique_id": _identifier(topic),
            "state_topic": topic,
            "availability": [{"topic": source} for source in availability],
            "availability_mode": "all",
            "device": {"identifiers": [device], "name": f"wattprint {meter}", "model": "wattprint"},
            "origin": {"name": "wattprint", "sw_version": wattprint.__version__},
        }
        if entity.attributes is not None:
            config["json_attributes_topic"] = f"{topic}_details"
        place = f"{self.mqtt.discovery_prefix}/{entity.platform}/{config['unique_id']}/config"
        return place, msgspec.json.encode(config).decode()


def _identifier(topic: str) -> str:
    """Return a name of only the letters that discovery allows. A digest keeps two apart."""
    letters = re.sub(r"[^a-zA-Z0-9]+", "_", topic)[:80]
    return f"{letters}_{hashlib.sha256(topic.encode()).hexdigest()[:8]}"


def _entities(home: Home, now_s: float) -> Iterator[_Entity]:
    for name in home.energy | home.watts:
        yield from _appliance_entities(name, home)
    if home.watts:
        until = datetime.fromtimestamp(home.until_s, UTC).isoformat() if home.until_s else _UNKNOWN
        settings = {"device_class": "timestamp", "entity_category": "diagnostic"}
        yield _Entity("sensor", ("estimated_until",), "Estimated until", settings, until)
    if home.battery:
        yield from _battery_entities(home.battery, now_s)


def _appliance_entities(name: str, home: Home) -> Iterator[_Entity]:
    """Solar is a negative row, but Home Assistant counts what panels generate as positive."""
    title, watts = name.replace("_", " ").capitalize(), home.watts.get(name)
    power = is_on = _UNKNOWN
    if watts is not None:
        power, is_on = str(round(-watts if name == SOLAR else watts)), _on_off(abs(watts) > ON_W)
    yield _Entity("sensor", (name, "power"), f"{title} power", _POWER, power, is_live=True)
    settings = {"device_class": "running"}
    yield _Entity("binary_sensor", (name, "on"), f"{title} on", settings, is_on, is_live=True)

    energy, directions = home.energy.get(name), {"energy": "given" if name == SOLAR else "used"}
    if name == BATTERY:
        directions["energy_out"] = "given"
    for level, direction in directions.items():
        kwh = f"{getattr(energy, direction).shown if energy else 0:.4f}"
        yield _Entity("sensor", (name, level), f"{title} {level.replace('_', ' ')}", _ENERGY, kwh)


def _battery_entities(battery: Battery, now_s: float) -> Iterator[_Entity]:
    worst, reason = battery.worst, battery.why_unwatched(now_s)
    settings, state = {"device_class": "safety"}, _on_off(worst is not None)
    yield _Entity("binary_sensor", ("hazard",), "Hazard", settings, state, attributes=worst or {})
    settings, state, details = (
        {"icon": "mdi:shield-search"},
        _on_off(not reason),
        {"reason": reason},
    )
    yield _Entity("binary_sensor", ("watched",), "Battery watched", settings, state, False, details)


def _on_off(is_on: bool) -> str:
    return "ON" if is_on else "OFF"
