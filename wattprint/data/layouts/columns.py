"""A table's columns of numbers, or a long table's series, each with its first values."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wattprint.data.layouts.clock import head_times, time_positions, wall_times
from wattprint.data.layouts.layout import MAINS, SERIES, VALUE, Clock, Doubt
from wattprint.data.layouts.names import Meaning, kind_of_word, meaning_of, words_of
from wattprint.data.layouts.sums import listed, parse_sum
from wattprint.data.limits import check_columns
from wattprint.data.numbers import to_numbers, unit_in_cells
from wattprint.data.options import ReadOptions
from wattprint.data.rows import METER
from wattprint.data.tables import OpenTable
from wattprint.data.units import Unit, as_unit
from wattprint.schemas.records import BATTERY, DAY_NS
from wattprint.signal.runs import group_rows

SERIES_SAMPLE = 2000
_UNIT = "unit"
_CHANGE_LOG = re.compile(r"(entity|statistic|sensor|item)(_?id|_name)?|column_\d+")
_SERIES = re.compile(
    r"(\w+_)?(channel|register|series|field|metric|circuit|appliance|direction|name|type|label)"
)
_IDENTITY = re.compile(
    r"(meter|house|home|household|building|site|customer|device|data|lcl)_?(id|number|no|serial)"
    r"|mpan|mprn|nmi|esiid|ean(_code)?"
)
_PLACE = re.compile(r"house|home|household|building|site|customer|device")


@dataclass(frozen=True, eq=False)
class Column:
    label: str
    meaning: Meaning
    values: np.ndarray
    time_ns: np.ndarray
    """-1 where unreadable."""
    meters: np.ndarray
    """A code for each value's meter."""
    garbled: bool = False
    """Most of its cells are no numbers."""

    @property
    def standard_name(self) -> str | None:
        """``mains`` or ``battery``, if it is named just so, with or without a unit."""
        name = " ".join(words_of(self.label)).replace("aggregate", MAINS)
        return name if name in (MAINS, BATTERY) and self.meaning.role != "foreign" else None

    def crowds_days(self) -> bool:
        """Whether all times are midnights, and most have several values of one meter."""
        known = np.isfinite(self.values) & (self.time_ns >= 0)
        return not np.any(self.time_ns[known] % DAY_NS) and self.values_per_time() > 2

    def values_per_time(self) -> float:
        """How many different values a meter has for one time, on average."""
        known = np.isfinite(self.values) & (self.time_ns >= 0)
        if not known.any():
            return 0
        codes = np.unique(self.values[known], return_inverse=True)[1]
        rows = np.array([self.time_ns[known], self.meters[known], codes])
        return np.unique(rows, axis=1).shape[1] / np.unique(rows[:2], axis=1).shape[1]

    def steps(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each reading and the same meter's next: both values, and the nanoseconds between."""
        rows = np.flatnonzero(np.isfinite(self.values) & (self.time_ns >= 0))
        rows = rows[np.lexsort((self.time_ns[rows], self.meters[rows]))]
        spans = np.diff(self.time_ns[rows])
        pairs = (np.diff(self.meters[rows]) == 0) & (spans > 0)
        return self.values[rows[:-1][pairs]], self.values[rows[1:][pairs]], spans[pairs]


@dataclass
class Columns:
    found: list[Column]
    positions: dict[str, int]
    meter: int | None
    long: bool = False
    changes: bool = False
    """A series has a row only where its value changes."""
    texts: list[str] = field(default_factory=list)
    """The labels of columns that hold no numbers."""


class _Cells(NamedTuple):
    """The first rows, by their columns' positions."""

    numbers: dict[int, np.ndarray]
    texts: dict[int, pa.Array]
    units: dict[int, Unit | None]
    garbled: set[int]


def _first_cells(opened: OpenTable, labels: Sequence[str], clock: Clock) -> _Cells:
    cells = _Cells({}, {}, {}, set())
    is_log = any(map(_CHANGE_LOG.fullmatch, opened.keys))
    for position, (label, key) in enumerate(zip(labels, opened.keys, strict=True)):
        column = opened.head.column(str(position))
        if position in clock.positions or pa.types.is_timestamp(column.type):
            continue
        meaning = meaning_of(label)
        cells.units[position] = meaning.unit or unit_in_cells(column)
        values, unreadable = to_numbers(column, opened.table.decimal, cells.units[position])
        if _is_text(values, unreadable):
            cells.garbled.add(position)
        # Without a column of the grid, a sum of the others would pass for the whole. And a log's
        # states may start with those of switches and doors.
        of_grid = meaning.role == "grid" and meaning.unit
        needed = _is_standard(key) or of_grid or (is_log and key == "state")
        if position in cells.garbled and not needed:
            cells.texts[position] = pc.utf8_trim_whitespace(column.fill_null(""))
        elif label and not _IDENTITY.fullmatch(key):
            cells.numbers[position] = values
    return cells


def find_columns(
    opened: OpenTable, labels: Sequence[str], clock: Clock, options: ReadOptions
) -> Columns:
    head, decimal = opened.head, opened.table.decimal
    numbers, texts, units, garbled = _first_cells(opened, labels, clock)
    meter = _meter(opened, labels, texts, options.columns.get(METER))
    if meter is not None:
        numbers.pop(meter, None)
        texts.pop(meter, None)
    unit = next((k for k, text in texts.items() if _holds_units(text)), None)
    shared = _shared_words([labels[k] for k in numbers])
    meanings = {k: replace(meaning_of(labels[k], shared), unit=units[k]) for k in numbers}
    valued = [
        k for k in numbers if meanings[k].role != "foreign" and np.isfinite(numbers[k]).any()
    ] or [k for k in numbers if opened.keys[k] in ("state", VALUE)]
    time_ns = wall_times(head_times(head, clock.positions), clock, decimal)
    if len(valued) == 1 and not _is_standard(opened.keys[valued[0]]):
        others = {k: text for k, text in texts.items() if k != unit}
        if (series := _series(opened, others, time_ns)) is not None:
            positions = {SERIES: series, VALUE: valued[0]}
            extra = {name: k for name, k in {METER: meter, _UNIT: unit}.items() if k is not None}
            found = _scan(opened, clock, positions | extra, meanings[valued[0]].unit)
            changes = bool(_CHANGE_LOG.fullmatch(opened.keys[series]))
            words = [column.label for column in found if column.garbled]
            found = [column for column in found if not column.garbled]
            return Columns(found, positions, meter, True, changes, words)

    told = None if unit is None else _only_unit(texts.pop(unit), labels[unit])
    if meter is None and (meter := _separating(texts, time_ns)) is not None:
        del texts[meter]
    codes = np.zeros(len(time_ns), int) if meter is None else head.names(str(meter))[1]
    found = [
        Column(
            labels[k],
            replace(meanings[k], unit=units[k] or told),
            own,
            time_ns,
            codes,
            k in garbled,
        )
        for k, own in numbers.items()
    ]
    positions = {labels[k]: k for k in numbers}
    return Columns(found, positions, meter, texts=[labels[k] for k in texts if labels[k]])


def _is_text(values: np.ndarray, unreadable: np.ndarray) -> bool:
    return bool(unreadable.sum() > np.isfinite(values).sum())


def _is_standard(key: str) -> bool:
    return key in (MAINS, BATTERY)


def _shared_words(labels: Sequence[str]) -> set[str]:
    counts = Counter(word for label in labels for word in set(words_of(label)))
    everywhere = (word for word, count in counts.items() if count == len(labels) > 1)
    return {word for word in everywhere if not kind_of_word(word)}


def _meter(
    opened: OpenTable, labels: Sequence[str], texts: dict[int, pa.Array], told: str | None
) -> int | None:
    """The column named ``meter``, or else one such as ``House ID`` that has several values."""
    if told:
        return labels.index(parse_sum(told, labels, "--column meter")[0].label)
    if METER in opened.keys:
        return opened.keys.index(METER)
    for position, key in enumerate(opened.keys):
        named = _IDENTITY.fullmatch(key) or (position in texts and _PLACE.fullmatch(key))
        if named and _varies(opened, position):
            return position
    return None


def _series(opened: OpenTable, texts: dict[int, pa.Array], time_ns: np.ndarray) -> int | None:
    """The column of text that tells a long table's series apart."""
    for position in texts:
        if _CHANGE_LOG.fullmatch(opened.keys[position]):
            return position
    if (found := _separating(texts, time_ns)) is not None:
        return found
    named = (k for k in texts if _SERIES.fullmatch(opened.keys[k]))
    return next((k for k in named if _varies(opened, k) and not _takes_turns(texts[k])), None)


def _separating(texts: dict[int, pa.Array], time_ns: np.ndarray) -> int | None:
    """A column of text whose values tell apart the rows that share a time."""
    known = time_ns >= 0
    times = len(np.unique(time_ns[known]))
    for position, text in texts.items():
        codes = text.dictionary_encode().indices.to_numpy()
        if np.unique([time_ns[known], codes[known]], axis=1).shape[1] > 1.5 * times:
            return position
    return None


def _takes_turns(text: pa.Array) -> bool:
    """As ``actual`` and ``estimated`` do, down one series."""
    codes = text.filter(pc.not_equal(text, "")).dictionary_encode().indices.to_numpy()
    return bool(np.any(np.diff(codes) < 0))


def _varies(opened: OpenTable, position: int) -> bool:
    seen: set[str] = set()
    for rows in opened.table.blocks(opened.storage, {"text": position}, {}):
        seen.update(rows.names("text")[0])
        if len(seen - {"", opened.table.columns[position]}) > 1:
            return True
    return False


def _holds_units(text: pa.Array) -> bool:
    return any(map(as_unit, text.unique()[:20].to_pylist()))


def _only_unit(text: pa.Array, label: str) -> Unit | None:
    cells = [cell for cell in text.unique().to_pylist() if cell not in ("", label)]
    if len(units := set(map(as_unit, cells))) > 1:
        raise Doubt(f"{label!r} holds {listed(cells)}; keep the rows of one unit")
    return next(iter(units), None)


def _scan(
    opened: OpenTable, clock: Clock, positions: dict[str, int], unit: Unit | None
) -> list[Column]:
    """A long table's series. They often follow each other, so all of the file is looked at."""
    table, header = opened.table, opened.table.columns[positions[SERIES]]
    samples: dict[str, list[tuple[np.ndarray, ...]]] = defaultdict(list)
    units: dict[str, str] = {}
    for rows in table.blocks(opened.storage, time_positions(clock.positions) | positions, {}):
        names, codes = rows.names(SERIES)
        check_columns(table.path, len(samples.keys() | set(names)))
        meters, meter_codes = rows.meters("")
        for own in group_rows(codes):
            name = names[codes[own[0]]]
            own = own[: SERIES_SAMPLE - sum(len(values) for values, *_ in samples.get(name, ()))]
            if name in ("", header) or not len(own):
                continue
            values, unreadable = to_numbers(rows.column(VALUE).take(own), table.decimal)
            time_ns = wall_times(rows.time_column().take(own), clock, table.decimal)
            if np.any(time_ns >= 0):
                samples[name].append(
                    (values, unreadable, time_ns, np.array(meters)[meter_codes[own]])
                )
                if _UNIT in positions:
                    units.setdefault(name, str(rows.column(_UNIT)[own[0]].as_py() or "").strip())
    shared, found = _shared_words(list(samples)), []
    for name, pieces in samples.items():
        values, unreadable, time_ns, meter_names = map(np.concatenate, zip(*pieces, strict=True))
        meaning = meaning_of(f"{name} [{units[name]}]" if units.get(name) else name, shared)
        meaning = replace(meaning, unit=meaning.unit or unit)
        codes = np.unique(meter_names, return_inverse=True)[1]
        found.append(Column(name, meaning, values, time_ns, codes, _is_text(values, unreadable)))
    return found
