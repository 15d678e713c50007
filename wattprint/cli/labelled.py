"""Reading labelled data, with progress, and notes on what is not used."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

from wattprint.cli.terminal import note
from wattprint.data import ReadOptions, Signatures, load_power, load_signatures
from wattprint.data.layouts.finder import NOT_CHOSEN
from wattprint.data.sources import Dataset
from wattprint.schemas import PowerSeries, Reject
from wattprint.schemas.storage import Storage

Tell = Callable[[str, int, int], None]

_SHOWN_REJECTS = 5


@dataclass
class Reader:
    options: ReadOptions
    storage: Storage
    tell: Tell
    _rejects: int = 0

    def meters(self, dataset: Dataset, interval_s: int | None) -> list[PowerSeries]:
        dataset.check()
        self._start(dataset, 1)
        _note_unused(dataset)
        meters = load_power(dataset.power, interval_s, self.storage, self._reject)
        self._finish(1)
        return meters

    def signatures(self, dataset: Dataset) -> Signatures:
        total, done = len(dataset.recordings), itertools.count(1)
        self._start(dataset, total)
        signatures = load_signatures(
            dataset.recordings,
            self.options,
            self.storage,
            self._reject,
            lambda: self.tell("Reading", next(done), total),
            note,
        )
        self._finish(total)
        return signatures

    def _start(self, dataset: Dataset, total: int) -> None:
        self._rejects = 0
        for text in dataset.notes:
            note(text)
        self.tell("Reading", 0, total)

    def _finish(self, total: int) -> None:
        self.tell("Reading", total, total)
        if self._rejects > _SHOWN_REJECTS:
            note(f"not used: {self._rejects - _SHOWN_REJECTS:,} more")

    def _reject(self, reject: Reject) -> None:
        self._rejects += 1
        if self._rejects <= _SHOWN_REJECTS:
            note(f"not used: {reject}")


def _note_unused(dataset: Dataset) -> None:
    layouts = [file.layout for file in dataset.power if file.layout]
    unused = {label: why for layout in layouts for label, why in layout.unused.items()}
    if columns := [f"{label} ({why})" for label, why in unused.items() if why != NOT_CHOSEN]:
        note(f"not taken for appliances: {', '.join(columns)}; --column chooses them")
