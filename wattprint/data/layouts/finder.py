"""Putting a power table's layout together."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wattprint.data.layouts.clock import find_clock
from wattprint.data.layouts.columns import Column, Columns, find_columns
from wattprint.data.layouts.layout import MAINS, Clock, Doubt, Layout, Quantity
from wattprint.data.layouts.measures import Chosen, Defaults, measure
from wattprint.data.layouts.production import less_production
from wattprint.data.layouts.roles import balancing_signs, find_battery, find_mains, why_no_appliance
from wattprint.data.layouts.sums import listed, parse_sum
from wattprint.data.options import ReadOptions
from wattprint.data.rows import METER, TIME
from wattprint.data.tables import OpenTable, plain_name
from wattprint.data.units import WATTS, Unit, as_unit, find_unit
from wattprint.schemas.records import BATTERY, OTHER

NOT_CHOSEN = "not chosen"
_SPEAKS_OF_UNIT = re.compile(r"(?i)\b(uom|units?|einheit|eenheid|unité|(values|werte) in)\b")


class NoPower(Doubt):
    """The table is understood, and holds something else."""


def find_layout(opened: OpenTable, options: ReadOptions) -> Layout:
    """Raises :class:`Doubt` with all that the table and the options leave open."""
    labels = _labels(opened.table.columns)
    clock, doubts = find_clock(opened, labels, options)
    try:
        layout = _Finder(opened, clock, find_columns(opened, labels, clock, options), options).run()
    except NoPower:
        raise
    except Doubt as doubt:
        doubts.append(str(doubt))
    if doubts:
        raise Doubt(". Also, ".join(doubts))
    return layout


class _Finder:
    def __init__(
        self, opened: OpenTable, clock: Clock, columns: Columns, options: ReadOptions
    ) -> None:
        self.opened, self.clock, self.columns = opened, clock, columns
        self.by_label = {column.label: column for column in columns.found}
        told = {MAINS: options.mains, BATTERY: options.battery, **options.columns}
        self.told = {name: t for name, t in told.items() if t and name not in (TIME, METER)}
        self.defaults = Defaults(
            as_unit(options.unit) if options.unit else _title_unit(opened.title),
            options.energy,
            "ending" if clock.ends else "starting",
            "changes" if columns.changes else "power",
            columns.long,
        )
        self.quantities: dict[str, Quantity] = {}
        self.unused = dict.fromkeys(columns.texts, "text")
        self.notes: list[str] = []

    def run(self) -> Layout:
        if any(column.crowds_days() for column in self.columns.found):
            raise Doubt(
                "many rows share a date, and no column has a time of day such as 13:00; "
                "write the hours so, or name the column that tells the meters with --column meter="
            )
        told = {name: self._parse(name, text) for name, text in self.told.items()}
        taken = {one.column for chosen in told.values() for one in chosen}
        free = [column for column in self.columns.found if column not in taken]
        battery = told.pop(BATTERY, None) or self._guess_battery(free, MAINS in told)
        mains = told.pop(MAINS, None) or self._guess_mains(free, battery)
        if mains:
            self._add(MAINS, mains)
            # In a log of changes, each series comes from a device of its own.
            terms = self.quantities[MAINS].terms
            if all(term.unit == WATTS for term in terms) and not self.columns.changes:
                self.defaults = self.defaults._replace(unit=self.defaults.unit or WATTS)
        if battery:
            self._add(BATTERY, battery, needed=not mains or BATTERY in self.told)
        self._balance()
        self._note_inferences()
        for name, chosen in told.items():
            self._add(name, chosen)
        taken |= {one.column for one in mains + battery}
        for column in (column for column in free if column not in taken):
            self._add_appliance(column, NOT_CHOSEN if told else why_no_appliance(column))
        found = self.columns
        return Layout(
            self.opened.table,
            self.clock,
            self.quantities,
            found.positions,
            found.long,
            found.meter,
            self.unused,
            self.notes,
        )

    def _parse(self, name: str, text: str) -> list[Chosen]:
        option = f"--{name}" if name in (MAINS, BATTERY) else f"--column {name}"
        terms = parse_sum(text, [*self.by_label, *self.columns.texts], option)
        for term in terms:
            if term.label not in self.by_label:
                raise Doubt(f"{option}: {term.label!r} holds text, not numbers")
        return [Chosen(self.by_label[term.label], term.sign, term.unit) for term in terms]

    def _guess_battery(self, free: Sequence[Column], has_mains: bool) -> list[Chosen]:
        try:
            return [Chosen(*pair) for pair in find_battery(free, self.columns.long)]
        except Doubt as doubt:
            if not has_mains and all(c.meaning.role in ("battery", "foreign") for c in free):
                raise
            self.notes.append(f"no battery is watched, as it {doubt}")
            return []

    def _guess_mains(self, free: Sequence[Column], battery: list[Chosen]) -> list[Chosen]:
        rest = [column for column in free if column not in [one.column for one in battery]]
        try:
            signed = less_production(self.opened, self.columns, rest)
            mains = [Chosen(*pair) for pair in signed or find_mains(rest, bool(battery))]
        except Doubt:
            if BATTERY not in self.told:
                raise
            return []
        if mains or battery:
            return mains
        labels = [column.label for column in self.columns.found]
        if not labels:
            raise Doubt(f"no column holds numbers; there are {listed(self.columns.texts)}")
        foreign = all(column.meaning.role == "foreign" for column in self.columns.found)
        raise (NoPower if foreign else Doubt)(
            f"no column is named as mains or a battery's power, of {listed(labels)}; "
            "if one is, add --mains or --battery with its name"
        )

    def _add(self, name: str, chosen: Sequence[Chosen], needed: bool = True) -> None:
        try:
            self.quantities[name] = measure(chosen, self.defaults, self.columns.found)
        except Doubt as doubt:
            if needed:
                raise
            self.unused |= {one.column.label: str(doubt) for one in chosen}
            if name == BATTERY:
                self.notes.append(f"no battery is watched, as {doubt}")

    def _add_appliance(self, column: Column, objection: str | None) -> None:
        bracketed = re.fullmatch(r"(.+?)\s*([\[(][^\[(]*[\])])", column.label)
        name = bracketed[1] if bracketed and as_unit(bracketed[2]) else column.label
        if plain_name(name) == OTHER or name.startswith("__index"):
            return
        if objection or name.casefold() in map(str.casefold, self.quantities):
            self.unused[column.label] = objection or f"a second {name}"
        else:
            self._add(name, [Chosen(column)], needed=False)

    def _balance(self) -> None:
        """Turn a signed column round, if the others show that it counts the other way."""
        measures = {quantity.measure for quantity in self.quantities.values()}
        if self.columns.long or len(measures) > 1 or "counter" in measures:
            return
        if MAINS not in self.quantities:
            return
        watts = {
            name: quantity.add([self.by_label[term.source].values for term in quantity.terms])
            for name, quantity in self.quantities.items()
        }
        battery_w, energy = watts.get(BATTERY, np.zeros(1)), "power" not in measures
        signs = balancing_signs(self.columns.found, watts[MAINS], battery_w, energy)
        for name, sign in zip((MAINS, BATTERY), signs, strict=True):
            quantity = self.quantities.get(name)
            if sign < 0 and quantity and len(quantity.terms) == 1 and name not in self.told:
                (term,) = quantity.terms
                self.quantities[name] = replace(quantity, terms=[replace(term, sign=-term.sign)])

    def _note_inferences(self) -> None:
        if (meter := self.columns.meter) is not None and self.opened.keys[meter] != METER:
            self.notes.append(f"each {self.opened.table.columns[meter]} is a meter")
        for name, quantity in self.quantities.items():
            first, *others = quantity.terms
            plain = self.by_label[first.source].standard_name and first.sign > 0 and not others
            if quantity.measure != "power" or not (plain or name in self.told):
                self.notes.append(f"{name} is {quantity}")


def _labels(names: Sequence[str]) -> list[str]:
    """Names that repeat are told apart by their column's number."""
    names = [name.strip() for name in names]
    counts = Counter(names)
    return [
        f"{name} #{position + 1}" if name and counts[name] > 1 else name
        for position, name in enumerate(names)
    ]


def _title_unit(title: Sequence[str]) -> Unit | None:
    units = {find_unit(line) for line in title if _SPEAKS_OF_UNIT.search(line)} - {None}
    return units.pop() if len(units) == 1 else None
