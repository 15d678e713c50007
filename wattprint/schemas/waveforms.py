"""Blocks of voltage and current samples, and the clock that numbers the samples."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from wattprint.schemas.errors import InputError
from wattprint.schemas.records import SECOND_NS, Span

MIN_SAMPLE_RATE = 1_000
MAX_SAMPLE_RATE = 1_000_000
MAX_PHASES = 3


@dataclass(frozen=True, eq=False)
class Waveform:
    """One meter's evenly spaced samples of voltage and current.

    Parameters
    ----------
    meter : str
    sample_rate : float
        The samples in a second.
    voltage, current : (n,) arrays, or (phases, n) for two legs or three phases
        Volts and amperes, with NaN where a sample is missing. Each voltage is against neutral.
    start_ns : int
        The first sample's time, in Unix nanoseconds.
    span : Span, optional
        The time to give results for. Samples outside it are only context.
    source : str
        The file or topic that the samples came from, to name in a reject.
    """

    meter: str
    sample_rate: float
    voltage: np.ndarray
    current: np.ndarray
    start_ns: int = 0
    span: Span | None = None
    source: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "sample_rate", float(self.sample_rate))
        object.__setattr__(self, "start_ns", int(self.start_ns))
        object.__setattr__(self, "voltage", _as_samples(self.voltage))
        object.__setattr__(self, "current", _as_samples(self.current))
        shape = self.voltage.shape
        if shape != self.current.shape or shape[:-1] not in ((), (2,), (MAX_PHASES,)):
            raise InputError(
                f"meter {self.meter}: voltage and current must be equally long vectors, "
                f"or have a row each for up to {MAX_PHASES} phases"
            )
        check_sample_rate(self.sample_rate, f"meter {self.meter}")

    def __len__(self) -> int:
        return self.voltage.shape[-1]

    @property
    def phases(self) -> int:
        """The number of phases or legs."""
        return len(self.voltage) if self.voltage.ndim > 1 else 1

    def each_phase(self) -> list[Self]:
        """Return a single-phase waveform for each phase, without copying the samples."""
        if self.phases == 1:
            return [self]
        rows = zip(self.voltage, self.current, strict=True)
        return [replace(self, voltage=voltage, current=current) for voltage, current in rows]

    @property
    def first_sample(self) -> int:
        """The number of the first sample, counted from the epoch."""
        return sample_at(self.start_ns, self.sample_rate)

    @property
    def stop_ns(self) -> int:
        """The time at which the sample after the last would be taken, in Unix nanoseconds."""
        return time_of_sample(self.first_sample + len(self), self.sample_rate)

    def take(self, start: int, stop: int) -> Self:
        """Return the samples from position ``start`` up to ``stop``, without copying them."""
        start, stop = max(int(start), 0), max(int(stop), 0)
        return type(self)(
            self.meter,
            self.sample_rate,
            self.voltage[..., start:stop],
            self.current[..., start:stop],
            time_of_sample(self.first_sample + start, self.sample_rate),
            source=self.source,
        )


def _as_samples(values: np.ndarray) -> np.ndarray:
    """Return float32 samples whose rows are each contiguous. A single row becomes a vector."""
    samples = np.atleast_1d(np.asarray(values, np.float32))
    samples = samples[0] if samples.shape[:-1] == (1,) else samples
    return samples if samples.strides[-1] == samples.itemsize else np.ascontiguousarray(samples)


def sample_at(time_ns: int, sample_rate: float) -> int:
    """Return the number of the sample nearest to a time, counted from the Unix epoch.

    It uses integers, because a float cannot hold a Unix time to within one sample.
    """
    numerator, denominator = sample_rate.as_integer_ratio()
    denominator *= SECOND_NS
    # A time is rounded up only from a little past the middle. A clock often starts exactly between
    # two samples, and rounding that start to the nanosecond must not decide which one it gets.
    return (time_ns * numerator * 1000 + denominator * 497) // (denominator * 1000)


def time_of_sample(sample: int, sample_rate: float) -> int:
    """Return the Unix nanosecond of a sample, given its number counted from the epoch."""
    numerator, denominator = sample_rate.as_integer_ratio()
    return (2 * int(sample) * SECOND_NS * denominator + numerator) // (2 * numerator)


def check_sample_rate(sample_rate: float, where: str) -> None:
    """Raise ``InputError``, starting with ``where``, if a rate in Hz is not supported."""
    if not MIN_SAMPLE_RATE <= sample_rate <= MAX_SAMPLE_RATE:
        raise InputError(
            f"{where}: the sample rate is {sample_rate:,.6g} Hz, but must lie between "
            f"{MIN_SAMPLE_RATE:,} and {MAX_SAMPLE_RATE:,} Hz"
        )
