"""The result tables, and how records become their rows."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from wattprint.schemas.events import Events
from wattprint.schemas.records import BatteryPower, FleetSeries, PowerSeries, Reject

FORMAT_VERSION = 2
READABLE_VERSIONS = "1", "2"
VERSION_KEY = "wattprint.format_version"

TIME_TYPE = pa.timestamp("us", "UTC")
# Dictionaries keep blocks small in memory. In Parquet they are plain strings.
_NAME = pa.dictionary(pa.int32(), pa.string())

POWER = pa.schema(
    {
        "meter": _NAME,
        "time": TIME_TYPE,
        "appliance": _NAME,
        "watts": pa.float64(),
        "interval_s": pa.int32(),
        "model": _NAME,
        "filled": pa.bool_(),
    }
)
BATTERY_POWER = pa.schema({"meter": _NAME, "time": TIME_TYPE, "watts": pa.float64()})
CIRCUITS = pa.schema(
    {
        "meter": _NAME,
        "time": TIME_TYPE,
        "circuit": _NAME,
        "watts": pa.float64(),
        "interval_s": pa.int32(),
        "source": pa.int64(),
    }
)
EVENTS = pa.schema(
    {
        "meter": pa.string(),
        "time": TIME_TYPE,
        "change": pa.string(),
        "appliance": pa.string(),
        "confidence": pa.float64(),
        "watts": pa.float64(),
        "trajectory": pa.binary(),
        "phase": pa.string(),
    }
)
TRAJECTORY = np.dtype([("peaks", "<f4", 2), ("path", "i1", (2, 128))])
"""An event's V-I image, as the path that is drawn in it: the peak volts and amperes, then one
cycle of each in 127ths of its peak. Unlike pixels, it is the same for every model."""
REJECTS = pa.schema(
    dict.fromkeys(["source", "place", "reason", "input"], pa.string()) | {"time": TIME_TYPE}
)


def power_table(estimates: PowerSeries | FleetSeries) -> pa.Table:
    """Return the rows of ``power/``: one for each interval and appliance."""
    block = estimates if isinstance(estimates, FleetSeries) else FleetSeries.of([estimates])
    count, names = len(block.index), list(estimates.appliances)
    size = count * len(names)
    columns = [
        pa.DictionaryArray.from_arrays(np.repeat(block.codes, len(names)), block.meters),
        np.repeat(block.time_ns // 1000, len(names)),
        pa.DictionaryArray.from_arrays(
            np.tile(np.arange(len(names), dtype=np.int32), count), names
        ),
        np.column_stack(list(estimates.appliances.values())).ravel(),
        np.full(size, block.interval_s, np.int32),
        pa.DictionaryArray.from_arrays(np.zeros(size, np.int32), [estimates.model]),
        np.zeros(size, bool) if block.filled is None else np.repeat(block.filled, len(names)),
    ]
    table = pa.table(columns, schema=POWER)
    # A measured appliance has no row in an interval in which it has no reading.
    return table.filter(~absent) if (absent := np.isnan(table["watts"].to_numpy())).any() else table


def battery_table(power: BatteryPower) -> pa.Table:
    """Return the rows of ``battery/``: one for each meter and minute."""
    meters = pa.DictionaryArray.from_arrays(power.codes, power.meters)
    return pa.table([meters, power.time_ns // 1000, power.mains], schema=BATTERY_POWER)


def events_table(events: Events) -> pa.Table:
    """Return the rows of ``events/``: one for each classified event."""
    if events.appliance is None:
        raise ValueError("these events are not classified yet")
    columns = [
        [events.meter] * len(events),
        events.time_ns // 1000,
        events.change.tolist(),
        events.appliance.tolist(),
        events.confidence,
        events.watts,
        pack_trajectories(events.signatures[:, :2]) if len(events) else [],
        events.phase.tolist(),
    ]
    return pa.table(columns, schema=EVENTS)


def pack_trajectories(cycles: np.ndarray) -> list[bytes]:
    """Return the ``trajectory`` column for (n, 2, 128) volts and amperes."""
    packed = np.empty(len(cycles), TRAJECTORY)
    packed["peaks"] = peaks = np.abs(cycles).max(axis=2)
    packed["path"] = np.rint(cycles * (127 / np.maximum(peaks, 1e-30))[..., None])
    return packed.view(f"V{TRAJECTORY.itemsize}").tolist()


def unpack_trajectories(values: Sequence[bytes]) -> np.ndarray:
    """Return the (n, 2, 128) volts and amperes in values of the ``trajectory`` column."""
    packed = np.frombuffer(b"".join(values), TRAJECTORY)
    return packed["path"] * (packed["peaks"] / 127)[..., None]


def rejects_table(rejects: Sequence[Reject]) -> pa.Table:
    """Return the rows of ``rejects/``."""
    rows = [
        vars(reject) | {"time": reject.time_ns and reject.time_ns // 1000} for reject in rejects
    ]
    return pa.Table.from_pylist(rows, REJECTS)
