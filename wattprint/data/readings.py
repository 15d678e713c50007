"""The blocks of readings that every reader of power yields."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from wattprint.schemas import PowerReadings, Reject
from wattprint.signal.runs import group_rows


@dataclass(frozen=True, eq=False)
class ReadingBlock:
    """Readings in any order, as (rows,) arrays. Row ``k`` belongs to ``meters[codes[k]]``."""

    meters: list[str]
    codes: np.ndarray
    time_ns: np.ndarray
    watts: dict[str, np.ndarray]
    """The watts of some quantities, with NaN where a row has none. Apart from appliances they are
    ``mains``, ``battery``, and the never negative ``solar``, ``import`` and ``export``."""
    filled: np.ndarray | None = None
    """True for each row that the reader made up by spreading energy over a long interval or a gap,
    rather than read. It is None if there is no such row."""
    length_ns: np.ndarray | None = None
    """The length of the interval that each row is the mean power of, or None for samples."""
    rejected: dict[str, np.ndarray] = field(default_factory=dict)
    """For a quantity with rejected samples, which of its NaNs they are, rather than blanks."""

    def by_meter(self, channel: str) -> Iterator[PowerReadings]:
        """Yield each meter's readings of a quantity, with NaN where one must hold no longer."""
        watts, length_ns = self.watts[channel], self.length_ns
        readings = PowerReadings("", self.time_ns, watts, filled=self.filled, channel=channel)
        kept = np.flatnonzero(np.isfinite(watts) | self.rejected.get(channel, False))
        for members in group_rows(self.codes if len(kept) == len(watts) else self.codes[kept]):
            rows = slice(None) if len(members) == len(watts) else kept[members]
            part = replace(readings.take(rows), meter=self.meters[self.codes[kept[members[0]]]])
            yield part if length_ns is None else _with_ends(part, length_ns[rows])


def _with_ends(means: PowerReadings, length_ns: np.ndarray) -> PowerReadings:
    """Mark the end of each interval that no other follows, so that the energy stays exact."""
    end_ns = means.time_ns + length_ns
    end_ns = end_ns[np.append(means.time_ns[1:] - end_ns[:-1] > length_ns[:-1] // 2, True)]
    ends = replace(means, time_ns=end_ns, mains=np.full(len(end_ns), np.nan), filled=None)
    return concatenated([means, ends])


def concatenated(parts: list[PowerReadings]) -> PowerReadings:
    """Join blocks of one meter and channel, with their readings in the given order."""
    if len(parts) == 1:
        return parts[0]
    is_filled = any(part.filled is not None for part in parts)
    return replace(
        parts[0],
        time_ns=np.concatenate([part.time_ns for part in parts]),
        mains=np.concatenate([part.mains for part in parts]),
        filled=np.concatenate([part.filled_mask for part in parts]) if is_filled else None,
    )


def reject_reading(path: str, meter: str, time_ns: int | np.ndarray, reason: str) -> Reject:
    """Make the reject of a reading that is known by its time, or by a start and an end."""
    times = np.datetime_as_string(np.atleast_1d(time_ns).astype("datetime64[ns]"), "s", "UTC")
    return Reject(path, f"meter {meter}, " * bool(meter) + " to ".join(times), reason)
