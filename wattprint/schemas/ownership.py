"""The table ``ownership/``: which things each meter's home probably has."""

import glob
from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from wattprint.schemas.results import FORMAT_VERSION, VERSION_KEY
from wattprint.schemas.storage import Storage

OWNERSHIP_FILE = "ownership/part-0.parquet"
"""Where the table lies, in a model folder and in a results folder."""
_SCHEMA = pa.schema(
    dict.fromkeys(["meter", "appliance"], pa.string())
    | dict.fromkeys(["probability", "kwh_per_day"], pa.float64()),
    {VERSION_KEY: str(FORMAT_VERSION)},
)


class Owned(NamedTuple):
    """The probability that a meter's home has an appliance or solar panels, and their energy."""

    meter: str
    appliance: str
    probability: float
    kwh_per_day: float


def read_ownership(folder: str, storage: Storage) -> list[Owned]:
    """Return the rows of a folder's table, or none if it has no such table."""
    if not storage.match(glob.escape(path := f"{folder}/{OWNERSHIP_FILE}")):
        return []
    with storage.open(path) as file:
        return [Owned(**row) for row in pq.read_table(file).to_pylist()]


def write_ownership(rows: Sequence[Owned], folder: str, storage: Storage) -> None:
    """Replace a folder's table in one step. With no rows, the table is removed."""
    path, staged = f"{folder}/{OWNERSHIP_FILE}", f"{folder}/.ownership.part"
    if not rows:
        storage.delete(path.rpartition("/")[0])
        return
    with storage.create(staged) as file:
        pq.write_table(pa.Table.from_pylist([row._asdict() for row in rows], _SCHEMA), file)
    storage.replace(staged, path)
