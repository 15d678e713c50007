"""The transform that watches batteries for hazards."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import apache_beam as beam
import msgspec
import numpy as np
from apache_beam.coders import BytesCoder, PickleCoder
from apache_beam.transforms import userstate

from wattprint.history.batteries import BatteryChanges, BatteryFollower
from wattprint.history.windows import Sampling
from wattprint.io.metrics import count, model_time
from wattprint.io.readings import ReadingStore
from wattprint.io.shared_model import ModelSource, SharedModel
from wattprint.io.sinks import shard_of
from wattprint.io.storage import STORAGE
from wattprint.models import Disaggregator
from wattprint.models.hazards import Watch, Watcher
from wattprint.runners.stateful import Stateful
from wattprint.schemas import InputError, PowerSeries
from wattprint.schemas.alerts import Alert
from wattprint.schemas.records import BATTERY, BATTERY_INTERVAL_S
from wattprint.schemas.site import SiteFile, load_site
from wattprint.schemas.updates import BatteryUpdates
from wattprint.signal.grid import Gridded
from wattprint.streaming.hazards import HazardStep
from wattprint.streaming.step import LiveSettings
from wattprint.transforms.base import Transform
from wattprint.transforms.coders import typed


@dataclass(eq=False)
class DetectHazards(Transform):
    """Watches the batteries in ``PowerSeries``, in any order and cut, and gives ``Alert``s.

    From an unbounded input, an alert comes again when its episode turns critical and when it ends.

    Args:
        model: A fitted disaggregator or its folder. If it knows a battery or a charger, that is
            followed through each series' mains. Otherwise the series' ``battery`` is watched.
        site: A site file or a ``Site``, with the batteries' limits.
        gathered: Set this if each element is a list of all of one meter's series. That saves the
            shuffle.
        out, live: As for ``WindowPower``, whose ``changes`` are then the input. Each battery goes
            on from its checkpoint in the folder, and the alerts come inside ``BatteryUpdates``.
    """

    model: ModelSource[Disaggregator] | None = None
    site: SiteFile = None
    gathered: bool = False
    out: str | None = None
    live: LiveSettings | None = None

    def expand(self, series: beam.PCollection) -> beam.PCollection:
        model = None if self.model is None else SharedModel(self.model, Disaggregator).get()
        site = load_site(self.site, STORAGE)
        chargers = model.at(site).chargers() if model else {}
        watcher = Watcher(model and model.battery_, site, chargers)
        if model and self.out:
            follower = BatteryFollower(watcher, Sampling.of(model))
            if not self.live:
                return typed(series | beam.ParDo(_FollowFn(follower, self.out)), BatteryUpdates)
            step = partial(HazardStep, follower, self.out, self.live.roll_s)
            split = partial(_split_changes, shards=self.live.shards)
            return (series | Stateful("hazards", step, split, {BatteryUpdates: "all"}))["all"]
        if self.gathered:
            return series | beam.FlatMap(_watch_all, watcher)
        keyed = (
            series
            | beam.WindowInto(beam.window.GlobalWindows())
            | beam.WithKeys(_meter_of).with_output_types(tuple[str, Any])
        )
        if series.is_bounded:
            return keyed | beam.GroupByKey() | beam.Values() | beam.FlatMap(_watch_all, watcher)
        return keyed | beam.ParDo(_WatchFn(watcher))


class _FollowFn(beam.DoFn):
    def __init__(self, follower: BatteryFollower, out: str) -> None:
        self.follower, self.out = follower, out

    def start_bundle(self) -> None:
        self.store = ReadingStore(self.out)

    def process(self, batch: BatteryChanges) -> Iterator[BatteryUpdates]:
        for change in batch.changes:
            with model_time():
                course = self.follower.resume(change.meter, change.start_s, self.store)
                update = self.follower.follow(change, course)
            count("alerts", update.raised)
            yield BatteryUpdates([update])


def _split_changes(batch: BatteryChanges, shards: int) -> Iterator[tuple[int, BatteryChanges]]:
    parts: dict[int, BatteryChanges] = defaultdict(lambda: BatteryChanges([]))
    for change in batch.changes:
        parts[shard_of(change.meter, shards)].changes.append(change)
    yield from parts.items()


def _meter_of(series: PowerSeries) -> str:
    return series.meter


def _watch(blocks: Sequence[PowerSeries], watcher: Watcher, watch: Watch) -> list[Alert]:
    """Follow one meter through these series. Mains is followed on one grid only."""
    battery, mains, intervals_s = [], [], set()
    mains_interval_s = watcher.mains_interval_s(blocks[0].meter)
    for block in blocks:
        if block.interval_s == mains_interval_s:
            mains.append((block.index, block.mains))
        elif not mains_interval_s and BATTERY in block.appliances:
            battery.append((block.index, block.appliances[BATTERY]))
            intervals_s.add(block.interval_s)
    meter, (interval_s, *others) = blocks[0].meter, intervals_s or [BATTERY_INTERVAL_S]
    if others:
        raise InputError(f"meter {meter}: its series differ in their intervals")
    was_open = len(watcher.open_alerts(meter, watch))
    with model_time():
        alerts = watcher.follow(meter, watch, _joined(battery), _joined(mains), interval_s)
    count("alerts", len(alerts) - was_open)
    return alerts


def _watch_all(blocks: Iterable[PowerSeries], watcher: Watcher) -> list[Alert]:
    return _watch(list(blocks), watcher, Watch())


def _joined(parts: list[Gridded]) -> Gridded:
    nothing = np.empty(0, np.int64), np.empty(0)
    index, watts = map(np.concatenate, zip(nothing, *parts, strict=True))
    known = np.isfinite(watts)
    index, rows = np.unique(index[known], return_index=True)
    return index, watts[known][rows]


class _WatchFn(beam.DoFn):
    """Holds each block until the watermark has passed it, and then none before it can come."""

    WATCH = beam.DoFn.StateParam(userstate.ReadModifyWriteStateSpec("watch", BytesCoder()))
    HELD = beam.DoFn.StateParam(userstate.BagStateSpec("held", PickleCoder()))
    DUE = userstate.TimerSpec("due", beam.TimeDomain.WATERMARK)
    DUE_TIMER = beam.DoFn.TimerParam(DUE)

    def __init__(self, watcher: Watcher) -> None:
        self.watcher = watcher

    def process(
        self,
        keyed: tuple[str, PowerSeries],
        stamp: Any = beam.DoFn.TimestampParam,
        held: Any = HELD,
        due: Any = DUE_TIMER,
    ) -> None:
        held.add((stamp, keyed[1]))
        due.set(min(time for time, _ in held.read()))

    @userstate.on_timer(DUE)
    def on_due(
        self,
        now: Any = beam.DoFn.TimestampParam,
        stored: Any = WATCH,
        held: Any = HELD,
        due: Any = DUE_TIMER,
    ) -> Iterator[Alert]:
        blocks = list(held.read())
        held.clear()
        if later := [(stamp, block) for stamp, block in blocks if stamp > now]:
            for item in later:
                held.add(item)
            due.set(min(stamp for stamp, _ in later))
        if ready := [block for stamp, block in blocks if stamp <= now]:
            watch = (
                msgspec.msgpack.decode(state, type=Watch) if (state := stored.read()) else Watch()
            )
            meter = ready[0].meter
            known = {(a.time_ns, a.severity) for a in self.watcher.open_alerts(meter, watch)}
            for alert in _watch(ready, self.watcher, watch):
                if alert.end_ns or (alert.time_ns, alert.severity) not in known:
                    yield alert
            stored.write(msgspec.msgpack.encode(watch))
