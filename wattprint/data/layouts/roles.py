"""Which columns are the mains and the battery, and which are appliances."""

import itertools
from collections.abc import Sequence

import numpy as np

from wattprint.data.layouts.columns import Column
from wattprint.data.layouts.layout import MAINS, Doubt
from wattprint.data.layouts.names import kind_of_word
from wattprint.data.layouts.sums import listed
from wattprint.data.units import WATTS
from wattprint.schemas.records import BATTERY

Signed = list[tuple[Column, int]]

_NOT_APPLIANCES = {
    "foreign": "not power",
    "solar": "generation",
    "grid": "a part of the mains",
    "battery": "a part of the battery's power",
    "flow": "a flow between meters",
    "load": "a total",
    "plain": "a total",
}


def find_mains(columns: Sequence[Column], beside_battery: bool) -> Signed:
    """Empty if no column could be it."""
    columns = [column for column in columns if column.meaning.role != "foreign"]
    if standard := [column for column in columns if column.standard_name == MAINS]:
        return _signed(_one_or_legs(standard, MAINS), 1)
    grid = _with_role(columns, "grid")
    net, drawn, fed = ([c for c in grid if c.meaning.direction == way] for way in (0, 1, -1))
    solar = _with_role(columns, "solar")
    # Beside solar panels or a battery, what the home uses is not what it draws.
    roles = ["plain"] if solar or beside_battery else ["plain", "load"]
    totals = [column for column in _with_role(columns, *roles) if column.meaning.whole]
    others = [c for c in columns if c not in solar and c.meaning.role not in ("battery", "flow")]
    if any(column.meaning.whole for column in net):
        return _signed(_one_or_legs(net, MAINS), 1)
    if any(column.meaning.whole for column in drawn + fed) or (drawn and fed) or not totals:
        if drawn or (fed and totals and not solar) or (fed and fed == others):
            sides = (drawn or totals, 1), (fed, -1)
            return [pair for side, way in sides for pair in _signed(_one_or_legs(side, MAINS), way)]
        if net:
            return _signed(_one_or_legs(net, MAINS), 1)
    if totals and not fed:
        return _signed(_one_or_legs(totals, MAINS), 1)
    measured = [column for column in others if column.meaning.is_power] or others
    if len(measured) == 1 and not solar and not beside_battery:
        return _signed(measured, 1)
    if others or (solar and not beside_battery):
        raise _which(MAINS, columns)
    return []


def beside_production(columns: Sequence[Column]) -> tuple[Signed, Signed]:
    """A total and the production beside it, such as Tibber's ``power`` and ``powerProduction``.
    Empty if the table has no such pair, or has a column of the grid."""

    def is_energy(column: Column) -> bool:
        return (column.meaning.unit or WATTS).is_energy

    def other_words(column: Column) -> list[str]:
        return [w for w in column.meaning.stem if kind_of_word(w) not in ("production", "load")]

    whole = [column for column in columns if column.meaning.whole]
    totals = _with_role(whole, "plain", "load")
    energy = all(map(is_energy, totals))
    made = [c for c in _with_role(whole, "solar") if c.meaning.direction and is_energy(c) == energy]
    if not totals or not made or _with_role(columns, "grid"):
        return [], []
    fed = _one_or_legs(made, MAINS)
    twins = [c for c in totals if other_words(c) == other_words(fed[0]) and is_energy(c) == energy]
    return _signed(_one_or_legs(twins or totals, MAINS), 1), _signed(fed, -1)


def find_battery(columns: Sequence[Column], long: bool) -> Signed:
    """In a long table, series have the names of devices around the words that tell."""
    if standard := [column for column in columns if column.standard_name == BATTERY]:
        return _signed(_one_or_legs(standard, BATTERY), 1)
    own = [
        column
        for column in _with_role(columns, "battery")
        if column.meaning.whole or ((long or len(columns) == 1) and column.meaning.is_power)
    ]
    net, charge, discharge = ([c for c in own if c.meaning.direction == way] for way in (0, 1, -1))
    if len(own) == 1 and charge and charge[0].meaning.stem[-1] == "in":
        return _signed(charge, 1)  # As in "Battery in kW".
    to, away = ([c for c in net if way in c.meaning.stem] for way in ("to", "from"))
    if to and away and len(to + away) == len(net):
        net, charge, discharge = [], to, away
    if net:
        return _signed(_one_or_legs(net, BATTERY), 1)
    if charge and discharge:
        sides = (charge, 1), (discharge, -1)
        return [pair for side, way in sides for pair in _signed(_one_or_legs(side, BATTERY), way)]
    return []


def why_no_appliance(column: Column) -> str | None:
    meaning = column.meaning
    numbered = meaning.leg and not meaning.marked_leg and meaning.role in ("plain", "load")
    if numbered or not meaning.whole or meaning.role == "unknown":
        return None
    return _NOT_APPLIANCES[meaning.role]


def balancing_signs(
    columns: Sequence[Column], mains_w: np.ndarray, battery_w: np.ndarray, energy: bool
) -> tuple[int, int]:
    """The signs of mains and battery by which load = solar + mains - battery, if the table has
    those columns and one choice fits far better. Inverters differ in what they call positive.
    With ``energy``, all are watt-hours."""
    load, solar = (
        [
            c.values * (c.meaning.unit or WATTS).scale
            for c in _with_role(columns, role)
            if c.meaning.whole and (c.meaning.unit or WATTS).is_energy == energy
        ]
        for role in ("load", "solar")
    )
    if len(load) != 1 or len(solar) > 1:
        return 1, 1
    load_w, solar_w = load[0], solar[0] if solar else 0
    errors = {}
    for signs in itertools.product((1, -1), repeat=2):
        error = np.abs(np.abs(load_w) - np.abs(solar_w) - signs[0] * mains_w + signs[1] * battery_w)
        errors[signs] = np.nansum(error)
    best = min(errors, key=errors.__getitem__)
    # There may be panels that the table leaves out.
    if not solar and (best[0] < 0 or errors[best] > np.nansum(np.abs(load_w)) / 10):
        return 1, 1
    mains, battery = (
        best[k] if 3 * errors[best] < errors[undone] else 1
        for k, undone in enumerate([(1, best[1]), (best[0], 1)])
    )
    return mains, battery


def _with_role(columns: Sequence[Column], *roles: str) -> list[Column]:
    return [column for column in columns if column.meaning.role in roles]


def _signed(columns: Sequence[Column], sign: int) -> Signed:
    """An export or a discharge that is written as negative is added."""
    return [
        (column, 1 if sign < 0 and np.any(column.values < 0) > np.any(column.values > 0) else sign)
        for column in columns
    ]


def _one_or_legs(columns: Sequence[Column], name: str) -> Sequence[Column]:
    """Of rivals, the plainest name, with power before energy and active before apparent; and
    a total before its legs."""

    def rank(column: Column) -> tuple[bool, ...]:
        meaning = column.meaning
        energy = bool(meaning.unit and meaning.unit.is_energy)
        return not meaning.whole, not meaning.is_power, energy, "apparent" in meaning.stem

    least = min(map(rank, columns), default=None)
    best = [column for column in columns if rank(column) == least]
    totals = [column for column in best if not column.meaning.leg]
    if len(best) < 2 or len(totals) == 1:
        return totals or best
    meanings = [column.meaning for column in best]
    alike = len({meaning.stem for meaning in meanings}) == 1
    apart = len({meaning.leg for meaning in meanings}) == len(best)
    if alike and apart and all(m.marked_leg or m.role == "grid" for m in meanings):
        return best
    raise _which(name, best)


def _which(name: str, columns: Sequence[Column]) -> Doubt:
    return Doubt(
        f"cannot tell which is {name}, of {listed([column.label for column in columns])}; "
        f"add --{name} with its name, or with a sum such as 'A + B - C'"
    )
