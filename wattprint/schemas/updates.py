"""The records that hazard detection passes to the results folder: alerts and checkpoints."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from wattprint.schemas.alerts import Alert, BatteryStatus
from wattprint.schemas.records import Span
from wattprint.schemas.site import Ratings


class Checkpoint(NamedTuple):
    """A meter's ``Watch`` at the start of a UTC day, from which it can be followed again."""

    day: int
    fingerprint: str
    """A digest of the limits and the model that it was taken with."""
    state: bytes


class BatteryUpdate(NamedTuple):
    """The outcome of following one meter's battery through new or corrected readings."""

    meter: str
    replaced: Span
    """The time in which this update's alerts and checkpoints replace the stored ones."""
    alerts: list[Alert]
    """The latest version of each alert that is new, or whose episode was open at the start."""
    checkpoints: list[Checkpoint]
    status: BatteryStatus | None
    ratings: Ratings | None
    """The limits from the site file, or None if that gives the meter no battery."""
    held_ns: Sequence[int] = ()
    """The times of earlier alerts to replace too: those still held back at that span's start."""
    open_ns: Sequence[int] = ()
    """The times of those among ``alerts`` that an earlier update has raised already."""

    @property
    def raised(self) -> int:
        """The number of alerts that are new."""
        return len(self.alerts) - len(self.open_ns)


class BatteryUpdates(msgspec.Struct, array_like=True):
    """The updates of several meters, as one element of a pipeline."""

    updates: list[BatteryUpdate]

    @property
    def alerts(self) -> list[Alert]:
        """The alerts of all the updates."""
        return [alert for update in self.updates for alert in update.alerts]
