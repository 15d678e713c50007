"""What is remembered of one meter's battery from one batch of readings to the next."""

import msgspec

from wattprint.models.hazards.alerts import OpenEpisodes
from wattprint.models.hazards.charger.watching import LatestWindow
from wattprint.models.hazards.recent import RecentReadings
from wattprint.models.hazards.recognition import Search

LAYOUT_VERSION = 4
"""Raise this whenever a stored ``Watch`` would no longer lead to the same alerts."""


class Watch(msgspec.Struct, array_like=True, gc=False):
    """All that a ``Watcher`` remembers of one meter. Start each meter with an empty ``Watch()``.

    It takes some kilobytes, and ``msgspec.msgpack`` can store it and read it back. The byte arrays
    are NumPy records, which the compiled loops change in place.

    Attributes:
        until_s: The end of the last reading that was followed, in Unix seconds.
        last_was_measured: Whether that reading came from the battery's own meter.
        mains_from_s: Mains is passed over before this time, because the battery was measured.
        measured: The ``MEASURED`` record, once there has been a measured reading.
        recent_battery: The latest measured readings.
        estimated: The ``ESTIMATED`` record, once there has been a reading of mains.
        hypotheses: The beam search's ``HYPOTHESIS`` records.
        recent_mains: The latest readings of mains.
        search: The search for the model's battery in mains. It is None once the battery is known
            to be there, from the site file or from the readings.
        open_measured, open_estimated: The episodes that are going on, of each of the two records.
        window: The latest window of mains, if a charger is sought in it.
    """

    until_s: int | None = None
    last_was_measured: bool = False
    mains_from_s: int | None = None
    measured: bytearray = msgspec.field(default_factory=bytearray)
    recent_battery: RecentReadings = msgspec.field(default_factory=RecentReadings)
    estimated: bytearray = msgspec.field(default_factory=bytearray)
    hypotheses: bytearray = msgspec.field(default_factory=bytearray)
    recent_mains: RecentReadings = msgspec.field(default_factory=RecentReadings)
    search: Search | None = msgspec.field(default_factory=Search)
    open_measured: OpenEpisodes = msgspec.field(default_factory=OpenEpisodes)
    open_estimated: OpenEpisodes = msgspec.field(default_factory=OpenEpisodes)
    window: LatestWindow = msgspec.field(default_factory=LatestWindow)
