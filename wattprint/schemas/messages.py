"""The messages that a stream reads, each keyed by its meter's name, and readings as JSON."""

import base64
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from wattprint.schemas.errors import InputError
from wattprint.schemas.inventory import RESERVED
from wattprint.schemas.records import BATTERY, LAST_S, MAINS, MAX_VALUE, SOLAR, Channel, Reject

VERSION = 1
MAX_KEY_BYTES = 1024
MAX_READINGS_BYTES = 512 << 10
MAX_FRAME_BYTES = 1 << 20

_Seconds = Annotated[float, msgspec.Meta(ge=0, lt=LAST_S)]
_Time = _Seconds | Annotated[datetime, msgspec.Meta(tz=True)]
_Name = Annotated[str, msgspec.Meta(min_length=1, max_length=100)]
_Watts = Annotated[float, msgspec.Meta(ge=-MAX_VALUE, le=MAX_VALUE)]


class Message(msgspec.Struct, array_like=True, gc=False):
    """The fields of a Kafka record that wattprint needs, under kafka-python's names."""

    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None


class MessageBatch(msgspec.Struct, array_like=True):
    """The messages that one poll of Kafka returned from one topic."""

    topic: str
    messages: list[Message] = []
    lost: list[Reject] = []
    """Notices of messages that the broker deleted before they could be read."""


FlatReadings = Sequence[float]
"""Readings as a flat sequence of three numbers each: Unix seconds, watts, and when the reading
arrived, in Unix microseconds."""


class ReadingBatch(msgspec.Struct, array_like=True):
    """Many meters' live readings, in order of arrival. Each item starts with its meter."""

    mains: list[tuple[str, FlatReadings]] = []
    others: list[tuple[str, Channel, FlatReadings]] = []


class _Readings(msgspec.Struct, gc=False, omit_defaults=True):
    version: Literal[1]
    time: _Time | list[_Time]
    mains: _Watts | list[_Watts | None] | None = None
    battery: _Watts | list[_Watts | None] | None = None
    solar: _Watts | list[_Watts | None] | None = None
    appliances: dict[_Name, _Watts | list[_Watts | None] | None] | None = None


_FIELDS = MAINS, BATTERY, SOLAR


_decode = msgspec.json.Decoder(_Readings).decode
_encode = msgspec.json.Encoder().encode


def stamp_ns(message: Message) -> int:
    """Return a message's timestamp in Unix nanoseconds, clipped to the years 1970 to 2100."""
    return min(max(message.timestamp, 0), LAST_S * 1000) * 1_000_000


@lru_cache(maxsize=1 << 17)
def decode_meter(key: bytes | None) -> str:
    """Return the meter's name in a message's key, or raise :class:`InputError`."""
    if not key:
        raise InputError("the message has no key; the key must be the meter's name")
    if len(key) > MAX_KEY_BYTES:
        raise InputError(f"the key is too large: the limit is {MAX_KEY_BYTES:,} bytes")
    try:
        return key.decode()
    except UnicodeDecodeError:
        raise InputError("the key, which is the meter's name, is not UTF-8") from None


def encode_readings(time_ns: np.ndarray, watts: np.ndarray, name: str = "mains") -> bytes:
    """Return the message for a run of readings of the channel ``name``."""
    # Times are cut to microseconds first, so that none rounds up into the next second as a float.
    rows = slice(None) if len(watts) > 1 else 0
    return encode_channel((time_ns // 1000 / 1e6)[rows].tolist(), watts[rows].tolist(), name)


def encode_channel(time_s: Any, watts: Any, name: str) -> bytes:
    """Return the message for one reading of a channel, or for equally long lists of them."""
    values = {name: watts}
    return _encode(_Readings(1, time_s, **(values if name in _FIELDS else {"appliances": values})))


def decode_readings(
    value: bytes,
    arrival_us: int = 0,
) -> tuple[FlatReadings, dict[Channel, FlatReadings], str]:
    """Return a message's readings of mains, those of other channels, and why any were left out.

    Raises :class:`InputError` if the message cannot be used at all.
    """
    if len(value) > MAX_READINGS_BYTES:
        raise oversized(value, MAX_READINGS_BYTES)
    try:
        message = _decode(value)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(_explain(value, str(error))) from None
    time, mains = message.time, message.mains
    is_mains_alone = message.battery is message.solar is message.appliances is None
    if type(time) is float and type(mains) is float and is_mains_alone:
        return (time, mains, arrival_us), {}, ""
    times = time if isinstance(time, list) else [time]
    seconds = [time.timestamp() if isinstance(time, datetime) else time for time in times]
    given = message.appliances or {}
    if taken := [name for name in given if name.casefold() in (MAINS, *RESERVED)]:
        raise InputError(f"malformed: an appliance cannot be named {taken[0]}")
    given |= {name: getattr(message, name) for name in _FIELDS}
    columns = {name: _column(w, len(times), name) for name, w in given.items() if w is not None}
    if not columns:
        raise InputError("malformed: it has neither mains nor battery, and no solar or appliances")
    if min(seconds) < 0 or max(seconds) >= LAST_S:
        raise InputError("malformed: time must lie between 1970 and 2100")
    readings: dict[Channel, FlatReadings] = {}
    for name, column in columns.items():
        known = ((t, w) for t, w in zip(seconds, column, strict=True) if w is not None)
        if flat := [part for reading in known for part in (*reading, arrival_us)]:
            readings[name] = flat
    problem = ""
    if empty := sum(set(values) == {None} for values in zip(*columns.values(), strict=True)):
        problem = f"{empty} of its {len(times)} readings had no value; any others were used"
    return readings.pop(MAINS, ()), readings, problem


def _column(watts: float | list[float | None], count: int, name: str) -> list[Any]:
    values = watts if isinstance(watts, list) else [watts]
    if len(values) != count or not count:
        raise InputError(f"malformed: {count} times for {len(values)} values of {name}")
    return values


def reject_message(topic: str, message: Message, reason: str, is_binary: bool = False) -> Reject:
    """Return the reject for a message. A binary one is kept in Base64."""
    place = f"partition {message.partition}, offset {message.offset}"
    if message.key:
        place += f", key {message.key[:200].decode(errors='backslashreplace')}"
    value = (message.value or b"")[:MAX_FRAME_BYTES]
    text = (base64.b64encode(value) if is_binary else value).decode(errors="backslashreplace")
    return Reject(topic, place, reason, text, stamp_ns(message))


def _explain(value: bytes, error: str) -> str:
    if "$.version" in error:
        return f"unknown version: it must be the whole number {VERSION}"
    if "$.time" in error:
        return f"malformed: time must be Unix seconds, or RFC 3339 with a zone ({error})"
    name = next((name for name in _FIELDS if f"$.{name}" in error), "")
    if name or b"NaN" in value or b"Infinity" in value:
        return f"{name or MAINS} is not a finite number between -1e9 and 1e9 ({error})"
    return f"malformed: {error}"


def oversized(value: bytes, limit: int) -> InputError:
    """Return the error for a message that has more than ``limit`` bytes."""
    return InputError(f"oversized: {len(value):,} bytes, where the limit is {limit:,}")
