"""The transforms of the waveform branch: samples, windows, events, images, features and names."""

import logging
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import apache_beam as beam
import numpy as np
from apache_beam.utils.windowed_value import WindowedValue

from wattprint.io.metrics import count, model_time
from wattprint.io.shared_model import ModelSource, SharedModel
from wattprint.models import Identifier
from wattprint.runners.stateful import Stateful
from wattprint.schemas import Events, Reject, Waveform
from wattprint.schemas.messages import Message, MessageBatch
from wattprint.signal.events import events_or_reject
from wattprint.signal.steps import MIN_STEP_W
from wattprint.signal.windows import WaveformWindowing
from wattprint.streaming.step import LiveSettings
from wattprint.streaming.waveforms import WaveformStep
from wattprint.transforms.base import Transform, split_rejects, tagged
from wattprint.transforms.coders import typed
from wattprint.transforms.windows import GatherWindows

_LOGGER = logging.getLogger(__name__)


@dataclass(eq=False)
class WindowWaveforms(Transform):
    """Joins ``Waveform`` blocks, in any order and cut, into windows with some seconds of context.

    Args:
        window_s: The length of a window in seconds. It does not change the events.
        gathered: Set this if each block holds all of its meter's samples in and around its span,
            or is a whole recording. That saves the shuffle.
        live: This says that the elements are a stream's ``MessageBatch``es of frames. The result is
            then a dict of the collections ``windows`` and ``rejects``.
    """

    window_s: int = WaveformWindowing.length_s
    gathered: bool = False
    live: LiveSettings | None = None

    def expand(self, blocks: beam.PCollection) -> Any:
        if self.live:
            step = partial(WaveformStep, self.live.waveform_lateness_s)
            outputs = {Waveform: "windows", Reject: "rejects"}
            return blocks | Stateful("waveform", step, _split_frames, outputs)
        gather = GatherWindows(WaveformWindowing(self.window_s), self.gathered)
        return typed(blocks | gather, Waveform)


@dataclass(eq=False)
class ExtractCycles(Transform):
    """Finds the switching ``Events`` in each window, each with the signature of its load.

    Args:
        min_step_w: The smallest change of power, in watts, that counts as an event.
        with_rejects: A window that holds no mains voltage is logged. With this, it becomes a
            ``Reject`` instead, and the result is the pair of events and rejects.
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
    """Adds each event's colour V-I image to ``Events``.

    Args:
        model: A fitted identifier or its folder.
    """

    model: ModelSource[Identifier]

    def expand(self, events: beam.PCollection) -> beam.PCollection:
        return events | beam.Map(_encode, SharedModel(self.model, Identifier))


@dataclass(eq=False)
class ExtractFeatures(Transform):
    """Adds each event's features to ``Events`` that have their images.

    Args:
        model: A fitted identifier or its folder.
        batch_size: The model is given the events of several windows at once, until there are this
            many or the bundle ends.
    """

    model: ModelSource[Identifier]
    batch_size: int = 32

    def expand(self, events: beam.PCollection) -> beam.PCollection:
        model = SharedModel(self.model, Identifier)
        return events | beam.ParDo(_ExtractFeaturesFn(model, self.batch_size))


@dataclass(eq=False)
class ClassifyAppliances(Transform):
    """Adds each event's appliance and confidence to ``Events`` that have their features.

    Args:
        model: A fitted identifier or its folder.
    """

    model: ModelSource[Identifier]

    def expand(self, events: beam.PCollection) -> beam.PCollection:
        return events | beam.Map(_classify, SharedModel(self.model, Identifier))


def _split_frames(batch: MessageBatch) -> Iterator[tuple[int, MessageBatch]]:
    """Each meter is a shard of its own, as a single one keeps a core busy for a while."""
    parts: dict[int, MessageBatch] = defaultdict(lambda: MessageBatch(batch.topic))
    for record in batch.messages:
        message = Message(
            record.partition, record.offset, record.timestamp, record.key, record.value
        )
        parts[zlib.crc32(record.key or b"")].messages.append(message)
    if batch.lost:
        parts[0].lost = batch.lost
    yield from parts.items()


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
    return replace(events, images=model.get().encode(events.signatures)) if len(events) else events


class _ExtractFeaturesFn(beam.DoFn):
    """Unlike ``BatchElements``, it leaves each element its timestamp."""

    def __init__(self, model: SharedModel, batch_size: int) -> None:
        self.model, self.batch_size = model, batch_size

    def start_bundle(self) -> None:
        self.held: list[WindowedValue] = []

    def process(
        self,
        events: Events,
        timestamp: Any = beam.DoFn.TimestampParam,
        window: Any = beam.DoFn.WindowParam,
    ) -> Iterator[Any]:
        if not len(events):  # Most windows are empty, and need no model.
            yield WindowedValue(events, timestamp, (window,))
            return
        if events.images is None:
            raise ValueError("ExtractFeatures must come after EncodeTrajectories")
        self.held.append(WindowedValue(events, timestamp, (window,)))
        if sum(len(held.value) for held in self.held) >= self.batch_size:
            yield from self.finish_bundle()

    def finish_bundle(self) -> Iterator[Any]:
        held, self.held = self.held, []
        if not held:
            return
        signatures = np.concatenate([item.value.signatures for item in held])
        images = np.concatenate([item.value.images for item in held])
        with model_time():
            features = self.model.get().extract(signatures, images)
        count("feature_batches")
        parts = np.split(features, np.cumsum([len(item.value) for item in held]))
        for item, part in zip(held, parts, strict=False):
            yield item.with_value(replace(item.value, features=part))


@model_time()
def _classify(events: Events, model: SharedModel) -> Events:
    if not len(events):
        return replace(events, appliance=np.empty(0, str), confidence=np.empty(0))
    if events.features is None:
        raise ValueError("ClassifyAppliances must come after ExtractFeatures")
    names, confidence = model.get().identify(events.signatures, events.features)
    notes = model.get().supply_notes(events.signatures)
    confidence = confidence * events.clarity
    return replace(events, appliance=names.astype(str), confidence=confidence, notes=notes)
