"""The Beam transforms.

    waveforms | WindowWaveforms() | ExtractCycles()
              | EncodeTrajectories(model) | ExtractFeatures(model) | ClassifyAppliances(model)
              | FollowLoads(model, site)

    readings | WindowPower(model) | Disaggregate(model) | DetectHazards(model, site)

A ``model`` is a fitted estimator, or the path of a model folder that the workers can reach.
``wattprint.pipelines.graph`` puts them together as wattprint's own jobs run them.
"""

from wattprint.transforms.hazards import DetectHazards
from wattprint.transforms.loads import FollowLoads
from wattprint.transforms.power import Disaggregate, WindowPower
from wattprint.transforms.sources import ReadRecordings
from wattprint.transforms.waveforms import (
    ClassifyAppliances,
    EncodeTrajectories,
    ExtractCycles,
    ExtractFeatures,
    WindowWaveforms,
)

__all__ = [
    "ClassifyAppliances",
    "DetectHazards",
    "Disaggregate",
    "EncodeTrajectories",
    "ExtractCycles",
    "ExtractFeatures",
    "FollowLoads",
    "ReadRecordings",
    "WindowPower",
    "WindowWaveforms",
]
