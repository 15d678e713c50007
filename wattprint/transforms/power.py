"""The transforms of the power branch: from readings to windows, and from windows to estimates."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import apache_beam as beam
import numpy as np

from wattprint.history.batteries import BatteryChanges
from wattprint.history.windows import PowerWindowing, Sampling
from wattprint.io.handover import read_unfinished
from wattprint.io.metrics import count, model_time
from wattprint.io.results import too_coarse
from wattprint.io.shared_model import ModelSource, SharedModel, cached_model_id
from wattprint.io.sinks import shard_of
from wattprint.models import Disaggregator
from wattprint.runners.stateful import Stateful
from wattprint.schemas import PowerSeries, Reject
from wattprint.schemas.inventory import kind_of
from wattprint.schemas.messages import ReadingBatch
from wattprint.schemas.records import (
    BATTERY,
    DAY_S,
    LAST_S,
    OTHER,
    BatteryPower,
    EarlySeries,
    FleetSeries,
)
from wattprint.streaming.power import PowerStep
from wattprint.streaming.step import LiveSettings
from wattprint.transforms.base import Transform
from wattprint.transforms.history import UpdateHistory
from wattprint.transforms.windows import GatherWindows

_LIVE_OUTPUTS = {
    FleetSeries: "windows",
    EarlySeries: "windows",
    BatteryChanges: "changes",
    BatteryPower: "batteries",
    Reject: "rejects",
}


@dataclass(eq=False)
class WindowPower(Transform):
    """Resamples ``PowerReadings``, in any order and cut, into ``PowerSeries`` windows with context.

    Each meter gets the model's interval, or its own if it reads less often.

    Args:
        model: A fitted disaggregator or its folder. It decides the interval and the context.
        window_s: The length of a window in seconds. It does not change the estimates.
        gathered: Set this if each block holds all of its meter's readings in and around its span,
            or all that there are. That saves the shuffles.
        out: A results folder, whose stored readings the new ones are merged with. The result is
            then a dict of collections: ``windows`` for ``Disaggregate``, ``changes`` for
            ``DetectHazards``, and under other names the records to store as they are.
        live: With ``out``, this says that the elements are a stream's ``ReadingBatch``es.
    """

    model: ModelSource[Disaggregator]
    window_s: int = DAY_S
    gathered: bool = False
    out: str | None = None
    live: LiveSettings | None = None

    def expand(self, readings: beam.PCollection) -> Any:
        sampling = Sampling.of(SharedModel(self.model, Disaggregator).get())
        if self.out and self.live:
            step = partial(PowerStep, sampling, self.out, self.live)
            split = partial(_split_readings, shards=self.live.shards)
            return readings | Stateful("power", step, split, _LIVE_OUTPUTS)
        if self.out:
            return readings | UpdateHistory(sampling, DAY_S, self.out, read_unfinished(self.out))
        windowing = PowerWindowing.of(sampling, self.window_s)
        if self.gathered or not readings.is_bounded:
            return readings | GatherWindows(windowing, self.gathered)
        return (readings | UpdateHistory(sampling, self.window_s, None))["windows"]


@dataclass(eq=False)
class Disaggregate(Transform):
    """Splits each window's mains among appliances, which with ``other`` sum to mains.

    What is measured, such as solar power, is taken off mains first, and gets its own rows.
    If a meter's readings are too coarse for the model, all of its power is under ``other``.

    Args:
        model: A fitted disaggregator or its folder.
        warn: Whether to log a warning for each meter that is too coarse.
    """

    model: ModelSource[Disaggregator]
    warn: bool = True

    def expand(self, windows: beam.PCollection) -> beam.PCollection:
        return windows | beam.ParDo(
            _DisaggregateFn(SharedModel(self.model, Disaggregator), self.warn)
        )


def disaggregate[Series: (PowerSeries, FleetSeries)](
    window: Series, model: Disaggregator, model_id: str = ""
) -> Series:
    """Return the estimates for the rows in a window's span, marked with the model's id."""
    wanted = window.in_span()
    span: dict[str, Any] = {"span": window.span} if isinstance(window, PowerSeries) else {}
    series = replace(window.take(wanted), **span)
    suited = model.at_interval(window.interval_s)
    estimates = _estimates(suited, window, wanted) if suited else {}
    for name, watts in series.measured.items():
        is_measured = ~np.isnan(watts)
        if (kind := kind_of(name)) in estimates:
            estimates[kind] = np.where(is_measured, 0 * estimates[kind], estimates[kind])
        estimates[name] = np.where(is_measured, watts.round(3), estimates.get(name, np.nan))
    estimates.pop(OTHER, None)
    estimates[OTHER] = series.mains - np.nansum(list(estimates.values()), axis=0)
    return replace(series, appliances=estimates, model=model_id if suited else "", measured={})


def _estimates[Series: (PowerSeries, FleetSeries)](
    model: Disaggregator, window: Series, wanted: np.ndarray
) -> dict[str, np.ndarray]:
    """Return each appliance's watts in the wanted rows, with NaN for a meter that has no such."""
    load, battery = window.mains, window.measured.get(BATTERY)
    for name, watts in sorted(window.measured.items()):
        if name == OTHER:  # These rows are hidden from the model.
            load = np.where(np.isnan(watts), load, np.nan)
        elif name != BATTERY:
            load = load - np.nan_to_num(watts)
    estimates = {name: np.full(np.count_nonzero(wanted), np.nan) for name in model.appliances_}
    for estimator, index, rows in _by_model(model, window):
        passes = [(estimator, load, wanted)]
        if battery is not None and (plain := estimator.without_battery()):
            # A model that has learnt a battery is used only where the battery is not measured.
            rest = wanted & (np.isnan(battery) & (plain is not estimator))
            passes = [
                (estimator, load, rest),
                (plain, load - np.nan_to_num(battery), wanted & ~rest),
            ]
        for chosen, mains, asked in passes:
            if (is_asked := asked & rows).any():
                watts = chosen.predict(mains[rows], index[rows], asked[rows])
                for name, column in zip(chosen.appliances_, np.nan_to_num(watts).T, strict=True):
                    estimates[name][is_asked[wanted]] = column.round(3)
    return estimates


def _by_model(
    model: Disaggregator, window: PowerSeries | FleetSeries
) -> Iterator[tuple[Disaggregator, np.ndarray, np.ndarray]]:
    """Yield each model that the window's meters have, the rows' interval numbers, and its mask."""
    if isinstance(window, PowerSeries):
        yield model.for_meter(window.meter), window.index, np.ones(len(window.index), bool)
        return
    # Set centuries apart, the meters pass through the model in one call.
    index = window.index + window.codes * np.int64(LAST_S * model.cycle)
    codes_of: dict[Disaggregator, list[int]] = defaultdict(list)
    for code, meter in enumerate(window.meters):
        codes_of[model.for_meter(meter)].append(code)
    for estimator, codes in codes_of.items():
        yield estimator, index, np.isin(window.codes, codes)


class _DisaggregateFn(beam.DoFn):
    def __init__(self, model: SharedModel[Disaggregator], warn: bool) -> None:
        self.model, self.warn = model, warn
        self.warned: set[str] = set()

    def process(self, window: Any) -> Iterator[Any]:
        model = self.model.get()
        with model_time():
            estimates = disaggregate(window, model, cached_model_id(model))
        if not isinstance(window, EarlySeries):
            count("intervals", len(estimates.index))
        if self.warn and not estimates.model and window.meter not in self.warned:
            self.warned.add(window.meter)
            problem = too_coarse(window.interval_s, model)
            logging.getLogger(__name__).warning("meter %s: %s", window.meter, problem)
        yield estimates


def _split_readings(batch: ReadingBatch, shards: int) -> Iterator[tuple[int, ReadingBatch]]:
    parts: dict[int, ReadingBatch] = defaultdict(ReadingBatch)
    for message in batch.mains:
        parts[shard_of(message[0], shards)].mains.append(message)
    for other in batch.others:
        parts[shard_of(other[0], shards)].others.append(other)
    yield from parts.items()
