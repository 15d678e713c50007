"""The JSON messages that a stream sends: estimates, events and alerts."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Literal

import msgspec
import numpy as np

from wattprint.schemas.alerts import Alert, alert_fields, alert_times_ns
from wattprint.schemas.events import Events
from wattprint.schemas.records import EarlySeries, FleetSeries

VERSION = 1

_encode = msgspec.json.Encoder().encode


def encode_results(results: FleetSeries | Events) -> Iterator[tuple[str, bytes]]:
    """Yield the meter and the message for each interval, or for each classified event."""
    if isinstance(results, FleetSeries):
        meters = [results.meters[code] for code in results.codes.tolist()]
        rows = np.column_stack(list(results.appliances.values())).tolist()
        filled = np.zeros(len(rows), bool) if results.filled is None else results.filled
        shared = {"interval_s": results.interval_s, "model": results.model}
        shared["final"] = not isinstance(results, EarlySeries)
        fields = [
            {"watts": _known(results.appliances, row), "filled": is_filled} | shared
            for row, is_filled in zip(rows, filled.tolist(), strict=True)
        ]
        times = names = _spelled(results.time_ns, "s")
    else:
        meters, times = [results.meter] * len(results), _spelled(results.time_ns, "us")
        keys = "change", "appliance", "confidence", "watts", "phase"
        columns = [getattr(results, key).tolist() for key in keys]
        fields = [dict(zip(keys, row, strict=True)) for row in zip(*columns, strict=True)]
        names, seen = [], Counter[str]()
        for time in times:
            names.append(f"{time}/{seen[time]}")
            seen[time] += 1
    for meter, time, name, body in zip(meters, times, names, fields, strict=True):
        head = {"version": VERSION, "id": f"{meter}/{name}", "meter": meter, "time": time}
        yield meter, _encode(head | body)


def _known(names: Iterable[str], row: list[float]) -> dict[str, float]:
    return {name: watts for name, watts in zip(names, row, strict=True) if not math.isnan(watts)}


def encode_alert(alert: Alert) -> tuple[str, bytes]:
    """Return an alert's id, which changes only when it turns critical, and its message."""
    times = {
        key: None if time_ns is None else _spelled(np.array([time_ns]), "s")[0]
        for key, time_ns in alert_times_ns(alert).items()
    }
    name = f"{alert.meter}/{times['critical_at'] or times['time']}/{alert.hazard}"
    head = {"version": VERSION, "id": name} | times
    return name, _encode(head | alert_fields(alert))


class _Named(msgspec.Struct):
    id: str


def decode_id(value: bytes | None) -> str | None:
    """Return the id of the result in a message, or None if it has none."""
    try:
        return msgspec.json.decode(value or b"", type=_Named).id
    except msgspec.DecodeError, UnicodeError, RecursionError:
        return None


def _spelled(time_ns: np.ndarray, unit: Literal["s", "us"]) -> list[str]:
    return np.datetime_as_string(time_ns.view("datetime64[ns]"), unit, "UTC").tolist()
