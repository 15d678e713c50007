"""Sub-metered power in memory, for training and scoring."""

from collections import defaultdict
from collections.abc import Callable, Iterable

import numpy as np

from wattprint.data.layouts.layout import EXPORT, IMPORT, MAINS, SOLAR
from wattprint.data.power import read_power_file
from wattprint.data.sources import PowerFile
from wattprint.schemas import InputError, PowerSeries, Reject
from wattprint.schemas.storage import LOCAL, Storage
from wattprint.signal.grid import add_channels, interval_for, too_coarse, values_at
from wattprint.signal.resample import held_means
from wattprint.signal.runs import group_rows

OnReject = Callable[[Reject], None]
_Raw = list[tuple[np.ndarray, np.ndarray]]


def refuse(reject: Reject) -> None:
    """Raise a reject as an error, which is what happens to bad rows by default."""
    raise InputError(str(reject))


def load_power(
    files: Iterable[PowerFile],
    interval_s: int | None = None,
    storage: Storage = LOCAL,
    on_reject: OnReject = refuse,
    on_note: Callable[[str], None] | None = None,
) -> list[PowerSeries]:
    """Read each meter's mains and appliances into memory, averaged over one grid of intervals.

    Args:
        files: The ``power`` of a dataset from :func:`~wattprint.data.discover`.
        interval_s: The length of an interval. By default it is a minute, or longer if the readings
            are further apart.
        storage: Where the files lie.
        on_reject: Takes each row that cannot be used. By default such a row raises ``InputError``.
        on_note: Takes a sentence for each doubt about a file's readings, such as about their unit.

    Returns:
        A series for each meter. A house's channels with one label are added up. Solar power is
        in ``measured``.
    """
    raw: dict[str, dict[str, dict[str, _Raw]]] = defaultdict(lambda: defaultdict(dict))
    spellings: dict[str, str] = {}
    for file in files:
        if not file.channel and not file.has_mains:
            raise InputError(f"{file.path} has no column of mains, which training and scoring need")
        for block in read_power_file(file, storage, appliances=True, on_note=on_note):
            if isinstance(block, Reject):
                on_reject(block)
                continue
            for rows in group_rows(block.codes):
                meter, time_ns = block.meters[block.codes[rows[0]]], block.time_ns[rows]
                for name, watts in block.watts.items():
                    if name in (IMPORT, EXPORT):
                        continue
                    channels = raw[meter][spellings.setdefault(name.casefold(), name)]
                    channel = channels.setdefault(file.path + file.node if file.channel else "", [])
                    channel.append((time_ns, watts[rows]))

    raw = {meter: columns for meter, columns in raw.items() if MAINS in columns}
    if not raw:
        raise InputError("no reading of mains could be used")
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
        sums[name] = add_channels([held_means(t, watts, interval_s) for t, watts in joined])
    index, mains = sums.pop(MAINS)
    appliances = {name: values_at(channel, index) for name, channel in sums.items()}
    metered = {name: watts for name, watts in appliances.items() if np.isfinite(watts).any()}
    measured = {SOLAR: 0 - metered.pop(SOLAR)} if SOLAR in metered else {}
    return PowerSeries(meter, interval_s, index, mains, metered, measured=measured)
