"""From a broker's messages to wattprint's own, in the inboxes.

A broker keeps messages for a client that is away, and then delivers them all at once. That is right
for a message with a time of its own. One that is dated by its arrival would get a wrong time. So
there are two connections: a persistent one takes the first kind, and a fresh one the second.
"""

import logging
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from functools import partial
from urllib.parse import unquote_to_bytes

import msgspec
from paho.mqtt.client import topic_matches_sub

from wattprint.io import mapping
from wattprint.io.mapping.file import METER_LEVEL, Term
from wattprint.io.mapping.values import as_number
from wattprint.io.mqtt.inbox import Inbox
from wattprint.schemas import InputError, Reject
from wattprint.schemas.messages import (
    MAX_FRAME_BYTES,
    MAX_READINGS_BYTES,
    VERSION,
    decode_meter,
    decode_readings,
    oversized,
)
from wattprint.schemas.records import MAINS

_NOTE_AFTER_S = 120, 360, 3600
_QUOTED_BYTES = 1 << 16


class MqttSource:
    """Sorts the messages of both connections into the inboxes.

    Args:
        inboxes: The inbox of each of wattprint's own input topics. Below such a topic, there is a
            level for each meter.
        power_topic: Which of those is for power, if any is.
        decoder: A mapping for the user's own topics, or a function for the topic of power.
    """

    def __init__(
        self,
        inboxes: Mapping[str, Inbox],
        power_topic: str,
        decoder: mapping.Mapping | mapping.Decoder | None,
    ) -> None:
        self.inboxes, self.power_topic = inboxes, power_topic
        self.terms = decoder.terms if isinstance(decoder, mapping.Mapping) else ()
        self.function = decoder if callable(decoder) else None
        self.decoder = mapping.MappingDecoder(self.terms, remembers=True)
        self._has_heard = False
        self._notes_due_s = [time.monotonic() + wait_s for wait_s in _NOTE_AFTER_S]
        self._lock = threading.Lock()

    def topics(self, is_timed: bool) -> list[str]:
        """Return the filters for the messages that have a time, or for those that have none."""
        own = [f"{topic}/+" for topic in self.inboxes if is_timed or topic == self.power_topic]
        mapped = [term.subscription for term in self.terms if bool(term.time) == is_timed]
        return list(dict.fromkeys(own + mapped))

    def forget(self, is_timed: bool) -> None:
        """Forget the last values of one connection's terms, after it has missed messages."""
        with self._lock:
            latest = self.decoder.latest
            for key in [key for key in latest if bool(key[0].time) == is_timed]:
                del latest[key]

    def receive(self, is_timed: bool, topic: str, payload: bytes) -> None:
        """Take a message from the connection for timed messages, or from the other."""
        arrival_s, (parent, _, level) = time.time(), topic.rpartition("/")
        if not payload:  # This only clears a retained message.
            return
        with self._lock:
            terms = [term for term in self.terms if topic_matches_sub(term.subscription, topic)]
            if terms:
                self._take_mapped(terms, is_timed, topic, payload, arrival_s)
            elif parent == self.power_topic and parent in self.inboxes:
                self._take_own(is_timed, topic, unquote_to_bytes(level), payload, arrival_s)
            elif parent in self.inboxes:
                # A frame that is cut to this length is still too large, and is refused as such.
                frame = payload[: MAX_FRAME_BYTES + 1]
                self.inboxes[parent].append(arrival_s, unquote_to_bytes(level), frame)
                self._has_heard = True

    def note_silence(self) -> None:
        """Say what has not come since the start. Call this often: it speaks only a few times."""
        if self._notes_due_s and time.monotonic() > self._notes_due_s[0]:
            del self._notes_due_s[0]
            silent = [str(term) for term in self.terms if term not in self.decoder.seen]
            if not self.terms and not self._has_heard:
                silent = [f"{topic}/METER" for topic in self.inboxes]
            if silent:
                logging.getLogger(__name__).warning(
                    "no reading has come from %s; check the device's MQTT settings and --mapping",
                    ", ".join(silent),
                )

    def _take_mapped(
        self, terms: list[Term], is_timed: bool, topic: str, payload: bytes, arrival_s: float
    ) -> None:
        by_key: dict[bytes | None, list[Term]] = {}
        for term in (term for term in terms if bool(term.time) == is_timed):
            levels = dict(zip(term.topic.split("/"), topic.split("/"), strict=True))
            by_key.setdefault(levels.get(METER_LEVEL, "").encode(), []).append(term)
        for key, applying in by_key.items():
            decode = partial(self.decoder.decode, applying, key, payload, arrival_s)
            self._keep(*mapping.translate(decode, arrival_s), topic, payload, arrival_s)

    def _take_own(
        self, is_timed: bool, topic: str, key: bytes, payload: bytes, arrival_s: float
    ) -> None:
        """Both connections get these messages. Only the persistent one reports a bad one."""
        if self.function:
            readings = partial(_readings_of_kind, self.function, key, payload, is_timed)
            messages, problem = mapping.translate(readings, arrival_s)
        else:
            try:
                value, has_time = _completed(payload, arrival_s)
                decode_meter(key)
                decode_readings(value)
                messages, problem = [(key, value)] if has_time == is_timed else [], ""
            except InputError as error:
                messages, problem = [], str(error)
        self._keep(messages, problem if is_timed else "", topic, payload, arrival_s)

    def _keep(
        self,
        messages: Iterable[tuple[bytes, bytes]],
        problem: str,
        topic: str,
        payload: bytes,
        arrival_s: float,
    ) -> None:
        inbox = self.inboxes[self.power_topic]
        for key, value in messages:
            inbox.append(arrival_s, key, value)
            self._has_heard = True
        if problem:
            place = f"received at {datetime.fromtimestamp(arrival_s, UTC):%Y-%m-%d %H:%M:%S.%f} UTC"
            text = payload[:_QUOTED_BYTES].decode(errors="backslashreplace")
            inbox.append_reject(Reject(topic, place, problem, text, int(arrival_s * 1e6) * 1000))


def _readings_of_kind(
    decode: mapping.Decoder, key: bytes, payload: bytes, is_timed: bool
) -> Iterator[mapping.Reading]:
    found = decode(key, payload)
    for reading in [found] if isinstance(found, mapping.Reading) else found or ():
        if (reading.time is not None) == is_timed:
            yield reading


def _completed(payload: bytes, arrival_s: float) -> tuple[bytes, bool]:
    """Return wattprint's whole message, and whether the payload had a time.

    The payload may lack the version or the time, or be only the watts of mains.
    """
    if len(payload) > MAX_READINGS_BYTES:
        raise oversized(payload, MAX_READINGS_BYTES)
    try:
        body = msgspec.json.decode(payload, type=dict[str, msgspec.Raw])
    except msgspec.DecodeError, UnicodeError, RecursionError:
        if payload.lstrip().startswith((b"{", b"[")):
            return payload, True  # The stream's own decoder says what is wrong with it.
        watts = as_number(payload.decode(errors="replace").strip('"'), "the message")
        body = {MAINS: msgspec.Raw(msgspec.json.encode(watts))}
    defaults = {"version": VERSION, "time": round(arrival_s, 6)}
    return msgspec.json.encode(defaults | body), "time" in body
