"""Records, result schemas and errors."""

from wattprint.schemas.errors import InputError, ModelError, WattprintError
from wattprint.schemas.records import Events, PowerReadings, PowerSeries, Reject, Span, Waveform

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
