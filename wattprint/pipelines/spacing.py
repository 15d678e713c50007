"""How often the files' meters are read, judged from the start of some of them."""

from collections.abc import Iterator, Sequence

import numpy as np

from wattprint.data.power import ReadingBlock, read_power_file
from wattprint.data.sources import MAINS, Dataset, PowerFile
from wattprint.signal.grid import interval_for, too_coarse
from wattprint.signal.runs import group_rows
from wattprint.transforms.files import STORAGE

_FILES, _METERS = 8, 25
_LEAST_READINGS = 3


def starter_interval(dataset: Dataset) -> int | None:
    """The interval for a run with no model, or None if there is no mains to use."""
    if not any(file.has_mains for file in dataset.power):
        return None
    intervals = _file_intervals(dataset.power)
    if None in intervals.values() and all(file.has_battery for file in dataset.power):
        return None
    usable = {path: interval_s for path, interval_s in intervals.items() if interval_s}
    if len(set(usable.values())) > 1:
        path = max(usable, key=usable.__getitem__)
        dataset.notes.append(
            f"all files were averaged to {usable[path]} s, the spacing of {path}; "
            "run the finer ones apart to see more in them"
        )
    return max(usable.values(), default=3600 if intervals else 60)


def _file_intervals(files: Sequence[PowerFile]) -> dict[str, int | None]:
    """By path: the interval that suits most of a file's meters, or None if no interval does."""
    files, intervals = [file for file in files if file.has_mains], {}
    for file in files[:: len(files) // _FILES + 1]:
        if times := sorted(_first_times(file), key=interval_for):
            interval_s = interval_for(usual := times[len(times) // 2])
            intervals[file.path] = None if too_coarse(usual, interval_s) else interval_s
    return intervals


def _first_times(file: PowerFile) -> Iterator[np.ndarray]:
    for block in read_power_file(file, STORAGE):
        if isinstance(block, ReadingBlock) and MAINS in block.watts:
            known = np.flatnonzero(np.isfinite(block.watts[MAINS]))
            for rows in group_rows(block.codes[known])[:_METERS]:
                if len(rows) >= _LEAST_READINGS:
                    yield block.time_ns[known[rows]]
            return
