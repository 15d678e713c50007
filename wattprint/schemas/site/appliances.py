"""The site file's lists of appliances, and the loads that it describes."""

from typing import Any

from wattprint.schemas.inventory import KINDS, RESERVED, Inventory, NamedLoad, kind_of
from wattprint.schemas.site.tables import checked_table, convert_table


def take_inventory(table: dict[str, Any], place: str) -> Inventory:
    """Remove the appliances and the named loads from a TOML table, and return them."""
    listed, loads = table.pop("appliances", {}), table.pop("loads", {})
    # A list names all of the home's appliances. A table says yes or no to only some kinds.
    appliances = dict.fromkeys(KINDS, False) if isinstance(listed, list) else {}
    if isinstance(listed, list) and all(isinstance(name, str) for name in listed):
        listed = dict.fromkeys(listed, True)
    if not isinstance(listed, dict) or not all(isinstance(has, bool) for has in listed.values()):
        raise ValueError(
            f'appliances at {place} must be a list such as ["fridge", "oven"], or a table of '
            "lines such as kettle = false"
        )
    if not isinstance(loads, dict):
        raise ValueError(f"loads at {place} must be tables, each headed [loads.NAME]")
    named = {}
    for name, load in loads.items():
        where = f"the load {name!r}"
        if name.strip().casefold() in ("", *RESERVED):
            raise ValueError(f"{where} needs another name than {', '.join(RESERVED)}")
        named[kind_of(name) or name] = convert_table(checked_table(load, where), NamedLoad, where)
    for name, has in listed.items():
        if kind := kind_of(name):
            appliances[kind] = has or appliances.get(kind, False)
        elif name.casefold() not in (*RESERVED, *map(str.casefold, named)):
            raise ValueError(
                f"appliances at {place} has {name!r}, which is none of {', '.join(KINDS)}; "
                "describe any other under [loads.NAME], by its watts and minutes"
            )
    return Inventory(appliances, named)
