"""What a site file says about a meter of waveforms: its devices' names, and its clamps."""

from typing import Any

import msgspec

from wattprint.schemas.records import BATTERY, MAINS, OTHER, SOLAR, UNKNOWN
from wattprint.schemas.site.tables import checked_table
from wattprint.schemas.waveforms import MAX_PHASES

_DIRECTIONS = {"forward": 1, "reversed": -1}
_RESERVED = MAINS, OTHER, UNKNOWN, SOLAR


class Panel(msgspec.Struct, frozen=True):
    """What the user knows of a meter of waveforms.

    Attributes:
        devices: The user's name for each device, by the case-folded name that its events have.
        clamps: For each phase, 1 if its clamp points forward and -1 if it is reversed. It is empty
            if the directions are to be found from the events.
    """

    devices: dict[str, str] = {}
    clamps: tuple[int, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.devices or self.clamps)

    def over(self, other: Panel) -> Panel:
        """Return these settings, with those that are left out taken from ``other``."""
        return Panel(other.devices | self.devices, self.clamps or other.clamps)


def take_panel(table: dict[str, Any], place: str) -> Panel:
    """Remove ``devices`` and ``clamps`` from a TOML table, and return them."""
    devices = checked_table(table.pop("devices", {}), f"devices at {place}")
    for device, name in devices.items():
        if device == "clamps":
            raise ValueError(f"devices at {place} has 'clamps'; put that line above the heading")
        if not isinstance(name, str) or name.strip().casefold() in ("", *_RESERVED):
            raise ValueError(
                f'the device {device!r} at {place} needs a name in quotes, such as "fridge", '
                f"that is none of {', '.join(_RESERVED)}"
            )
    words = table.pop("clamps", [])
    words = words if isinstance(words, list) else [words] * MAX_PHASES
    clamps = [_DIRECTIONS.get(str(word).strip().casefold(), 0) for word in words]
    if len(clamps) > MAX_PHASES or not all(clamps):
        raise ValueError(
            f'clamps at {place} must be "forward" or "reversed", or a list of those by phase'
        )
    clamps += [1] * (MAX_PHASES - len(clamps)) * bool(clamps)
    names = {device: name.strip() for device, name in devices.items()}
    names |= {device: BATTERY for device, name in names.items() if name.casefold() == BATTERY}
    return Panel(names, tuple(clamps))
