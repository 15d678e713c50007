"""``meters.json``: which file each meter in an output folder is named after.

Without it, a later run's ``b/mains.csv`` would replace the rows of ``a/mains.csv``.
"""

import glob
from typing import Literal

import msgspec

from wattprint.data.sources import KnownMeters
from wattprint.schemas import InputError
from wattprint.transforms.files import STORAGE

_NAME = "meters.json"


class _Meters(msgspec.Struct):
    format_version: Literal[1]
    meters: KnownMeters


def read_meters(out: str) -> KnownMeters:
    for path in STORAGE.match(glob.escape(f"{out}/{_NAME}")):
        with STORAGE.open(path) as file:
            try:
                return msgspec.json.decode(file.read(), type=_Meters).meters
            except (msgspec.DecodeError, UnicodeError) as error:
                raise InputError(f"{path} is damaged, or of a later wattprint: {error}") from None
    return {}


def stage_meters(folder: str, known: KnownMeters, found: KnownMeters) -> dict[str, str]:
    """Write the list with this run's meters. Returns its path, with its place in the output."""
    meters = {kind: known.get(kind, {}) | own for kind, own in found.items()}
    with STORAGE.create(f"{folder}/meters.part") as file:
        file.write(msgspec.json.format(msgspec.json.encode(_Meters(1, meters))))
    return {f"{folder}/meters.part": _NAME}
