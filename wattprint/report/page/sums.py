"""Sums by meter and time, for meters that need not have the same appliances."""

from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np

from wattprint.report.page.keys import run_starts, split_keys

Names = tuple[str, ...]
Block = tuple[Names, np.ndarray, np.ndarray]
"""Appliances' names, (n,) keys or times, and (rows, n) values."""


def sum_by_key(keys: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct keys in order, and the sum of each one's columns of ``values``."""
    if (keys[1:] < keys[:-1]).any():
        order = np.argsort(keys, kind="stable")
        keys, values = keys[order], values.take(order, axis=1)
    starts = run_starts(keys)
    if len(starts) == len(keys):
        return keys, values
    return keys[starts], np.add.reduceat(values, starts, axis=1)


class Sums:
    """Adds up blocks of values by their keys, and keeps each set of appliances apart.

    A block's values have a row for each of its appliances. Further rows, such as the seconds, may
    follow if every block has the same ones.
    """

    def __init__(self) -> None:
        self.cells = 0
        """How many numbers are held."""
        self._parts: dict[Names, list[tuple[np.ndarray, np.ndarray]]] = defaultdict(list)
        self._by_meter: dict[int, list[Block]] | None = None

    def __iter__(self) -> Iterator[Block]:
        return ((names, *part) for names, parts in self._parts.items() for part in parts)

    def add(self, names: Names, keys: np.ndarray, values: np.ndarray) -> None:
        """Take (rows, n) values with their (n,) keys, which must be distinct and in order."""
        if len(keys):
            self._parts[names].append((keys, values))
            self.cells += values.size
            self._by_meter = None

    def merge(
        self, rekey: Callable[[np.ndarray, np.ndarray], np.ndarray] = lambda keys, values: keys
    ) -> None:
        """Add up the columns that share a key, after ``rekey`` has given each its new key."""
        self.cells = 0
        for names in list(self._parts):
            parts = [sum_by_key(rekey(*part), part[1]) for part in self._parts.pop(names)]
            keys = np.concatenate([keys for keys, _ in parts])
            values = np.concatenate([values for _, values in parts], axis=1)
            del parts
            self.add(names, *sum_by_key(keys, values))

    def of(self, meter: int) -> Block | None:
        """Return a meter's appliances, times and values, or None if it has none.

        An appliance is zero at the times that have no row for it.
        """
        if self._by_meter is None:
            self._by_meter = self._index()
        blocks = self._by_meter.get(meter)
        if not blocks or len(blocks) == 1:
            return blocks[0] if blocks else None
        all_names = sorted({name for names, _, _ in blocks for name in names})
        all_times = np.unique(np.concatenate([times for _, times, _ in blocks]))
        further_rows = len(blocks[0][2]) - len(blocks[0][0])
        total = np.zeros((len(all_names) + further_rows, len(all_times)))
        for names, times, values in blocks:
            rows = np.array([*map(all_names.index, names), *range(len(all_names), len(total))])
            total[np.ix_(rows, np.searchsorted(all_times, times))] += values
        return tuple(all_names), all_times, total

    def of_all(self, shown: Names) -> Block:
        """Return the sum over all meters. An appliance that is not ``shown`` counts as the last."""
        row_of = {name: row for row, name in enumerate(shown)}
        all_times = np.unique(np.concatenate([split_keys(keys)[1] for _, keys, _ in self]))
        names, _, values = next(iter(self))
        total = np.zeros((len(shown) + len(values) - len(names), len(all_times)))
        for names, keys, values in self:
            columns = np.searchsorted(all_times, split_keys(keys)[1])
            rows = [row_of.get(name, len(shown) - 1) for name in names]
            for row, amounts in zip([*rows, *range(len(shown), len(total))], values, strict=True):
                total[row] += np.bincount(columns, amounts, len(all_times))
        return shown, all_times, total

    def _index(self) -> dict[int, list[Block]]:
        if any(len(parts) > 1 for parts in self._parts.values()):
            self.merge()
        index = defaultdict(list)
        for names, keys, values in self:
            meters, times = split_keys(keys)
            starts = run_starts(meters).tolist()
            for start, stop in zip(starts, [*starts[1:], len(keys)], strict=True):
                index[int(meters[start])].append((names, times[start:stop], values[:, start:stop]))
        return index
