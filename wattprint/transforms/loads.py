"""The transform that joins the two branches: from a meter's events to its readings of power."""

import time
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np
from apache_beam.pvalue import TaggedOutput

from wattprint.io.metrics import model_time
from wattprint.io.profiles import has_clock, read_profile
from wattprint.io.readings import Withdrawal
from wattprint.io.shared_model import ModelSource, SharedModel
from wattprint.models import Identifier
from wattprint.models.waveforms.following import (
    Block,
    Followed,
    LoadFollower,
    MeterLoads,
    Minute,
    Profile,
)
from wattprint.runners.merging import merged
from wattprint.runners.shuffle import Shuffle, Workload
from wattprint.runners.stateful import Stateful
from wattprint.schemas import Events, PowerReadings
from wattprint.schemas.messages import ReadingBatch
from wattprint.schemas.records import DAY_NS, DAY_S, SECOND_NS
from wattprint.schemas.site import Site
from wattprint.streaming.loads import LoadStep
from wattprint.streaming.step import LiveSettings
from wattprint.transforms.base import Transform

_FOLLOWING = Workload("Following loads", 4 << 20)


class MeterOutcome(NamedTuple):
    """What a bounded run has learnt of a meter. It has no profile if its samples have no clock."""

    meter: str
    profile: Profile | None
    notes: list[str]


@dataclass(eq=False)
class FollowLoads(Transform):
    """Follows each meter through its classified ``Events``, in order of time.

    It decides the direction of each clamp once for the meter, splits ``running`` events into known
    loads, groups unnamed events into devices, and pairs each ``on`` with its ``off``. The result is
    a dict of collections: the final ``events``, and ``readings`` of mains and of each named
    appliance for ``WindowPower``. A bounded run also gives a ``MeterOutcome`` in ``outcomes``.

    Args:
        model: The identifier that classified the events, or its folder.
        site: The user's names for devices, and the directions of clamps where they are known.
        out: A results folder, which remembers each meter's clamps and devices.
        live: The settings of a stream, whose ``readings`` are ``ReadingBatch``es.
        ticks: For a local stream, the ticks from ``with_ticks``.
    """

    model: ModelSource[Identifier]
    site: Site = field(default_factory=Site)
    out: str | None = None
    live: LiveSettings | None = None
    ticks: Sequence[beam.PCollection] = ()

    def expand(self, events: beam.PCollection) -> dict[str, beam.PCollection]:
        model = SharedModel(self.model, Identifier)
        blocks = events | beam.Map(_by_meter)
        if self.live:
            step = partial(LoadStep, model, self.site, self.out)
            outputs = {Events: "events", ReadingBatch: "readings"}
            return merged([blocks, *self.ticks], "Tick") | Stateful("loads", step, _split, outputs)
        follow = beam.ParDo(_FollowFn(model, self.site, self.out, time.time_ns()))
        found = blocks | Shuffle(_FOLLOWING) | follow.with_outputs("readings", "outcomes")
        return {"events": found[None], "readings": found.readings, "outcomes": found.outcomes}


def _by_meter(events: Events) -> tuple[str, Block]:
    if events.appliance is None:
        raise ValueError("FollowLoads must come after ClassifyAppliances")
    return events.meter, Block.of(events)


def _split(keyed: tuple[str, Block]) -> Iterator[tuple[int, tuple[str, Block]]]:
    yield zlib.crc32(keyed[0].encode()), keyed


class _FollowFn(beam.DoFn):
    def __init__(self, model: SharedModel, site: Site, out: str | None, arrival_ns: int) -> None:
        self.model, self.site, self.out, self.arrival_ns = model, site, out, arrival_ns

    def setup(self) -> None:
        self.follower = LoadFollower(self.model.get(), self.site)

    def process(self, keyed: tuple[str, Iterable[Block]]) -> Iterator[Any]:
        meter, blocks = keyed[0], sorted(keyed[1], key=lambda block: block.searched)
        start_ns = blocks[0].searched.start_ns
        state, found = MeterLoads(read_profile(self.out, meter, start_ns)), Followed(meter)
        # The same samples get the same source in every run, so that a run replaces the one before.
        source = zlib.crc32(f"{meter} {start_ns}".encode()) | 1 << 40
        for block, following in zip(blocks, [*blocks[1:], None], strict=True):
            with model_time():
                self.follower.follow(state, block, found)
                if not following:
                    self.follower.flush(state, found)
            day = block.searched.start_ns // DAY_NS
            if not following or following.searched.start_ns // DAY_NS != day:
                yield from found.blocks()
                for readings in self._readings(meter, found.minutes, source):
                    yield TaggedOutput("readings", readings)
                found = Followed(meter, notes=found.notes)
        profile = state.profile if has_clock(start_ns) else None
        if profile or found.notes:
            yield TaggedOutput("outcomes", MeterOutcome(meter, profile, list(found.notes)))

    def _readings(
        self, meter: str, minutes: list[Minute], source: int
    ) -> Iterator[PowerReadings | Withdrawal]:
        channels: dict[str, tuple[list[int], list[float]]] = defaultdict(lambda: ([], []))
        for minute in minutes:
            for channel, seconds, watts in minute.channels():
                channels[channel][0].extend(seconds)
                channels[channel][1].extend(watts)
        for channel, (seconds, watts) in channels.items():
            time_ns = np.array(seconds, np.int64) * SECOND_NS
            origin: dict[str, Any] = {"arrival": self.arrival_ns, "source": source}
            yield PowerReadings(meter, time_ns, np.array(watts), channel=channel, **origin)
        for day in {minute.start_s // DAY_S for minute in minutes} if self.out else ():
            yield Withdrawal(meter, day, source)
