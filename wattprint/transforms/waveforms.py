"""The waveform branch: samples, windows, events, images, features, names."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import apache_beam as beam
import numpy as np

from wattprint.models import Identifier
from wattprint.schemas import Events, Reject, Waveform
from wattprint.signal.events import MIN_STEP_W, events_or_reject
from wattprint.signal.windows import WaveformWindowing
from wattprint.transforms.base import Transform, count, model_time, split_rejects, tagged
from wattprint.transforms.shared_model import Folder, SharedModel
from wattprint.transforms.windows import GatherWindows

_LOGGER = logging.getLogger(__name__)


@dataclass(eq=False)
class WindowWaveforms(Transform):
    """``Waveform`` blocks in any order and cut, to windows with a few seconds of context.

    Set ``gathered`` if each block holds all of its meter's samples in and around its span, or is a
    whole recording. That saves the shuffle. The window's length does not change the events.
    """

    window_s: int = WaveformWindowing.length_s
    gathered: bool = False

    def expand(self, blocks: beam.PCollection) -> beam.PCollection:
        return blocks | GatherWindows(WaveformWindowing(self.window_s), self.gathered)


@dataclass(eq=False)
class ExtractCycles(Transform):
    """Windows to ``Events``, each with one cycle of the load that switched.

    A window that holds no mains voltage is logged. With ``with_rejects`` it becomes a ``Reject``
    instead, and the result is the pair ``events, rejects``.
    """

    min_step_w: float = MIN_STEP_W
    with_rejects: bool = False

    def expand(self, windows: beam.PCollection) -> Any:
        events, rejects = split_rejects(windows, beam.FlatMap(_extract_cycles, self.min_step_w))
        if self.with_rejects:
            return events, rejects
        rejects | beam.Map(_log)
        return events


@dataclass(eq=False)
class EncodeTrajectories(Transform):
    """Adds each event's colour V-I image."""

    model: Identifier | Folder

    def expand(self, events: beam.PCollection) -> beam.PCollection:
        return events | beam.Map(_encode, SharedModel(self.model, Identifier))


@dataclass(eq=False)
class ExtractFeatures(Transform):
    """Adds each image's features."""

    model: Identifier | Folder

    def expand(self, events: beam.PCollection) -> beam.PCollection:
        return events | beam.Map(_extract_features, SharedModel(self.model, Identifier))


@dataclass(eq=False)
class ClassifyAppliances(Transform):
    """Adds each event's appliance and confidence."""

    model: Identifier | Folder

    def expand(self, events: beam.PCollection) -> beam.PCollection:
        return events | beam.Map(_classify, SharedModel(self.model, Identifier))


def _extract_cycles(window: Waveform, min_step_w: float) -> Iterator[Any]:
    count("samples", len(window))
    with model_time():
        found = events_or_reject(window, min_step_w)
    if isinstance(found, Reject):
        count("rejected_windows")
    else:
        count("events", len(found))
    yield tagged(found)


def _log(reject: Reject) -> None:
    _LOGGER.warning("%s", reject)


@model_time()
def _encode(events: Events, model: SharedModel) -> Events:
    return replace(events, images=model.get().encode(events.signatures))


@model_time()
def _extract_features(events: Events, model: SharedModel) -> Events:
    if events.images is None:
        raise ValueError("ExtractFeatures must come after EncodeTrajectories")
    return replace(events, features=model.get().extract(events.images))


@model_time()
def _classify(events: Events, model: SharedModel) -> Events:
    if events.features is None:
        raise ValueError("ClassifyAppliances must come after ExtractFeatures")
    scores = model.get().classify(events.features)
    names = np.array(model.get().appliances_)[scores.argmax(axis=1)]
    return replace(events, appliance=names, confidence=scores.max(axis=1))
