"""``meters.json``: what a results folder knows of each meter besides its rows."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

import msgspec

from wattprint.schemas.json_files import read_json
from wattprint.schemas.records import Kind
from wattprint.schemas.site import Ratings
from wattprint.schemas.storage import Storage

METERS_FILE = "meters.json"
FORMAT_VERSION: Literal[2] = 2


@dataclass(frozen=True)
class Origin:
    """The file or house behind a meter's name."""

    path: str
    head: str
    """A hash of its first bytes, by which it is known after a move, or when it has grown."""


KnownMeters = dict[Kind, dict[str, Origin]]
"""For each kind of data, the meters that are named after files."""


class BatteryRecord(msgspec.Struct):
    """Whether a meter's battery is watched, until when, and if not, why."""

    watched: bool
    reason: str
    until: datetime
    measured: bool
    ratings: Ratings
    """The limits from the site file that it was last watched with."""
    updated: datetime
    """When, by the wall clock, the entry last changed."""
    listed: bool = False
    """Whether that site file gave the meter a battery, with limits or without."""


class CoarseMeter(msgspec.Struct):
    """A meter whose rows are longer than its model's interval."""

    interval_s: int
    estimated: bool
    """False if the model cannot work at that interval, so that all power is under ``other``."""


class MetersFile(msgspec.Struct):
    """The content of ``meters.json``. In format 1 it has only ``meters``."""

    format_version: Literal[1, 2] = FORMAT_VERSION
    meters: KnownMeters = {}
    """The file behind each meter that is named after one."""
    batteries: dict[str, BatteryRecord] = {}
    charging_allowed: bool = True
    charging_allowed_at: dict[str, bool] = {}
    """Where charging was allowed, in the last backfill that had a site file."""
    coarse: dict[str, CoarseMeter] = {}
    zones: dict[str, str] = {}
    """The time zone, or else the offset, in which each meter's files were written or read."""
    blank_rows: dict[str, dict[str, tuple[datetime, datetime]]] = {}
    """For each input file and each meter in it, the first and last time of a row with no value."""
    notes: dict[str, list[str]] = {}
    """What was assumed in reading each meter, for the page to show."""
    latest: datetime = datetime.fromtimestamp(0, UTC)
    """The latest reading of any meter, not counting those that lay in the future."""


def read_meters(out: str, storage: Storage) -> MetersFile:
    """Read the ``meters.json`` of the results folder ``out``. Without one, nothing is known."""
    return read_json(f"{out}/{METERS_FILE}", MetersFile, storage) or MetersFile()
