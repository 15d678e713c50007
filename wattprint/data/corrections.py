"""A file of corrections: the times at which a user says that an appliance was running, or not."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wattprint.data.header import find_table, first_lines
from wattprint.data.options import ReadOptions
from wattprint.data.rows import Rows
from wattprint.data.tables import column_keys
from wattprint.data.times import to_times
from wattprint.schemas import InputError
from wattprint.schemas.inventory import RESERVED, kind_of
from wattprint.schemas.records import MAINS, SECOND_NS
from wattprint.schemas.storage import Storage

_NEEDED = "start", "end", "appliance", "on"
_YES, _NO = {"1", "1.0", "true", "yes", "y", "on"}, {"0", "0.0", "false", "no", "n", "off"}
_MAX_ROWS = 100_000


class Correction(NamedTuple):
    """One row of the file, with its times in Unix seconds. ``meter`` is empty if it names none."""

    meter: str
    start_s: float
    stop_s: float
    appliance: str
    on: bool


def read_corrections(path: str, options: ReadOptions, storage: Storage) -> list[Correction]:
    """Read a table with the columns ``start``, ``end``, ``appliance``, ``on`` and maybe ``meter``.

    Raises:
        InputError: If a column is missing or any row cannot be used.
    """
    table, _ = find_table(path, first_lines(path, storage), _is_header, _is_header)
    keys = column_keys(table.columns)
    if missing := [key for key in _NEEDED if key not in keys]:
        raise InputError(f"{path} has no column {missing[0]}; it needs {', '.join(_NEEDED)}")
    positions = {key: keys.index(key) for key in (*_NEEDED, "meter") if key in keys}
    corrections: list[Correction] = []
    for rows in table.blocks(storage, positions, {}):
        corrections += _convert(rows, options)
        for reject in rows.rejects():
            raise InputError(f"{reject} ({reject.input[:80]!r})")
        if len(corrections) > _MAX_ROWS:
            raise InputError(f"{path} has more than {_MAX_ROWS:,} corrections")
    return corrections


def _is_header(names: Sequence[str]) -> bool:
    return len(set(_NEEDED).intersection(column_keys(names))) > 1


def _convert(rows: Rows, options: ReadOptions) -> list[Correction]:
    """Return the good rows, and refuse the others."""
    times_s = []
    for key in "start", "end":
        time_ns, problems = to_times(rows.column(key), options, rows.decimal)
        rows.refuse_times(problems)
        times_s.append(time_ns / SECOND_NS)
    rows.refuse(times_s[1] <= times_s[0], "the end is not after the start")
    meters, names, states = (_text(rows, key) for key in ("meter", "appliance", "on"))
    is_taken = [name.casefold() in ("", MAINS, *RESERVED) for name in names]
    rows.refuse(
        np.array(is_taken, bool), f"the appliance needs a name, and none of {', '.join(RESERVED)}"
    )
    states = [state.casefold() for state in states]
    rows.refuse(~np.isin(states, [*_YES, *_NO]), "on must be 1 or 0")
    names = [kind_of(name) or name for name in names]
    return [
        Correction(meters[k], times_s[0][k], times_s[1][k], names[k], states[k] in _YES)
        for k in np.flatnonzero(rows.good)
    ]


def _text(rows: Rows, key: str) -> list[str]:
    """The report puts an apostrophe before a name that a spreadsheet would take for a formula."""
    if key not in rows.table.column_names:
        return [""] * len(rows.good)
    values, codes = rows.names(key)
    return [values[code].removeprefix("'") for code in codes]
