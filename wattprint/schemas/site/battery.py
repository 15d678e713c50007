"""The site file's limits for a battery."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta

from wattprint.schemas.records import MAX_VALUE
from wattprint.schemas.site.tables import checked_table, convert_table

_LEAST = 20
"""A smaller rating is refused, because it is likely in kW or kWh."""

_Size = Annotated[float, Meta(gt=0, le=MAX_VALUE)]
_Share = Annotated[float, Meta(ge=0.1, le=1)]


class Ratings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A battery's limits. A limit that is left out comes from its history, or has a default.

    Attributes:
        capacity_wh: The energy that its cells hold.
        max_charge_w: The highest power at which it should charge.
        max_discharge_w: The highest power at which it should discharge. It is 0 for a pack that is
            charged here and used elsewhere.
        max_charge_hours: The longest that one charge should last.
        charge_efficiency: The share of the energy from the plug that reaches the cells.
        min_round_trip: The least share of the energy in that it should give back.
    """

    capacity_wh: _Size | None = None
    max_charge_w: _Size | None = None
    max_discharge_w: Annotated[float, Meta(ge=0, le=MAX_VALUE)] | None = None
    max_charge_hours: _Size | None = None
    charge_efficiency: _Share | None = None
    min_round_trip: _Share | None = None

    def over(self, other: Ratings) -> Ratings:
        """Return these ratings, with those that are left out taken from ``other``."""
        return msgspec.structs.replace(other, **msgspec.to_builtins(self))


def parse_ratings(table: Any, place: str) -> Ratings:
    """Convert a TOML table to ratings. ``place`` names the table in error messages."""
    table = checked_table(table, place)
    # A meter's limits may stand under [meters."NAME".battery] too.
    table |= checked_table(table.pop("battery", {}), place)
    ratings = convert_table(table, Ratings, place)
    for name in ("capacity_wh", "max_charge_w", "max_discharge_w"):
        if 0 < (value := getattr(ratings, name) or 0) < _LEAST:
            unit = "Wh" if name == "capacity_wh" else "W"
            raise ValueError(
                f"{place}: {name} is in {unit}, and {value:g} is too small to watch; "
                f"for {value:g} k{unit}, write {1000 * value:g}"
            )
    return ratings
