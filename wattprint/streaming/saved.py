"""The file in which a local stream saves a branch, or a cluster one shard of it.

It is a row of records, each after its length and CRC-32C. The first is the head. Then come the
parts of each step that the head names, with an empty record after each step.
"""

import contextlib
import glob
import logging
import struct
import uuid
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import IO, Literal

import crc32c
import msgspec

from wattprint.io.commit import STREAM, STREAM_PARTS
from wattprint.io.storage import STORAGE
from wattprint.runners.step import Step
from wattprint.schemas import InputError

_PREFIX = struct.Struct("<II")


class _Head(msgspec.Struct):
    format_version: Literal[1, 2]
    topic: str
    topic_id: str
    offsets: dict[int, int]
    steps: list[str] = []
    """Format 1 had a single step, which was named after the branch."""


@dataclass(frozen=True)
class StateFile:
    """The state of the branch ``name``, which reads ``topic``, in the results folder ``out``."""

    out: str
    name: str
    topic: str

    @property
    def place(self) -> str:
        """The file's path, relative to the results folder."""
        return f"{STREAM}/{self.name}.state"

    def stage(self, steps: Mapping[str, Step], topic_id: str, offsets: dict[int, int]) -> str:
        """Write the state under a new name, and return that for moving to :attr:`place`."""
        path = f"{self.out}/{STREAM_PARTS}/{uuid.uuid4().hex}.part"
        parts = {name: step.save() for name, step in steps.items()}
        write_state(path, parts, self.topic, topic_id, offsets)
        return path

    def head(self) -> _Head | None:
        """Return the file's head, or None if there is no file."""
        if not STORAGE.match(glob.escape(path := f"{self.out}/{self.place}")):
            return None
        with _opened(path) as (head, _):
            return head

    def check_topic(self) -> None:
        """Refuse another topic, whose offsets would take the place of the saved ones."""
        if head := self.head():
            check_topic(self.out, head.topic, self.topic)

    def load(self, steps: Mapping[str, Step], topic_id: str) -> dict[int, int]:
        """Restore the steps as they were last saved, and return the offsets to go on from."""
        if not self.head():
            return {}
        with _opened(f"{self.out}/{self.place}") as (head, records):
            for name in head.steps or [self.name]:
                for part in iter(records.__next__, b""):
                    steps[name].restore(part)
        return head.offsets if is_same_topic(self.out, self.topic, head.topic_id, topic_id) else {}


def check_topic(out: str, saved: str, topic: str) -> None:
    """Raise :class:`InputError` if the stream that was saved in ``out`` read another topic."""
    if saved != topic:
        raise InputError(
            f"{out} holds a stream from {saved}, not {topic}; "
            "check --topic and --topic-prefix, or choose another --out"
        )


def is_same_topic(out: str, topic: str, saved_id: str, topic_id: str) -> bool:
    """Return whether saved offsets still hold, and log a warning if not."""
    if saved_id != topic_id:
        logging.getLogger(__name__).warning(
            "%s was made anew since the last stream into %s, so it is read from its start",
            topic,
            out,
        )
    return saved_id == topic_id


def write_state(
    path: str,
    steps: Mapping[str, Iterable[bytes]],
    topic: str,
    topic_id: str,
    offsets: dict[int, int],
) -> None:
    """Write a file with each step's parts, under the step's name."""
    with STORAGE.create(path) as file:
        _write_record(file, msgspec.msgpack.encode(_Head(2, topic, topic_id, offsets, list(steps))))
        for parts in steps.values():
            for part in parts:
                _write_record(file, part)
            _write_record(file, b"")


def read_step(path: str, name: str) -> Iterator[bytes]:
    """Yield the parts of one of the steps in a file."""
    with _opened(path) as (head, records):
        for step in head.steps:
            yield from (part for part in iter(records.__next__, b"") if step == name)


@contextlib.contextmanager
def _opened(path: str) -> Iterator[tuple[_Head, Iterator[bytes]]]:
    """Give a file's head, and the records after it."""
    try:
        with STORAGE.open(path) as file:
            records = _read_records(file)
            yield msgspec.msgpack.decode(next(records), type=_Head), records
    except (msgspec.DecodeError, struct.error) as error:
        raise InputError(
            f"{path} is damaged, or of a later wattprint ({error}); "
            "without it, the stream reads the topic again from its start"
        ) from None


def _write_record(file: IO[bytes], record: bytes) -> None:
    file.write(_PREFIX.pack(len(record), crc32c.crc32c(record)))
    file.write(record)


def _read_records(file: IO[bytes]) -> Iterator[bytes]:
    while True:
        length, checksum = _PREFIX.unpack(file.read(_PREFIX.size))
        if crc32c.crc32c(record := file.read(length)) != checksum:
            raise msgspec.DecodeError("a checksum fails")
        yield record
