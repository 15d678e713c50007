"""The result tables, and how records become their rows."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from wattprint.schemas.records import Events, FleetSeries, PowerSeries, Reject

FORMAT_VERSION = 1
VERSION_KEY = "wattprint.format_version"

_TIME = pa.timestamp("us", "UTC")
# Dictionaries keep blocks small in memory. In Parquet they are plain strings.
_NAME = pa.dictionary(pa.int32(), pa.string())

POWER = pa.schema({"meter": _NAME, "time": _TIME, "appliance": _NAME, "watts": pa.float64()})
EVENTS = pa.schema(
    {
        "meter": pa.string(),
        "time": _TIME,
        "change": pa.string(),
        "appliance": pa.string(),
        "confidence": pa.float64(),
        "watts": pa.float64(),
    }
)
REJECTS = pa.schema(
    dict.fromkeys(["source", "place", "reason", "input"], pa.string()) | {"time": _TIME}
)


def power_table(estimates: PowerSeries | FleetSeries) -> pa.Table:
    """A row for each interval and appliance."""
    count, names = len(estimates.index), list(estimates.appliances)
    if isinstance(estimates, FleetSeries):
        codes, meters = estimates.codes, estimates.meters
    else:
        codes, meters = np.zeros(count, np.int32), [estimates.meter]
    columns = [
        pa.DictionaryArray.from_arrays(np.repeat(codes, len(names)), meters),
        np.repeat(estimates.time_ns // 1000, len(names)),
        pa.DictionaryArray.from_arrays(
            np.tile(np.arange(len(names), dtype=np.int32), count), names
        ),
        np.column_stack(list(estimates.appliances.values())).ravel(),
    ]
    return pa.table(columns, schema=POWER)


def events_table(events: Events) -> pa.Table:
    """A row for each classified event."""
    if events.appliance is None:
        raise ValueError("these events are not classified yet")
    columns = [
        [events.meter] * len(events),
        events.time_ns // 1000,
        events.change.tolist(),
        events.appliance.tolist(),
        events.confidence,
        events.watts,
    ]
    return pa.table(columns, schema=EVENTS)


def rejects_table(rejects: Sequence[Reject]) -> pa.Table:
    rows = [
        vars(reject) | {"time": reject.time_ns and reject.time_ns // 1000} for reject in rejects
    ]
    return pa.Table.from_pylist(rows, REJECTS)
