"""What a results folder remembers of each meter of waveforms: its clamps and its devices.

With it, a later run gives a device the same name, and need not find a clamp's direction again.
"""

import hashlib
import uuid

import msgspec

from wattprint.io.storage import STORAGE
from wattprint.models.waveforms.following import Profile
from wattprint.schemas.json_files import read_json, write_json
from wattprint.schemas.records import DAY_NS


class _Stored(msgspec.Struct):
    meter: str
    profile: Profile
    format_version: int = 1


def has_clock(time_ns: int) -> bool:
    """Whether a time is a date. Without one, a recording may be of anything, so it starts anew."""
    return time_ns > 365 * DAY_NS


def profile_place(meter: str) -> str:
    """Return the path of a meter's profile, relative to the results folder."""
    return f"_profiles/{hashlib.sha256(meter.encode()).hexdigest()[:32]}.json"


def read_profile(out: str | None, meter: str, time_ns: int) -> Profile:
    """Return the profile for a meter whose samples start at this time, or else an empty one."""
    if not out or not has_clock(time_ns):
        return Profile()
    stored = read_json(f"{out}/{profile_place(meter)}", _Stored, STORAGE)
    return stored.profile if stored else Profile()


def stage_profile(folder: str, meter: str, profile: Profile) -> str:
    """Write a profile to a new file in a folder, and return its path."""
    write_json(_Stored(meter, profile), path := f"{folder}/{uuid.uuid4().hex}.part", STORAGE)
    return path
