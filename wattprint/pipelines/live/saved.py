"""What a local stream saves of a branch in ``--out``: its offsets and its meters' buffers.

The file is a row of records, each after its length and CRC-32C: a head, the intake's parts, and an
empty one.
"""

import contextlib
import glob
import itertools
import logging
import struct
import uuid
from collections.abc import Iterable, Iterator
from typing import IO, Literal

import crc32c
import msgspec

from wattprint.schemas import InputError
from wattprint.transforms.files import STORAGE
from wattprint.transforms.intake import Branch, Intake
from wattprint.transforms.live_files import PARTS, STATE

_PREFIX = struct.Struct("<II")


class _Head(msgspec.Struct):
    format_version: Literal[1]
    topic: str
    topic_id: str
    offsets: dict[int, int]


def state_path(out: str, branch: Branch) -> str:
    return f"{out}/{STATE}/{branch.kind}.state"


def stage(out: str, intake: Intake, topic_id: str, offsets: dict[int, int]) -> str:
    """Write the state under a new name, from where it is to be moved to :func:`state_path`."""
    path = f"{out}/{PARTS}/{uuid.uuid4().hex}.part"
    head = msgspec.msgpack.encode(_Head(1, intake.branch.topic, topic_id, offsets))
    with STORAGE.create(path) as file:
        for record in itertools.chain([head], intake.save(), [b""]):
            file.write(_PREFIX.pack(len(record), crc32c.crc32c(record)))
            file.write(record)
    return path


def check_topic(out: str, branch: Branch) -> None:
    """Another topic's offsets would take the saved ones' place, and then all of the first topic
    would be read again, too late."""
    with _saved(out, branch) as (head, _):
        if head and head.topic != branch.topic:
            raise InputError(
                f"{out} holds a stream from {head.topic}, not {branch.topic}; "
                "check --topic-prefix, or choose another --out"
            )


def load(out: str, branch: Branch, topic_id: str) -> tuple[Intake, dict[int, int]]:
    """The branch as it was last saved, or a new one."""
    intake = Intake(branch)
    with _saved(out, branch) as (head, parts):
        for part in parts:
            intake.restore(part)
    if head and head.topic_id != topic_id:
        logging.getLogger(__name__).warning(
            "%s was made anew since the last stream into %s, so it is read from its start",
            branch.topic,
            out,
        )
    return intake, head.offsets if head and head.topic_id == topic_id else {}


@contextlib.contextmanager
def _saved(out: str, branch: Branch) -> Iterator[tuple[_Head | None, Iterable[bytes]]]:
    """The head and the intake's parts, if there is a state."""
    path = state_path(out, branch)
    if not STORAGE.match(glob.escape(path)):
        yield None, ()
        return
    try:
        with STORAGE.open(path) as file:
            records = _records(file)
            yield msgspec.msgpack.decode(next(records, b""), type=_Head), records
    except (msgspec.DecodeError, struct.error) as error:
        raise InputError(
            f"{path} is damaged, or of a later wattprint ({error}); "
            "without it, the stream reads the topic again from its start"
        ) from None


def _records(file: IO[bytes]) -> Iterator[bytes]:
    while True:
        length, checksum = _PREFIX.unpack(file.read(_PREFIX.size))
        if crc32c.crc32c(record := file.read(length)) != checksum:
            raise msgspec.DecodeError("a checksum fails")
        if not record:
            return
        yield record
