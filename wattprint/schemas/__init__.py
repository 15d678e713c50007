"""Records, result schemas and errors."""

from wattprint.schemas.errors import InputError, ModelError, WattprintError
from wattprint.schemas.events import Events
from wattprint.schemas.records import PowerReadings, PowerSeries, Reject, Span
from wattprint.schemas.waveforms import Waveform

__all__ = [
    "Events",
    "InputError",
    "ModelError",
    "PowerReadings",
    "PowerSeries",
    "Reject",
    "Span",
    "WattprintError",
    "Waveform",
]
