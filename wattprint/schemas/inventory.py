"""What a user knows of a home's appliances."""

import re
from collections.abc import Iterable
from typing import Annotated

import msgspec
from msgspec import Meta

from wattprint.schemas.records import BATTERY, OTHER, SOLAR, UNKNOWN

KINDS = (
    *("fridge", "freezer", "microwave", "kettle", "dishwasher", "washer_dryer", "oven"),
    *("water_heater", "heat_pump", "car_charger", "ebike_charger"),
)
"""The kinds of appliance that the starter model knows."""
OWNABLE = *KINDS, SOLAR
"""The things of which it can tell whether a home has them."""
ALWAYS_ON = "always_on"
RESERVED = ALWAYS_ON, OTHER, BATTERY, SOLAR, UNKNOWN
"""The names that results use for other things, and that no load may take."""
LONGEST_USE_MIN = 720

_SYNONYMS = {
    "fridge": "refrigerator fridgefreezer",
    "dishwasher": "dishwaser",  # REDD's spelling
    "microwave": "microwaveoven",
    "washer_dryer": "washer washingmachine dryer tumbledryer clothesdryer clotheswasher",
    "water_heater": "immersionheater",
    "heat_pump": "airconditioner airconditioning ac",
    "car_charger": "ev evcharger car",
    "ebike_charger": "ebike",
}
_SPELLINGS = {
    word: kind
    for kind in KINDS
    for word in (kind.replace("_", ""), *_SYNONYMS.get(kind, "").split())
}


class NamedLoad(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A load that switches on at about ``watts``, and stays on for about ``minutes``."""

    watts: Annotated[float, Meta(ge=30, le=1e6)]
    minutes: Annotated[float, Meta(ge=2, le=LONGEST_USE_MIN)]


class Inventory(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The appliances that a home is known to have or to lack.

    Attributes:
        appliances: Whether the home has one, for each of the ``KINDS`` of which that is known.
        loads: Further loads that the user has described, by name.
    """

    appliances: dict[str, bool] = {}
    loads: dict[str, NamedLoad] = {}

    def __bool__(self) -> bool:
        return bool(self.appliances or self.loads)

    def over(self, other: Inventory) -> Inventory:
        """Return this inventory, with the entries that it lacks taken from ``other``."""
        return Inventory(other.appliances | self.appliances, other.loads | self.loads)


def kind_of(name: str) -> str | None:
    """Return the kind that a name means, however its words are joined, or None if it is unknown."""
    return _SPELLINGS.get(re.sub(r"[\s_/-]", "", name.casefold()))


def kind_in(label: str) -> str | None:
    """Return the kind that some words of a label mean, as in ``Kitchen Fridge 2``, or None."""
    words = re.findall(r"[^\W\d_]+", label.casefold())
    runs = ("".join(words[k : k + count]) for count in (3, 2, 1) for k in range(len(words)))
    return next((_SPELLINGS[run] for run in runs if run in _SPELLINGS), None)


def in_usual_order(names: Iterable[str]) -> list[str]:
    """Return the distinct names with the known kinds first, and always-on power last."""
    places = {name: place for place, name in enumerate(KINDS)} | {ALWAYS_ON: len(KINDS) + 1}
    return sorted(set(names), key=lambda name: (places.get(name, len(KINDS)), name))
