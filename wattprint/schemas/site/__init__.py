"""The site file: what the user knows of each meter's battery and appliances.

Each kind of setting is parsed in a module of its own, and ``load_site`` puts them together.
"""

import os
import tomllib

import msgspec

from wattprint.schemas.errors import InputError
from wattprint.schemas.inventory import Inventory
from wattprint.schemas.site.appliances import take_inventory
from wattprint.schemas.site.battery import Ratings, parse_ratings
from wattprint.schemas.site.tables import checked_table
from wattprint.schemas.storage import LOCAL, Storage

__all__ = ["Ratings", "Site", "SiteFile", "load_site"]

MAX_BYTES = 64 << 20


class Site(msgspec.Struct, frozen=True):
    """What the user knows of the meters' batteries and appliances, as read from a site file.

    Attributes:
        battery: The ratings of every meter's battery. If any is given, every meter has a battery.
        meters: The meters that have a battery, each with the ratings in which it differs.
        inventory: The appliances of every home.
        inventories: For each meter that differs, its own entries.
    """

    battery: Ratings = Ratings()
    meters: dict[str, Ratings] = {}
    inventory: Inventory = msgspec.field(default_factory=Inventory)
    inventories: dict[str, Inventory] = {}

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

    def has_battery(self, meter: str) -> bool:
        """Whether the site gives this meter a battery, by its name or with limits for all."""
        return meter in self.meters or self.battery != Ratings()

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
        tables = checked_table(tomllib.loads(content.decode("utf-8-sig")), "the top level")
        meters, inventory = tables.pop("meters", {}), take_inventory(tables, "the top level")
        if unknown := set(tables) - {"battery"}:
            raise ValueError(
                f'{min(unknown)!r} is unknown here; limits go under [battery] or [meters."NAME"], '
                "and the rest is appliances and [loads.NAME]"
            )
        if not isinstance(meters, dict):
            raise ValueError('meters must be tables, each headed [meters."NAME"]')
        ratings, inventories = {}, {}
        for name, entries in meters.items():
            entries = checked_table(entries, place := f'[meters."{name}"]')
            if listed := take_inventory(entries, place):
                inventories[name] = listed
            if entries or not listed:
                ratings[name] = parse_ratings(entries, place)
        battery = parse_ratings(tables.get("battery", {}), "[battery]")
        return Site(battery, ratings, inventory, inventories)
    except OSError as error:
        raise InputError(f"{site}: cannot read the site file ({error.strerror or error})") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{site}: {error}") from None
