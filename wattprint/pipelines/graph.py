"""The pipeline: the one graph that every backfill and stream runs, on any runner.

::

    waveforms - WindowWaveforms - ExtractCycles - EncodeTrajectories - ExtractFeatures
                                - ClassifyAppliances - FollowLoads -+- events
                                                                    |
           +------- readings of mains and of named appliances ------+
           |
    power -+- WindowPower -+- windows of mains - Disaggregate - estimates
                           +- changes to batteries' readings - DetectHazards - alerts
                           +- merged readings, which are stored for later runs

    input that cannot be used, with the reason - rejects

``DetectHazards`` does not come after ``Disaggregate``, so that an alert waits for no look-ahead.
A backfill and a stream differ only in their sources and sinks, and in passing ``live``.
"""

from dataclasses import dataclass, field

import apache_beam as beam

from wattprint.io.shared_model import ModelSource
from wattprint.models import Disaggregator, Identifier
from wattprint.runners.merging import merged, with_ticks
from wattprint.schemas.site import Site
from wattprint.streaming.step import LiveSettings
from wattprint.transforms import (
    ClassifyAppliances,
    DetectHazards,
    Disaggregate,
    EncodeTrajectories,
    ExtractCycles,
    ExtractFeatures,
    FollowLoads,
    WindowPower,
    WindowWaveforms,
)
from wattprint.transforms.base import Transform

Results = dict[str, beam.PCollection]
"""Named collections of records."""


@dataclass(eq=False)
class IdentifyAppliances(Transform):
    """Names the appliances that switch in waveforms, giving ``events`` and ``readings`` of power.

    The readings are for ``AnalysePower``. A backfill also gets each meter's ``outcomes``.

    Args:
        model: The identifier.
        site: The user's names for devices.
        out: The results folder, which holds each meter's clamps and devices.
        gathered: Set this if each block is a whole recording, or has the samples around its span.
            The blocks then need no shuffle to be joined.
        live: The settings of a stream, whose elements are batches of messages.
    """

    model: ModelSource[Identifier]
    site: Site = field(default_factory=Site)
    out: str | None = None
    gathered: bool = False
    live: LiveSettings | None = None

    def expand(self, waveforms: beam.PCollection) -> Results:
        waveforms, ticks = with_ticks(waveforms)
        windowed = waveforms | WindowWaveforms(gathered=self.gathered, live=self.live)
        results = dict(windowed) if self.live else {"windows": windowed}
        events, unusable = results.pop("windows") | ExtractCycles(with_rejects=True)
        followed = (
            events
            | EncodeTrajectories(self.model)
            # Beam sends a part-filled batch on only at the end of a bundle. In a local stream that
            # is when files are written, minutes later, so a stream does not batch its events.
            | ExtractFeatures(self.model, 1 if self.live else ExtractFeatures.batch_size)
            | ClassifyAppliances(self.model)
            | FollowLoads(self.model, self.site, self.out, self.live, ticks)
        )
        return results | followed | {"unusable": unusable}


@dataclass(eq=False)
class AnalysePower(Transform):
    """Splits mains among appliances and watches batteries, giving ``estimates`` and ``alerts``.

    It takes a collection of readings, or a tuple of them as ``merged`` describes.

    Args:
        model: The disaggregator.
        site: The batteries' limits.
        out: The results folder, which holds each meter's earlier readings.
        live: The settings of a stream, whose elements are batches of readings.
    """

    model: ModelSource[Disaggregator]
    site: Site
    out: str
    live: LiveSettings | None = None

    def expand(self, inputs: beam.PCollection | tuple[beam.PCollection, ...]) -> Results:
        readings = merged(inputs, "Merge") if isinstance(inputs, tuple) else inputs
        results = dict(readings | WindowPower(self.model, out=self.out, live=self.live))
        windows, changes = results.pop("windows"), results.pop("changes")
        # No warning is logged for a meter that reads too seldom for the model, because the
        # backfill or stream tells the user itself, and records it in the results folder.
        estimates = windows | Disaggregate(self.model, warn=False)
        alerts = changes | DetectHazards(self.model, self.site, out=self.out, live=self.live)
        return results | {"estimates": estimates, "alerts": alerts}
