"""The unit of a quantity's columns, and whether their energy is a running total."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wattprint.data.layouts.columns import Column
from wattprint.data.layouts.layout import MAINS, Doubt, Measure, Quantity, Term
from wattprint.data.options import Energy
from wattprint.data.units import WATTS, Unit
from wattprint.schemas.records import SECOND_NS

_MOST_KILOWATTS = 50
"""A home draws less, so larger numbers are not kilowatts, nor kilowatt-hours in an hour."""
_BRISK_NS = 150 * SECOND_NS
_ENOUGH_RISES, _PLAIN_RISES = 4, 20
_CROWDED = 1.5


class Chosen(NamedTuple):
    column: Column
    sign: int = 1
    unit: Unit | None = None


class Defaults(NamedTuple):
    """What the options and the rest of the table say."""

    unit: Unit | None
    energy: Energy | None
    intervals: Energy
    power: Measure
    long: bool


def measure(chosen: Sequence[Chosen], defaults: Defaults, kin: Sequence[Column]) -> Quantity:
    """``kin`` are the table's other columns, whose energy is taken to be of the same kind."""
    units = [one.unit or one.column.meaning.unit or defaults.unit for one in chosen]
    bare = [one.column for one, unit in zip(chosen, units, strict=True) if not unit]
    for column in bare:
        if column.standard_name == MAINS and _counts_up(column):
            raise Doubt(
                f"{column.label!r} only rises, as a counter does; add --unit with Wh or kWh, "
                "or with W if it is power"
            )
    if bare and not _are_watts(bare):
        raise Doubt(f"{bare[0].label!r} names no unit; add --unit with W, kW, Wh or kWh")
    known = [unit or WATTS for unit in units]
    if len({unit.is_energy for unit in known}) > 1:
        names = " and ".join(repr(one.column.label) for one in chosen)
        raise Doubt(f"{names} mix power with energy; choose among them with --mains or --battery")
    kind = defaults.power
    if known[0].is_energy:
        kind = defaults.energy or _energy([one.column for one in chosen], known[0], kin, defaults)
    for one, unit in zip(chosen, known, strict=True):
        _check(one, unit, kind)
    # A long table has no row for a tariff that does not apply.
    absent_is_zero = defaults.long and kind in ("starting", "ending")
    terms = [
        Term(one.column.label, one.sign, unit, absent_is_zero or _is_spare(one.column))
        for one, unit in zip(chosen, known, strict=True)
    ]
    return Quantity(terms, kind)


def _check(one: Chosen, unit: Unit, kind: Measure) -> None:
    """Raises :class:`Doubt` if the values speak against reading them so."""
    column = one.column
    if kind in ("starting", "ending") and column.values_per_time() > _CROWDED:
        raise Doubt(
            f"{column.label!r} has several amounts of energy for one time; save the times with "
            "their seconds, or name the column that tells the meters with --column meter="
        )
    if unit.is_energy or one.unit or column.meaning.unit or column.standard_name:
        return
    if _creeps_up(column) and np.nanmax(column.values) * unit.scale > 1000 * _MOST_KILOWATTS:
        raise Doubt(
            f"{column.label!r} only rises, as a counter does; add --unit with Wh or kWh, "
            f"or choose with --mains, such as --mains 'NAME [{unit.name}]'"
        )


def _creeps_up(column: Column) -> bool:
    """Power does not rise time and again by a sliver, and never fall."""
    before, after, _ = column.steps()
    rises = (after - before)[after > before]
    if len(rises) < 2 * _ENOUGH_RISES or np.any(after < before):
        return False
    return bool(np.median(rises) < np.median(after) / 100)


def _counts_up(column: Column) -> bool:
    """It creeps up for long, and unevenly, unlike a ramp that is fed to a meter as a test."""
    before, after, _ = column.steps()
    gains = after - before
    if np.count_nonzero(gains) < _PLAIN_RISES or not _creeps_up(column):
        return False
    low, high = np.quantile(gains, [0.25, 0.75])
    return bool(low <= 0.8 * high)


def _is_percentage(column: Column) -> bool:
    bare_battery = column.meaning.role == "battery" and not column.meaning.says_power
    return bare_battery and not np.any((column.values < 0) | (column.values > 100))


def _is_spare(column: Column) -> bool:
    """An unused leg; or an import or export that is left empty, and never written as 0."""
    empty = np.isnan(column.values[column.time_ns >= 0])
    directed = bool(column.meaning.direction) and not np.any(column.values == 0)
    return not column.garbled and bool(empty.all() or (directed and empty.mean() > 0.1))


def _are_watts(columns: Sequence[Column]) -> bool:
    """Whether no other unit would make sense of these numbers."""
    if all(column.standard_name or column.meaning.stem == (MAINS,) for column in columns):
        return True
    if not any(np.any(np.abs(column.values) > _MOST_KILOWATTS) for column in columns):
        return False
    if any(map(_creeps_up, columns)) or all(map(_is_percentage, columns)):
        return False
    if all(column.meaning.says_power for column in columns):
        return True
    spans = np.concatenate([column.steps()[2] for column in columns])
    brisk = len(spans) and np.median(spans) <= _BRISK_NS
    energy = any(word.startswith("energ") for column in columns for word in column.meaning.stem)
    return bool(brisk) and not energy and not _is_counter(columns, WATTS)


def _energy(
    columns: Sequence[Column], unit: Unit, kin: Sequence[Column], defaults: Defaults
) -> Energy:
    counter = _is_counter(columns, unit)
    if counter is None and not defaults.long:
        counter = _is_counter([c for c in kin if c.meaning.unit == unit], unit)
    if counter is None:
        raise Doubt(
            f"{columns[0].label!r} could be a running total or each interval's energy; add "
            "--energy counter, or --energy starting or ending for what each time marks"
        )
    return "counter" if counter else defaults.intervals


def _is_counter(columns: Sequence[Column], unit: Unit) -> bool | None:
    """A counter rises, but for resets; or it is far too large for an interval's energy."""
    rises = falls = resets = 0
    for column in columns:
        before, after, spans = column.steps()
        if not len(spans):
            continue
        level, hours = np.median(np.abs(after)), np.median(spans) / SECOND_NS / 3600
        steady = np.median(np.abs(after - before)) < level / 100
        if steady and level * unit.scale / hours > 1000 * _MOST_KILOWATTS:
            return True
        before, after = np.abs(before), np.abs(after)
        # After a reset it holds one interval's energy, at most about as much as it ever gains.
        gains = (after - before)[(after > before) & (before > 0)]
        reset = (after < before / 2) & (after <= 2 * gains.max(initial=0))
        rises += int(np.sum(after > before))
        resets += int(reset.sum())
        falls += int(np.sum((after < before) & ~reset))
    if rises >= _ENOUGH_RISES and 20 * falls + 5 * resets <= rises:
        return True
    if falls or resets > 1:
        return False
    return None
