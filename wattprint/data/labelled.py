"""Whole labelled data sets in memory, for training and scoring."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Self

import numpy as np

from wattprint.data.options import DEFAULT_OPTIONS, ReadOptions
from wattprint.data.power import read_power_file
from wattprint.data.sources import MAINS, PowerFile, Recording
from wattprint.data.waveforms import recording_windows
from wattprint.schemas import Events, InputError, PowerSeries, Reject
from wattprint.schemas.storage import LOCAL, Storage
from wattprint.signal.events import events_or_reject
from wattprint.signal.grid import add_channels, interval_for, to_grid, too_coarse, values_at
from wattprint.signal.runs import group_rows

OnReject = Callable[[Reject], None]
_Raw = list[tuple[np.ndarray, np.ndarray]]


def _refuse(reject: Reject) -> None:
    raise InputError(str(reject))


def load_power(
    files: Iterable[PowerFile],
    interval_s: int | None = None,
    options: ReadOptions = DEFAULT_OPTIONS,
    storage: Storage = LOCAL,
    on_reject: OnReject = _refuse,
) -> list[PowerSeries]:
    """Each meter's mains and appliances on one grid.

    The interval is by default a minute, or longer if the readings are further apart. Channels
    with one label are added up. A bad row raises, unless ``on_reject`` takes it.
    """
    raw: dict[str, dict[str, dict[str, _Raw]]] = defaultdict(lambda: defaultdict(dict))
    spellings: dict[str, str] = {}
    for file in files:
        for block in read_power_file(file, options, storage, appliances=True):
            if isinstance(block, Reject):
                on_reject(block)
                continue
            for rows in group_rows(block.codes):
                meter, time_ns = block.meters[block.codes[rows[0]]], block.time_ns[rows]
                for name, watts in block.watts.items():
                    channels = raw[meter][spellings.setdefault(name.casefold(), name)]
                    channel = channels.setdefault(file.path if file.channel else "", [])
                    channel.append((time_ns, watts[rows]))

    times = {
        meter: np.concatenate([t for blocks in columns[MAINS].values() for t, _ in blocks])
        for meter, columns in raw.items()
    }
    interval_s = interval_s or max(map(interval_for, times.values()))
    for meter, time_ns in times.items():
        if problem := too_coarse(time_ns, interval_s):
            raise InputError(f"meter {meter}: {problem}")
    return [_series(meter, columns, interval_s) for meter, columns in raw.items()]


def _series(meter: str, columns: dict[str, dict[str, _Raw]], interval_s: int) -> PowerSeries:
    sums = {}
    for name, channels in columns.items():
        joined = (map(np.concatenate, zip(*blocks, strict=True)) for blocks in channels.values())
        sums[name] = add_channels([to_grid(t, watts, interval_s) for t, watts in joined])
    index, mains = sums.pop(MAINS)
    appliances = {name: values_at(channel, index) for name, channel in sums.items()}
    metered = {name: watts for name, watts in appliances.items() if np.isfinite(watts).any()}
    return PowerSeries(meter, interval_s, index, mains, metered)


@dataclass(frozen=True, eq=False)
class Signatures:
    """The events of labelled recordings, one entry each."""

    cycles: np.ndarray
    appliance: np.ndarray
    group: np.ndarray
    """Empty where the recording has none."""
    recording: np.ndarray
    main: np.ndarray
    """Marks each recording's largest event, by which the recording is scored."""

    def __len__(self) -> int:
        return len(self.cycles)

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(**{name: values[rows] for name, values in vars(self).items()})


def load_signatures(
    recordings: Sequence[Recording],
    options: ReadOptions = DEFAULT_OPTIONS,
    storage: Storage = LOCAL,
    on_reject: OnReject = _refuse,
    on_recording: Callable[[], None] = lambda: None,
) -> Signatures:
    """The signatures that the pipeline would find in each recording, with its label."""
    if not any(recording.appliance for recording in recordings):
        raise InputError(
            f"{recordings[0].path} has no label; list the files in a recordings.csv with the "
            "columns file and appliance"
        )
    entries = []
    first_reject = None
    with ThreadPoolExecutor() as pool:
        results = pool.map(lambda recording: _events(recording, options, storage), recordings)
        for number, (recording, found) in enumerate(zip(recordings, results, strict=True)):
            events = [item for item in found if isinstance(item, Events)]
            for reject in (item for item in found if isinstance(item, Reject)):
                first_reject = first_reject or reject
                on_reject(reject)
            if events:
                largest = np.concatenate([window.watts for window in events]).argmax()
                cycles = itertools.chain.from_iterable(window.signatures for window in events)
                entries += [
                    (cycle, recording.appliance, recording.group or "", number, k == largest)
                    for k, cycle in enumerate(cycles)
                ]
            on_recording()
    if not entries:
        raise InputError(f"no recording can be used; {first_reject}")
    return Signatures(*map(np.array, zip(*entries, strict=True)))


def _events(recording: Recording, options: ReadOptions, storage: Storage) -> list[Events | Reject]:
    if not recording.appliance:
        return [Reject(recording.path, "", "it has no appliance label")]
    items = recording_windows(recording, options, storage)
    results = (item if isinstance(item, Reject) else events_or_reject(item) for item in items)
    found = [result for result in results if isinstance(result, Reject) or len(result)]
    return found or [Reject(recording.path, "", "no load runs or switches in it")]
