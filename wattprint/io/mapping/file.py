"""The mapping file, which says which topic and field hold a meter's power."""

import os
import re
import tomllib
import zoneinfo
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import resources
from typing import Any

import msgspec

from wattprint.data.units import as_unit
from wattprint.schemas import InputError
from wattprint.schemas.records import BATTERY, MAINS, SOLAR
from wattprint.schemas.site.tables import checked_table
from wattprint.schemas.storage import LOCAL, Storage

MAX_BYTES = 1 << 20
METER_LEVEL = "{meter}"
"""The level of a topic that holds the meter's name."""

_HEADINGS = MAINS, SOLAR, BATTERY, "plug"
_DEFAULT_METER = "home"


@dataclass(frozen=True)
class Term:
    """One number in a message. The terms of a meter's channel add up to its watts.

    Attributes:
        channel: What is measured: ``mains``, ``solar``, ``battery`` or an appliance.
        topic: The MQTT topic, which may have a ``METER_LEVEL``. It is empty for Kafka.
        field: The number's path in the JSON, with dots between the levels. If it is empty, the
            message is a bare number.
        scale: The watts that a value of 1 adds to the sum.
        time: The path of the time. If it is empty, a reading is dated by its arrival.
        timezone: The zone of times that are written without one.
        meter: The meter's name. If it is empty, the name is in ``meter_field``, the topic or
            Kafka's key.
        meter_field: The path of the meter's name.
        changes_only: Whether a message without the field says that the number has not changed.
    """

    channel: str
    topic: str = ""
    field: str = ""
    scale: float = 1.0
    time: str = ""
    timezone: str = ""
    meter: str = ""
    meter_field: str = ""
    changes_only: bool = False

    def __str__(self) -> str:
        return " in ".join(filter(None, [self.field, self.topic])) or "the message"

    @property
    def subscription(self) -> str:
        """The topic as an MQTT filter."""
        return self.topic.replace(METER_LEVEL, "+")


@dataclass(frozen=True)
class Mapping:
    """The terms that a mapping file lists, and the file's name for use in errors."""

    terms: tuple[Term, ...] = ()
    origin: str = "the mapping"


class _Table(msgspec.Struct):
    topic: str | list[str] = ""
    field: str | list[str] = ""
    unit: str = "W"
    invert: bool = False
    time: str = ""
    timezone: str = ""
    meter: str | int = ""
    meter_field: str = ""
    changes_only: bool = False
    appliance: str = ""
    preset: str = ""
    device: str = ""
    sensor: str | int = ""


def presets() -> dict[str, dict[str, Any]]:
    """Return the settings of each built-in preset."""
    return tomllib.loads(resources.files(__package__).joinpath("presets.toml").read_text())


def load_mapping(path: str | os.PathLike[str], storage: Storage = LOCAL) -> Mapping:
    """Read a mapping file.

    Raises:
        InputError: If the file cannot be read, or holds something that is not understood.
    """
    try:
        with storage.open(os.fspath(path)) as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise ValueError(f"a mapping may hold {MAX_BYTES:,} bytes")
        shared = checked_table(tomllib.loads(content.decode("utf-8-sig")), "the top level")
        return Mapping(_parse(shared), os.fspath(path))
    except OSError as error:
        raise InputError(f"{path}: cannot read the mapping ({error.strerror or error})") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None


def _parse(shared: dict[str, Any]) -> tuple[Term, ...]:
    """Return the terms of a file. Its keys above the first heading apply to every table."""
    headed = {heading: shared.pop(heading) for heading in _HEADINGS if heading in shared}
    headings = ", ".join(f"[{heading}]" for heading in _HEADINGS)
    if unknown := set(shared) - set(_Table.__struct_fields__):
        raise ValueError(f"{min(unknown)!r} is neither a setting nor one of {headings}")
    terms: dict[tuple[str, ...], Term] = {}
    for heading, tables in headed.items():
        for number, table in enumerate(tables if isinstance(tables, list) else [tables], 1):
            place = f"[[{heading}]] number {number}" if isinstance(tables, list) else f"[{heading}]"
            settings = shared | checked_table(table, place)
            try:
                for term in _terms(heading, _with_preset(settings)):
                    identity = term.channel, term.meter, term.topic, term.field
                    if terms.setdefault(identity, term) is not term:
                        raise ValueError(f"{term} is listed twice, and would be added twice")
            except ValueError as error:
                raise ValueError(f"{place}: {error}") from None
    if not terms:
        raise ValueError(f"it maps nothing; add one of {headings}")
    return tuple(terms.values())


def _with_preset(settings: dict[str, Any]) -> _Table:
    if unknown := set(settings) - set(_Table.__struct_fields__):
        raise ValueError(f"{min(unknown)!r} is none of {', '.join(_Table.__struct_fields__)}")
    if not (name := re.sub(r"[\s_]+", "-", str(settings.get("preset", "")).strip().casefold())):
        return msgspec.convert(settings, _Table, strict=False)
    if name not in (known := presets()):
        raise ValueError(f"the preset {name!r} is none of {', '.join(known)}")
    table = msgspec.convert(known[name] | settings, _Table, strict=False)
    if not table.device and "topic" not in settings:
        raise ValueError(f"the preset {name} needs a device, which is its name in its MQTT topics")
    return table


def _terms(heading: str, table: _Table) -> Iterator[Term]:
    """Yield a term for each of a table's topics and fields. A leading - subtracts it."""
    unit = as_unit(table.unit)
    if not unit or unit.is_energy:
        raise ValueError(f"the unit must be W or kW, not {table.unit!r}; map power, not energy")
    if table.timezone:
        try:
            zoneinfo.ZoneInfo(table.timezone)
        except zoneinfo.ZoneInfoNotFoundError, ValueError, OSError:
            raise ValueError(f"{table.timezone!r} is no time zone, as Europe/Berlin is") from None
    if table.appliance and heading != "plug":
        raise ValueError("only a [plug] has an appliance")
    is_charger = heading == "plug" and not table.appliance
    channel = BATTERY if is_charger else table.appliance.strip() or heading
    for topic_sign, topic in _signed(table.topic, table):
        _check_topic(topic)
        meter = str(table.meter)
        if topic and not meter and not table.meter_field and METER_LEVEL not in topic:
            meter = table.device or "plug" if is_charger else _DEFAULT_METER
        for sign, field in _signed(table.field, table):
            if not field and (table.time or table.meter_field or table.changes_only):
                raise ValueError("it needs a field, since its messages are not bare numbers")
            yield Term(
                channel,
                topic,
                field,
                scale=unit.scale * sign * topic_sign * (-1 if table.invert else 1),
                time=table.time,
                timezone=table.timezone,
                meter="" if meter == METER_LEVEL else meter,
                meter_field=table.meter_field,
                changes_only=table.changes_only,
            )


def _signed(texts: str | list[str], table: _Table) -> Iterator[tuple[int, str]]:
    for text in map(str.strip, [texts] if isinstance(texts, str) else texts or [""]):
        name = text.removeprefix("-").strip().replace("{sensor}", str(table.sensor))
        yield -1 if text.startswith("-") else 1, name.replace("{device}", table.device)


def _check_topic(topic: str) -> None:
    if re.search(r"[+#\0]", topic):
        # Two devices under one wildcard would be taken for a single meter that jumps about.
        raise ValueError(f"the topic {topic} has a wildcard; name one device, or use {METER_LEVEL}")
    if not topic.count(METER_LEVEL) == topic.split("/").count(METER_LEVEL) <= 1:
        raise ValueError(f"in the topic {topic}, {METER_LEVEL} must be one whole level")
