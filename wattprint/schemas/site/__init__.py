"""The site file: what the user knows of each meter's battery and appliances, and the tariff.

Each kind of setting is parsed in a module of its own, and ``load_site`` puts them together.
"""

import os
import tomllib
from typing import Any

import msgspec

from wattprint.schemas.errors import InputError
from wattprint.schemas.inventory import Inventory
from wattprint.schemas.site.appliances import take_inventory
from wattprint.schemas.site.battery import Ratings, parse_ratings
from wattprint.schemas.site.tables import checked_table
from wattprint.schemas.site.tariff import Tariff, parse_tariff
from wattprint.schemas.site.waveforms import Panel, take_panel
from wattprint.schemas.storage import LOCAL, Storage

__all__ = ["Ratings", "Site", "SiteFile", "Tariff", "load_site"]

MAX_BYTES = 64 << 20


class Site(msgspec.Struct, frozen=True):
    """What the user knows of the meters' batteries and appliances, as read from a site file.

    Attributes:
        battery: The ratings of every meter's battery. If any is given, every meter has a battery.
        meters: The meters that have a battery, each with the ratings in which it differs.
        inventory: The appliances of every home.
        inventories: For each meter that differs, its own entries.
        charging_allowed: Whether a light vehicle's battery may be charged in the building.
        charging_allowed_at: The same, for each meter that differs.
        panel: The names of devices and the directions of clamps, for every meter of waveforms.
        panels: For each meter that differs, its own entries.
        tariff: The prices of electricity, which only the report uses.
    """

    battery: Ratings = Ratings()
    meters: dict[str, Ratings] = {}
    inventory: Inventory = msgspec.field(default_factory=Inventory)
    inventories: dict[str, Inventory] = {}
    charging_allowed: bool = True
    charging_allowed_at: dict[str, bool] = {}
    panel: Panel = msgspec.field(default_factory=Panel)
    panels: dict[str, Panel] = {}
    tariff: Tariff = Tariff()

    @property
    def rates_batteries(self) -> bool:
        """Whether the site gives any meter a battery."""
        return self.battery != Ratings() or bool(self.meters)

    @property
    def lists_appliances(self) -> bool:
        """Whether the site says anything about any meter's appliances."""
        return bool(self.inventory or self.inventories)

    def inventory_of(self, meter: str) -> Inventory:
        """Return a meter's appliances: its own entries, and then those for every home."""
        return self.inventories.get(meter, Inventory()).over(self.inventory)

    def panel_of(self, meter: str) -> Panel:
        """Return a meter's devices and clamps: its own entries, and then those for every meter."""
        return self.panels[meter].over(self.panel) if meter in self.panels else self.panel

    def has_battery(self, meter: str) -> bool:
        """Whether the site gives this meter a battery, by its name or with limits for all."""
        return meter in self.meters or self.battery != Ratings()

    def forbids_charging(self, meter: str) -> bool:
        """Whether a light vehicle's battery must not be charged behind this meter."""
        return not self.charging_allowed_at.get(meter, self.charging_allowed)

    def ratings(self, meter: str) -> Ratings:
        """Return a meter's ratings: its own, and then those for every battery."""
        return self.meters[meter].over(self.battery) if meter in self.meters else self.battery


SiteFile = Site | str | os.PathLike[str] | None


def load_site(site: SiteFile, storage: Storage = LOCAL) -> Site:
    """Read a site file.

    Args:
        site: The path of a TOML file. A ``Site`` is returned as it is, and None gives an empty one.
        storage: What opens the path.

    Raises:
        InputError: If the file cannot be read, or holds something that is not understood.
    """
    if site is None or isinstance(site, Site):
        return site or Site()
    try:
        with storage.open(os.fspath(site)) as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise ValueError(f"a site file may hold {MAX_BYTES:,} bytes")
        return _parse_site(tomllib.loads(content.decode("utf-8-sig")), os.path.dirname(site))
    except OSError as error:
        raise InputError(f"{site}: cannot read the site file ({error.strerror or error})") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{site}: {error}") from None


def _parse_site(document: dict[str, Any], folder: str) -> Site:
    """Convert a whole site file, which lies in ``folder``."""
    tables = checked_table(document, place := "the top level")
    battery = checked_table(tables.pop("battery", {}), "[battery]")
    meters, inventory = tables.pop("meters", {}), take_inventory(tables, place)
    tariff = parse_tariff(tables.pop("tariff", {}), folder)
    allowed = _take_charging_allowed(tables, place), _take_charging_allowed(battery, "[battery]")
    panel, panels = take_panel(tables, place), {}
    if tables:
        raise ValueError(
            f'{min(tables)!r} is unknown here; limits go under [battery] or [meters."NAME"], '
            "prices under [tariff], and the rest is appliances, clamps, [devices] and [loads.NAME]"
        )
    if not isinstance(meters, dict):
        raise ValueError('meters must be tables, each headed [meters."NAME"]')
    ratings, inventories, allowed_at = {}, {}, {}
    for name, entries in meters.items():
        entries = checked_table(entries, place := f'[meters."{name}"]')
        if listed := take_inventory(entries, place):
            inventories[name] = listed
        if (is_allowed := _take_charging_allowed(entries, place)) is not None:
            allowed_at[name] = is_allowed
        if own_panel := take_panel(entries, place):
            panels[name] = own_panel
        # A heading with nothing under it says that the meter has a battery.
        if entries or not (listed or own_panel or name in allowed_at):
            ratings[name] = parse_ratings(entries, place)
    return Site(
        battery=parse_ratings(battery, "[battery]"),
        meters=ratings,
        inventory=inventory,
        inventories=inventories,
        charging_allowed=False not in allowed,
        charging_allowed_at=allowed_at,
        panel=panel,
        panels=panels,
        tariff=tariff,
    )


def _take_charging_allowed(table: dict[str, Any], place: str) -> bool | None:
    """Remove ``charging_allowed`` from a TOML table, and return it, or None if it is not there."""
    allowed = table.pop("charging_allowed", None)
    if not isinstance(allowed, bool | None):
        raise ValueError(f"charging_allowed at {place} must be true or false, with no quotes")
    return allowed
