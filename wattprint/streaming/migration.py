"""Reading the state of a power stream in format 1.

That format kept *tracks* of readings and means for each meter. The readings whose rows were not
final yet are taken as if they had just arrived. All else is in the results folder.
"""

import itertools
from array import array
from typing import Any

import msgspec

from wattprint.streaming.meter import LiveMeter


class _Version(msgspec.Struct):
    format_version: int


def is_version_1(part: bytes) -> bool:
    return msgspec.msgpack.decode(part, type=_Version).format_version == 1


def live_meters(part: bytes) -> dict[str, LiveMeter]:
    """Return the meters of a saved part, each with its unfinished readings as incoming."""
    meters = {}
    for name, (mains, battery, _watch) in msgspec.msgpack.decode(part)["meters"].items():
        meters[name] = meter = LiveMeter()
        for channel, saved in (meter.mains, mains), (meter.battery, battery):
            for track in saved[0] if saved else ():
                channel.incoming += _unfinished_readings(track)
    return meters


def _unfinished_readings(track: list[Any]) -> array:
    interval_s, (open_intervals, pending, index, means) = track[0], track[7:11]
    mean_of = dict(zip(array("d", index), array("d", means), strict=True))
    readings = array("d")
    for number in array("d", pending):
        readings.extend((number * interval_s, mean_of[number], 0))
    for _, stored in sorted(open_intervals.items()):
        for time_s, watts in itertools.batched(array("d", stored), 2, strict=True):
            readings.extend((time_s, watts, 0))
    return readings
