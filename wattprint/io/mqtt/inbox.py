"""A log on disk of the messages that MQTT has delivered, since a broker cannot deliver them again.

It stands in for a Kafka topic: the stream reads it from the offset that it last committed. It is a
row of numbered segments, each a file of records. An offset is a segment's number and a byte in it.
"""

import os
import struct
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import crc32c
import msgspec

from wattprint.io.storage import STORAGE
from wattprint.schemas import Reject
from wattprint.schemas.messages import Message, MessageBatch

_PREFIX = struct.Struct("<II")
"""A record's length and CRC-32C. A power cut may leave the last record of a segment unfinished."""
_SEGMENT_BYTES = 1 << 20
_POLL_BYTES = 4 << 20
_WAIT_S = 1.0


class _Record(msgspec.Struct, array_like=True):
    timestamp_ms: int
    key: bytes = b""
    value: bytes = b""
    reject: Reject | None = None


_decode = msgspec.msgpack.Decoder(_Record).decode


class Inbox:
    """The log of one topic, in ``folder``. Any thread may append, and one may read.

    Attributes:
        id: A name that is new whenever the log is, so that old offsets are not applied to it.
        unread: The number of records after the reader's position.
    """

    def __init__(self, folder: Path, arrived: threading.Event) -> None:
        self.folder, self.arrived = folder, arrived
        folder.mkdir(parents=True, exist_ok=True)
        self.id = min((path.stem for path in folder.glob("*.id")), default=uuid.uuid4().hex[:12])
        (folder / f"{self.id}.id").touch()
        self.segment = self.position = self.unread = 0
        self._lock = threading.Lock()
        # Each run starts a segment, so that no record follows an unfinished one.
        self._start_segment(max(self._segments(), default=0) + 1)

    def close(self) -> None:
        self._file.close()

    def append(self, arrival_s: float, key: bytes, value: bytes) -> None:
        """Add a message. Once this returns, it outlasts the process, though not a power cut."""
        self._append(_Record(int(arrival_s * 1000), key, value))

    def append_reject(self, reject: Reject) -> None:
        """Add the notice of a message that could not be used."""
        self._append(_Record(0, reject=reject))

    def seek(self, offsets: Mapping[int, int]) -> None:
        """Go to a position that ``{segment: position}`` gives, or with none to the start."""
        with self._lock:
            self.segment, self.position = max(offsets.items(), default=(0, 0))
            self.unread = sum(1 for _ in self._records())

    def read(self, topic: str) -> MessageBatch:
        """Return the next few megabytes of messages, and move past them."""
        batch, size = MessageBatch(topic, [], []), 0
        with self._lock:
            for segment, start, end, content in self._records():
                self.segment, self.position, self.unread = segment, end, self.unread - 1
                record = _decode(content)
                if record.reject:
                    batch.lost.append(record.reject)
                else:
                    keyed = record.timestamp_ms, record.key, record.value
                    batch.messages.append(Message(segment, start, *keyed))
                if (size := size + len(content)) >= _POLL_BYTES:
                    break
            else:
                self.unread = 0
        return batch

    def discard_before(self, offsets: Mapping[int, int]) -> None:
        """Delete the segments that lie wholly before a committed position."""
        for number in self._segments():
            if number < max(offsets, default=0):
                self._path(number).unlink()

    def _append(self, record: _Record) -> None:
        content = msgspec.msgpack.encode(record)
        with self._lock:
            if self._file.tell() >= _SEGMENT_BYTES:
                self._file.close()
                self._start_segment(self._last + 1)
            self._file.write(_PREFIX.pack(len(content), crc32c.crc32c(content)) + content)
            self._file.flush()
            self.unread += 1
        self.arrived.set()

    def _start_segment(self, number: int) -> None:
        self._last, self._file = number, self._path(number).open("xb")
        STORAGE.sync(os.fspath(self.folder))

    def _records(self) -> Iterator[tuple[int, int, int, bytes]]:
        """Yield the segment, start, end and content of each record from the position on."""
        segment, position = self.segment, self.position
        numbers = [segment] if segment == self._last else self._segments()
        for number in (number for number in numbers if number >= segment):
            with self._path(number).open("rb") as file:
                start = file.seek(position if number == segment else 0)
                while len(prefix := file.read(_PREFIX.size)) == _PREFIX.size:
                    length, checksum = _PREFIX.unpack(prefix)
                    content = file.read(min(length, _POLL_BYTES))
                    if not content or crc32c.crc32c(content) != checksum:
                        break
                    yield number, start, (start := file.tell()), content

    def _segments(self) -> list[int]:
        return sorted(int(path.stem) for path in self.folder.glob("*.log"))

    def _path(self, number: int) -> Path:
        return self.folder / f"{number:010}.log"


class InboxReader:
    """Reads several topics' inboxes, which share the event ``arrived``, as a stream's source."""

    def __init__(
        self,
        inboxes: Mapping[str, Inbox],
        offsets: Mapping[str, Mapping[int, int]],
        is_connected: Callable[[], bool],
    ) -> None:
        self.inboxes, self.is_connected = inboxes, is_connected
        for topic, inbox in inboxes.items():
            inbox.seek(offsets[topic])
        self.active = self._away_s = time.monotonic()

    @property
    def connected(self) -> bool:
        return self.is_connected()

    @property
    def lag(self) -> int:
        return sum(inbox.unread for inbox in self.inboxes.values())

    @property
    def offsets(self) -> dict[str, dict[int, int]]:
        return {topic: {box.segment: box.position} for topic, box in self.inboxes.items()}

    def poll(self) -> list[MessageBatch]:
        """Return a batch for each topic that has new messages. Wait for one, but not for long."""
        arrived = next(iter(self.inboxes.values())).arrived
        arrived.clear()
        if not self.lag:
            arrived.wait(_WAIT_S)
        batches = [inbox.read(topic) for topic, inbox in self.inboxes.items() if inbox.unread]
        self.active = time.monotonic() if batches else self.active
        return batches

    def quiet_for(self, seconds: float) -> bool:
        """Return whether all is read, and the broker has been there but silent for that long."""
        if not self.connected:
            self._away_s = time.monotonic()
        # The broker may still be sending what it kept, so a moment's silence proves nothing.
        quiet_s = time.monotonic() - max(self.active, self._away_s)
        return not self.lag and quiet_s >= max(seconds, _WAIT_S)

    def close(self) -> None:
        """Do nothing, since the inboxes stay open for as long as messages can arrive."""
