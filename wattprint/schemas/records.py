"""The blocks of power that pass between transforms, spans of time, and rejected input.

Times are integer nanoseconds since the Unix epoch, in UTC. Positive power is drawn from the grid.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Final, Literal, NamedTuple, Self

import numpy as np

from wattprint.schemas.errors import InputError

SECOND_NS = 1_000_000_000
DAY_S = 86_400
DAY_NS = DAY_S * SECOND_NS
LAST_S = 4_133_980_800
"""Times must lie from 1970 up to this, the end of 2100."""
END_S = LAST_S + 30 * DAY_S
"""A time after every row and alert."""

MAX_VALUE = 1e9

OTHER = "other"
"""The name under which power that belongs to no listed appliance is reported."""
MAINS: Final = "mains"
BATTERY: Final = "battery"
SOLAR: Final = "solar"
BATTERY_INTERVAL_S = 60
"""The grid of a measured battery, whatever the model's."""
BATTERY_BRIDGE = 90
"""A battery's readings may lie this many of those intervals apart, and still belong together."""
UNKNOWN = "unknown"
"""The name for an event that resembles none of the appliances that the model was taught."""

Kind = Literal["power", "waveform"]
Channel = str
"""What a meter's readings of power measure: ``mains``, or a part of it that has its own sensor.
The parts are ``battery`` (positive is charging), ``solar`` (positive is generating), and any
appliance under its name."""


class Span(NamedTuple):
    """The time from ``start_ns`` up to, but not including, ``stop_ns``."""

    start_ns: int
    stop_ns: int

    def holds(self, time_ns: np.ndarray) -> np.ndarray:
        """Return an (n,) mask of the times, in Unix nanoseconds, that lie within the span."""
        return (time_ns >= self.start_ns) & (time_ns < self.stop_ns)

    @classmethod
    def of_seconds(cls, start_s: int, stop_s: int) -> Span:
        """Return the span between two Unix seconds."""
        return cls(int(start_s) * SECOND_NS, int(stop_s) * SECOND_NS)


ALL_TIME = Span.of_seconds(0, END_S)


@dataclass(frozen=True, eq=False)
class PowerReadings:
    """One meter's readings of power, in any order, with repeats and gaps.

    Parameters
    ----------
    meter : str
    time_ns : (n,) array of int64 or datetime64
    mains : (n,) array
        Watts. Each holds until the next, so NaN says that the power is not known from there on.
    span : Span, optional
        The time to give results for. Readings outside it are only context.
    filled : (n,) array of bool, optional
        True for each reading that a file's reader made up, such as by spreading a day's energy.
    arrival : int or (n,) array of int64
        When the readings arrived, in Unix nanoseconds. Where two claim one time, the later wins.
    source : int
        The id of the file that the readings came from, or 0.
    channel : str
        What the watts in the field ``mains`` measure, if not mains. See ``Channel``.
    """

    meter: str
    time_ns: np.ndarray
    mains: np.ndarray
    span: Span | None = None
    filled: np.ndarray | None = None
    arrival: int | np.ndarray = 0
    source: int = 0
    channel: Channel = MAINS

    def __post_init__(self) -> None:
        time_ns = np.asarray(self.time_ns)
        if time_ns.dtype != np.int64:
            time_ns = time_ns.astype("datetime64[ns]", copy=False).view(np.int64)
        object.__setattr__(self, "time_ns", time_ns)
        object.__setattr__(self, "mains", np.asarray(self.mains, np.float64))
        if time_ns.ndim != 1 or time_ns.shape != self.mains.shape:
            raise InputError(f"meter {self.meter}: time_ns and mains must be equally long vectors")

    @property
    def filled_mask(self) -> np.ndarray:
        """``filled``, or all False where that is None."""
        return np.zeros(len(self.mains), bool) if self.filled is None else self.filled

    def take(self, rows: slice | np.ndarray) -> Self:
        """Return a block of only these rows, with no ``span``."""
        filled = None if self.filled is None else self.filled[rows]
        arrival = self.arrival[rows] if isinstance(self.arrival, np.ndarray) else self.arrival
        readings = self.time_ns[rows], self.mains[rows]
        return type(self)(self.meter, *readings, None, filled, arrival, self.source, self.channel)

    def known(self) -> Self:
        """Return the readings that have a value, without the NaNs that only end a hold."""
        return self.take(~np.isnan(self.mains))


@dataclass(frozen=True, eq=False)
class PowerSeries:
    """One meter's mean watts on a regular grid. An interval in a gap is left out.

    Parameters
    ----------
    meter : str
    interval_s : int
    index : (n,) array of int64
        Interval ``index[k]`` starts ``index[k] * interval_s + offset_s`` seconds after the epoch.
    mains : (n,) array
    appliances : dict of (n,) arrays
        Estimated watts, or sub-metered ones with NaN where an appliance was not metered.
    span : Span, optional
        The time to give results for. Rows outside it are only context.
    offset_s : int
        It is 1,800 for hourly readings in a zone such as India's, and otherwise mostly 0.
    filled : (n,) array of bool, optional
        True for each interval that has no reading of its own.
    model : str
        The id of the model that estimated ``appliances``, if one did.
    measured : dict of (n,) arrays
        The parts of mains that need no estimate, with NaN where they were not measured. Solar
        power is negative here. ``Disaggregate`` copies them to ``appliances``.
    """

    meter: str
    interval_s: int
    index: np.ndarray
    mains: np.ndarray
    appliances: dict[str, np.ndarray] = field(default_factory=dict)
    span: Span | None = None
    offset_s: int = 0
    filled: np.ndarray | None = None
    model: str = ""
    measured: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def time_ns(self) -> np.ndarray:
        """The (n,) starts of the intervals, in Unix nanoseconds."""
        return (self.index * self.interval_s + self.offset_s) * SECOND_NS

    def in_span(self) -> np.ndarray:
        """Return a mask of the rows that are not just context."""
        return self.span.holds(self.time_ns) if self.span else np.ones(len(self.index), bool)

    @property
    def load(self) -> np.ndarray:
        """The (n,) watts that are left for a model to split: mains without what is measured."""
        return self.mains - sum(map(np.nan_to_num, self.measured.values()))

    def take(self, rows: slice | np.ndarray) -> Self:
        """Return a series of only these rows, with no ``span``."""
        return replace(self, span=None, **_taken(self, rows))


@dataclass(frozen=True, eq=False)
class FleetSeries:
    """Several :class:`PowerSeries` on one grid, joined into one block.

    A live stream has a row or two for each meter at a time, which is too little for a block of its
    own. Row ``k`` belongs to ``meters[codes[k]]``, whose span is ``spans[codes[k]]``.
    """

    meters: list[str]
    spans: list[Span]
    codes: np.ndarray
    interval_s: int
    index: np.ndarray
    mains: np.ndarray
    appliances: dict[str, np.ndarray] = field(default_factory=dict)
    offset_s: int = 0
    filled: np.ndarray | None = None
    model: str = ""
    measured: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def of(cls, windows: Sequence[PowerSeries]) -> Self:
        """Join windows that have the same interval and offset. Appliances are left out."""
        counts = [len(window.index) for window in windows]
        filled = [
            np.zeros(count, bool) if window.filled is None else window.filled
            for window, count in zip(windows, counts, strict=True)
        ]
        stops, measured = np.cumsum(counts), dict[str, np.ndarray]()
        for window, stop in zip(windows, stops.tolist(), strict=True):
            for name, watts in window.measured.items():
                if name not in measured:
                    measured[name] = np.full(stops[-1], np.nan)
                measured[name][stop - len(watts) : stop] = watts
        return cls(
            meters=[window.meter for window in windows],
            spans=[window.span or ALL_TIME for window in windows],
            codes=np.repeat(np.arange(len(windows), dtype=np.int32), counts),
            interval_s=windows[0].interval_s,
            index=np.concatenate([window.index for window in windows]),
            mains=np.concatenate([window.mains for window in windows]),
            offset_s=windows[0].offset_s,
            filled=np.concatenate(filled),
            measured=measured,
        )

    @property
    def time_ns(self) -> np.ndarray:
        """The (n,) starts of the intervals, in Unix nanoseconds."""
        return (self.index * self.interval_s + self.offset_s) * SECOND_NS

    def in_span(self) -> np.ndarray:
        """Return a mask of the rows that are not just context."""
        (starts_ns, stops_ns), time_ns = np.array(self.spans).T, self.time_ns
        return (starts_ns[self.codes] <= time_ns) & (time_ns < stops_ns[self.codes])

    def take(self, rows: slice | np.ndarray) -> Self:
        """Return a block of only these rows."""
        return replace(self, codes=self.codes[rows], **_taken(self, rows))


def _taken(series: PowerSeries | FleetSeries, rows: slice | np.ndarray) -> dict[str, Any]:
    return {
        "index": series.index[rows],
        "mains": series.mains[rows],
        "appliances": {name: watts[rows] for name, watts in series.appliances.items()},
        "measured": {name: watts[rows] for name, watts in series.measured.items()},
        "filled": None if series.filled is None else series.filled[rows],
    }


class EarlySeries(FleetSeries):
    """A stream's newest rows, which lack their look-ahead. They are sent, but not stored."""


class BatteryPower(FleetSeries):
    """Measured batteries' mean watts in each minute, in the field ``mains``."""


@dataclass(frozen=True)
class Reject:
    """Input that cannot be used: where it came from, why, and the input itself."""

    source: str
    place: str
    reason: str
    input: str = ""
    time_ns: int | None = None
    """A message's timestamp, or a window's start."""
    meter: str = field(default="", compare=False)
    reading_ns: int | None = field(default=None, compare=False)
    """For a table's row that has a time but no usable value: that time, and any meter it names."""

    def __str__(self) -> str:
        return f"{self.source}{', ' if self.place else ''}{self.place}: {self.reason}"
