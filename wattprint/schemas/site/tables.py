"""Checking the tables of a site file. Each mistake raises a ``ValueError`` that names its place."""

from typing import Any

import msgspec


def convert_table[Struct: msgspec.Struct](
    table: dict[str, Any], kind: type[Struct], place: str
) -> Struct:
    """Convert a TOML table to a struct, or raise a ``ValueError`` that says how to mend it."""
    if "appliances" in table:
        raise ValueError(f"{place} has 'appliances'; put that line above the heading")
    if unknown := set(table) - set(kind.__struct_fields__):
        known = ", ".join(kind.__struct_fields__)
        raise ValueError(f"{place} has {min(unknown)!r}, which is none of {known}")
    try:
        return msgspec.convert(table, kind, strict=False)
    except msgspec.ValidationError as error:
        raise ValueError(
            f"{place}: {error}; write a plain positive number with no unit, and a share as 0.9"
        ) from None


def checked_table(value: Any, place: str) -> dict[str, Any]:
    """Check that a value is a TOML table, and return it with its keys in lower case."""
    if not isinstance(value, dict):
        raise ValueError(f"{place} must be one table of names and values")
    table = {key.casefold(): entry for key, entry in value.items()}
    if len(table) < len(value):
        raise ValueError(f"{place} has a name twice, in different letter case")
    return table
