"""The backfill: both branches over files, into an output folder."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from wattprint.data import ReadOptions, discover
from wattprint.data.discovery import Paths
from wattprint.data.options import DEFAULT_OPTIONS
from wattprint.data.sources import MAINS, Dataset
from wattprint.data.waveforms import split_recording
from wattprint.models import Disaggregator, Model, load_model, save_model
from wattprint.pipelines import graphs
from wattprint.pipelines.publish import (
    RESULT_FOLDERS,
    STAGING,
    Spans,
    merge_coverage,
    publish,
    staging,
)
from wattprint.pipelines.runner import Progress, Runner
from wattprint.schemas import InputError, ModelError, Reject
from wattprint.schemas.records import SECOND_NS
from wattprint.schemas.storage import absolute
from wattprint.signal.windows import PowerWindowing
from wattprint.transforms.files import STORAGE
from wattprint.transforms.shared_model import Folder
from wattprint.transforms.sinks import Receipt
from wattprint.transforms.spill import Spill, plan_shards

# Each batch is a pipeline, which takes about a tenth of a second to set up.
_BATCH_BYTES = (4 << 20, 512 << 20)
_BATCH_ROWS = (30_000, 2_000_000)
_SHARD_ROWS = 250_000


@dataclass(frozen=True)
class Summary:
    """What one run added to the output folder."""

    power_meters: int
    hours: float
    """Of power readings, over all meters."""
    energy_wh: dict[str, float]
    waveform_meters: int
    events: dict[str, int]
    rejects: int
    first_reject: Reject | None
    notes: list[str]


def backfill(
    data: Paths,
    models: Iterable[Model | Folder] | Model | Folder,
    out: Folder,
    options: ReadOptions = DEFAULT_OPTIONS,
    beam_args: Sequence[str] = (),
    progress: Progress = lambda step, done, total: None,
) -> Summary:
    """Run the pipeline over files, folders and globs, with a model for each kind of data.

    Rows already in ``out`` for the same meters and times are replaced. If the run fails, ``out``
    stays as it was.
    """
    out = absolute(out)
    with Runner(beam_args, progress) as runner:
        own = tuple(f"{out}/{name}/" for name in (*RESULT_FOLDERS, STAGING))
        dataset = discover(data, STORAGE, ignore=own)
        chosen = _choose_models(models, dataset)
        with staging(out) as folder:
            for kind, model in chosen.items():
                # Workers can reach the output folder, wherever the model was.
                save_model(model, f"{folder}/{kind}", storage=STORAGE)
            receipts, covered = [], {}
            if isinstance(power := chosen.get("power"), Disaggregator):
                receipts += _run_power(dataset, power, options, runner, folder)
                covered["power"] = merge_coverage(receipts, "power")
                _check_spacing(covered["power"], power.interval_s)
            if "waveform" in chosen:
                found = _run_waveforms(dataset, options, runner, folder)
                covered["events"] = merge_coverage(found, "events")
                if not covered["events"]:
                    raise InputError(str(_first_reject(found)))
                receipts += found
            files = {path: place for receipt in receipts for path, place in receipt.files.items()}
            sources = {file.path for file in dataset.power} | {r.path for r in dataset.recordings}
            publish(out, folder, files, covered, sources)
    return _summarise(receipts, covered, dataset.notes)


def _choose_models(
    models: Iterable[Model | Folder] | Model | Folder, dataset: Dataset
) -> dict[str, Model]:
    """The model for each kind of data that there is."""
    given: dict[str, tuple[str, Model]] = {}
    for source in [models] if isinstance(models, Model | str | os.PathLike) else models:
        model = source if isinstance(source, Model) else load_model(source, STORAGE)
        if model.kind in given:
            raise ModelError(f"{given[model.kind][0]} and {source} are both for {model.kind} data")
        given[model.kind] = str(source), model
    chosen = {}
    for kind, files in (("power", dataset.power), ("waveform", dataset.recordings)):
        if files and kind not in given:
            others = [f"{name} is for {m.kind} data ({m.method})" for name, m in given.values()]
            raise ModelError(
                f"{files[0].path} holds {kind} data, but {(others or ['no model was given'])[0]}; "
                f"pass --model with one from `wattprint train` on {kind} data"
            )
        if files:
            chosen[kind] = given[kind][1]
    return chosen


def _run_power(
    dataset: Dataset, model: Disaggregator, options: ReadOptions, runner: Runner, folder: str
) -> list[Receipt]:
    windowing = PowerWindowing.of(model.interval_s, model.context)
    files = [file for file in dataset.power if file.channel in (None, MAINS)]
    graph = partial(graphs.sort_power, windowing=windowing, options=options, folder=folder)
    records = runner.run("Reading power", graph, files, _BATCH_BYTES, folder, Spill | Receipt)
    spills = [record for record in records if isinstance(record, Spill)]
    for spill in spills:
        if spill.error:
            raise InputError(spill.error)

    rows = sum(int(np.frombuffer(spill.counts, np.int64).sum()) for spill in spills)
    shards = plan_shards(
        spills, min(rows // (16 * runner.workers.count) + _BATCH_ROWS[0], _SHARD_ROWS)
    )
    graph = partial(
        graphs.disaggregate_power, windowing=windowing, model=f"{folder}/power", folder=folder
    )
    receipts = runner.run("Disaggregating", graph, shards, _BATCH_ROWS, folder, Receipt)
    return receipts + [record for record in records if isinstance(record, Receipt)]


def _run_waveforms(
    dataset: Dataset, options: ReadOptions, runner: Runner, folder: str
) -> list[Receipt]:
    parts = [part for whole in dataset.recordings for part in split_recording(whole, STORAGE)]
    graph = partial(
        graphs.identify_appliances, options=options, model=f"{folder}/waveform", folder=folder
    )
    return runner.run("Identifying appliances", graph, parts, _BATCH_BYTES, folder, Receipt)


def _check_spacing(covered: Spans, interval_s: int) -> None:
    """Refuse a meter whose readings nearly all stand alone: the model would see no shape."""
    if not covered:
        raise InputError("the legs of the mains have no readings at the same times")
    for meter, spans in covered.items():
        alone = np.diff(spans)[:, 0] == interval_s * SECOND_NS
        if (
            len(spans) >= 10
            and alone.mean() > 0.9
            and np.diff(spans).max() < 10 * interval_s * SECOND_NS
        ):
            spacing_s = np.median(np.diff(spans[:, 0])) / SECOND_NS
            raise InputError(
                f"meter {meter}: the readings are {spacing_s:g} s apart, too coarse for a model "
                f"of {interval_s} s intervals; train one with --interval {spacing_s:g}"
            )


def _first_reject(receipts: list[Receipt]) -> Reject | None:
    return next((receipt.first_reject for receipt in receipts if receipt.first_reject), None)


def _summarise(receipts: list[Receipt], covered: dict[str, Spans], notes: list[str]) -> Summary:
    energy_wh: dict[str, float] = {}
    events: Counter[str] = Counter()
    for receipt in receipts:
        energy_wh |= {name: energy_wh.get(name, 0) + wh for name, wh in receipt.energy_wh.items()}
        events.update(receipt.events)
    power = covered.get("power", {})
    return Summary(
        power_meters=len(power),
        hours=sum(float(np.diff(spans).sum()) for spans in power.values()) / SECOND_NS / 3600,
        energy_wh=energy_wh,
        waveform_meters=len(covered.get("events", {})),
        events=dict(events),
        rejects=sum(receipt.rejects for receipt in receipts),
        first_reject=_first_reject(receipts),
        notes=notes,
    )
