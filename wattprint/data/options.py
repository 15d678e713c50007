"""What a user can tell the readers about files that do not say it themselves."""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from wattprint.schemas import InputError
from wattprint.schemas.records import check_sample_rate


@dataclass(frozen=True)
class ReadOptions:
    sample_rate: float | None = None
    """Hertz, for waveform tables with no ``time`` column."""
    timezone: str | None = None
    """For times that name no zone, such as ``Europe/Berlin``."""
    day_first: bool | None = None
    """For dates such as 01/02/2024, where no other row settles it."""

    def __post_init__(self) -> None:
        if self.sample_rate is not None:
            check_sample_rate(self.sample_rate, "--sample-rate")
        if self.timezone is not None:
            try:
                pc.assume_timezone(pa.array([0], pa.timestamp("s")), self.timezone)
            except pa.ArrowInvalid:
                raise InputError(
                    f"--timezone: {self.timezone!r} is not a zone such as UTC or Europe/Berlin"
                ) from None


DEFAULT_OPTIONS = ReadOptions()
