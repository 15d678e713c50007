"""Turning users' own messages into readings, and those into wattprint's messages."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import msgspec

from wattprint.io.mapping.file import Term
from wattprint.io.mapping.values import MISSING, as_name, as_number, as_time_s, find
from wattprint.schemas import InputError
from wattprint.schemas.messages import (
    MAX_READINGS_BYTES,
    decode_meter,
    decode_readings,
    encode_channel,
    oversized,
)
from wattprint.schemas.records import MAINS

_HELD_S = 900
"""How long a term's last value counts towards a sum whose other terms go on. Zero counts for ever,
since a device that reports on change may say nothing while nothing runs."""


class Reading(NamedTuple):
    """One reading of power, as a decoding function gives it.

    Attributes:
        meter: The meter's name.
        time: Unix seconds, or a ``datetime`` with a zone. None stands for the message's arrival.
        watts: The power, with the sign that the channel has in wattprint's own messages.
        channel: ``mains``, ``solar``, ``battery``, or the name of a measured appliance.
    """

    meter: str
    time: float | datetime | None
    watts: float
    channel: str = MAINS


Decoder = Callable[[bytes | None, bytes], Iterable[Reading]]
"""A function that takes a message's key and value, and returns or yields its readings."""


def translate(
    decode: Callable[[], Iterable[Reading]], arrival_s: float
) -> tuple[list[tuple[bytes, bytes]], str]:
    """Call a decoder for one message, and never raise.

    Returns the key and value of wattprint's own message for each reading, and why the message was
    not used, or not all of it. The reason is empty if nothing was wrong.
    """
    messages = []
    try:
        found = decode()
        for meter, time, watts, channel in [found] if isinstance(found, Reading) else found or ():
            if isinstance(time, datetime) and not time.tzinfo:
                raise InputError("the reading's time has no zone")
            time_s = time.timestamp() if isinstance(time, datetime) else time
            time_s = round(arrival_s if time_s is None else float(time_s), 6)
            value = encode_channel(time_s, as_number(float(watts), channel), channel)
            # Checking here keeps the user's own message in the reject, and not its translation.
            decode_meter(key := str(meter).encode())
            decode_readings(value)
            messages.append((key, value))
    except InputError as error:
        return messages, str(error)
    except Exception as error:  # A user's function may raise anything at a bad message.
        return messages, f"the decoder raised {type(error).__name__}: {error}"
    return messages, ""


class MappingDecoder:
    """Applies a mapping's terms to messages.

    Args:
        terms: All terms of the mapping.
        remembers: Whether each term's last value is kept, so that a sum may span several messages.
            That takes a reader which sees all of a meter's messages in order.
    """

    def __init__(self, terms: Sequence[Term], remembers: bool) -> None:
        self.remembers = remembers
        self.sums: dict[tuple[str, str], list[Term]] = defaultdict(list)
        for term in terms:
            self.sums[term.channel, term.meter].append(term)
        self.seen: set[Term] = set()
        """The terms that some message has had."""
        self.latest: dict[tuple[Term, str], tuple[float, float]] = {}
        """By term and meter, the last watts and when they arrived."""
        self._noted: set[Term] = set()

    def decode(
        self, terms: Sequence[Term], key: bytes | None, value: bytes, arrival_s: float
    ) -> Iterator[Reading]:
        """Yield the readings of a message to which ``terms`` apply, or raise ``InputError``.

        ``key`` is the meter's name according to Kafka's key or MQTT's topic.
        """
        if len(value) > MAX_READINGS_BYTES:
            raise oversized(value, MAX_READINGS_BYTES)
        parsed = _parse(value)
        is_batch = isinstance(parsed, list) and all(isinstance(item, dict) for item in parsed)
        for body in parsed if is_batch else [parsed]:
            if not self.remembers:
                self.latest.clear()
            yield from self._decode_one(terms, key, body, arrival_s)

    def _decode_one(
        self, terms: Sequence[Term], key: bytes | None, body: Any, arrival_s: float
    ) -> Iterator[Reading]:
        """One bad field costs only its own channel's reading. The error is raised at the end."""
        updated: dict[tuple[str, str], Term] = {}
        problems, missing = list[InputError](), list[Term]()
        for term in terms:
            if (found := find(body, term.field)) is MISSING and not term.changes_only:
                missing.append(term)
                continue
            meter = term.meter or _meter_in(term, body, key)
            watts, _ = self.latest.pop((term, meter), (None, 0))
            try:
                watts = watts if found is MISSING else _watts(term, found)
            except InputError as error:
                problems.append(error)
                continue
            if watts is not None:
                self.seen.add(term)
                self.latest[term, meter] = watts, arrival_s
                updated[term.channel, meter] = term
        for (channel, meter), term in updated.items():
            time_s = None
            if term.time:
                time_s = as_time_s(find(body, term.time), term.time, term.timezone, arrival_s)
            try:
                if (total := self._sum(term, meter, arrival_s)) is not None:
                    yield Reading(meter, time_s, total, channel)
            except InputError as error:
                problems.append(error)
        if problems:
            raise problems[0]
        if len(missing) == len(terms):
            raise InputError(f"it has no field {missing[0].field}")
        for term in set(missing) - self.seen - self._noted:
            self._noted.add(term)
            logging.getLogger(__name__).warning("no message has had %s so far", term)

    def _sum(self, updated: Term, meter: str, now_s: float) -> float | None:
        """Return a channel's watts, or None while some of its terms have yet to come."""
        total = 0.0
        for term in self.sums[updated.channel, updated.meter]:
            if (term, meter) not in self.latest:
                if self.remembers:
                    return None
                raise InputError(f"it has no value for {term}, which is part of {term.channel}")
            watts, arrival_s = self.latest[term, meter]
            if watts and now_s - arrival_s > _HELD_S:
                raise InputError(f"{term}, which is part of {term.channel}, has stopped coming")
            total += watts
        return total


def _parse(value: bytes) -> Any:
    """Return a message's JSON, or its text if it is short and not JSON, such as ``+5``."""
    try:
        return msgspec.json.decode(value.removeprefix(b"\xef\xbb\xbf"))
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        if len(value) < 40 and not value.lstrip().startswith((b"{", b"[")):
            return value.decode(errors="replace")
        raise InputError(f"malformed: {error}") from None


def _meter_in(term: Term, body: Any, key: bytes | None) -> str:
    if term.meter_field:
        return as_name(find(body, term.meter_field), term.meter_field)
    return decode_meter(key)


def _watts(term: Term, found: Any) -> float:
    """A list is added up, since that is how some meters give their phases."""
    values = found if isinstance(found, list) and found else [found]
    return term.scale * sum(as_number(value, term.field or "the message") for value in values)
