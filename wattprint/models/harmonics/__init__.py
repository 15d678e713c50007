"""The default for waveforms."""

from wattprint.models.harmonics.estimator import HarmonicIdentifier

__all__ = ["HarmonicIdentifier"]
