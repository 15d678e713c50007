"""What a local stream saves of a branch in ``--out``: its offsets and its meters' buffers."""

import glob
import logging
import uuid
from typing import Literal

import crc32c
import msgspec

from wattprint.schemas import InputError
from wattprint.transforms.files import STORAGE
from wattprint.transforms.intake import Branch, Intake
from wattprint.transforms.live_files import PARTS, STATE


class Saved(msgspec.Struct):
    format_version: Literal[1]
    topic_id: str
    offsets: dict[int, int]
    parts: list[bytes]


def save(out: str, branch: Branch, saved: Saved) -> None:
    path, encoded = f"{out}/{PARTS}/{uuid.uuid4().hex}.part", msgspec.msgpack.encode(saved)
    with STORAGE.create(path) as file:
        file.write(crc32c.crc32c(encoded).to_bytes(4))
        file.write(encoded)
    STORAGE.commit(path, _path(out, branch))


def load(out: str, branch: Branch, topic_id: str) -> tuple[Intake, dict[int, int]]:
    """The branch as it was last saved, or a new one."""
    intake = Intake(branch)
    for path in STORAGE.match(glob.escape(_path(out, branch))):
        with STORAGE.open(path) as file:
            checksum, encoded = file.read(4), file.read()
        try:
            if crc32c.crc32c(encoded).to_bytes(4) != checksum:
                raise msgspec.DecodeError("its checksum fails")
            saved = msgspec.msgpack.decode(encoded, type=Saved)
            for part in saved.parts:
                intake.restore(part)
        except msgspec.DecodeError as error:
            raise InputError(
                f"{path} is damaged, or of a later wattprint ({error}); "
                "without it, the stream reads the topic again from its start"
            ) from None
        if saved.topic_id == topic_id:
            return intake, saved.offsets
        logging.getLogger(__name__).warning(
            "%s is not the topic that %s was read from, so it is read from its start",
            branch.topic,
            out,
        )
    return intake, {}


def _path(out: str, branch: Branch) -> str:
    return f"{out}/{STATE}/{branch.kind}.state"
