"""The backfill: both branches over files, into an output folder."""

import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from wattprint.data import ReadOptions
from wattprint.data.discovery import Paths, find_sources, name_sources
from wattprint.data.options import DEFAULT_OPTIONS
from wattprint.data.sources import Dataset
from wattprint.data.waveforms import split_recording
from wattprint.models import Disaggregator, Model, save_model
from wattprint.pipelines import graphs
from wattprint.pipelines.given import Models, models_by_kind, output_folder
from wattprint.pipelines.meters import read_meters, stage_meters
from wattprint.pipelines.publish import Spans, merge_coverage, publish, staging
from wattprint.pipelines.runner import Progress, Runner
from wattprint.schemas import InputError, ModelError, Reject
from wattprint.schemas.records import DAY_NS, SECOND_NS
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
    models: Models,
    out: Folder,
    options: ReadOptions = DEFAULT_OPTIONS,
    beam_args: Sequence[str] = (),
    progress: Progress = lambda step, done, total: None,
) -> Summary:
    """Run the pipeline over files, folders and globs, with a model for each kind of data.

    Rows already in ``out`` for the same meters and times are replaced. If the run fails, ``out``
    stays as it was.
    """
    out = output_folder(out)
    runner = Runner(beam_args, progress)
    dataset = find_sources(data, STORAGE)
    chosen = _choose_models(models, dataset)
    with staging(out) as folder, runner.workers:
        known = read_meters(out)
        dataset = name_sources(dataset, known, STORAGE)
        for kind, model in chosen.items():
            # Workers can reach the output folder, wherever the model was.
            save_model(model, f"{folder}/{kind}", storage=STORAGE)
        receipts: list[Receipt] = []
        covered = {}
        if isinstance(power := chosen.get("power"), Disaggregator):
            found = _run_power(dataset, power, options, runner, folder)
            covered["power"], receipts = _coverage(found, "power"), receipts + found
        if "waveform" in chosen:
            found = _run_waveforms(dataset, options, runner, folder)
            covered["events"], receipts = _coverage(found, "events"), receipts + found
            _cover_earlier_takes(covered["events"])
        files = {path: place for receipt in receipts for path, place in receipt.files.items()}
        files |= stage_meters(folder, known, dataset.origins)
        sources = {file.path for file in dataset.power} | {r.path for r in dataset.recordings}
        publish(out, folder, files, covered, sources)
    return _summarise(receipts, covered, dataset.notes)


def _choose_models(models: Models, dataset: Dataset) -> dict[str, Model]:
    """The model for each kind of data that there is."""
    given = models_by_kind(models)
    chosen: dict[str, Model] = {}
    for kind, files in dataset.by_kind().items():
        if files and kind not in given:
            others = [f"{name} is for {m.kind} data ({m.method})" for name, m in given.values()]
            raise ModelError(
                f"{files[0].path} holds {kind} data, but {(others or ['no model was given'])[0]}; "
                f"pass --model with one from `wattprint train` on {kind} data"
            )
        if files:
            chosen[kind] = given[kind][1]
    return chosen


def sort_power(
    dataset: Dataset, windowing: PowerWindowing, options: ReadOptions, runner: Runner, folder: str
) -> tuple[list[Spill], list[Receipt]]:
    """Spill the mains into sorted files. The receipts are for the rejects."""
    files = [file for file in dataset.power if file.has_mains]
    graph = partial(graphs.sort_power, windowing=windowing, options=options, folder=folder)
    records = runner.run("Reading power", graph, files, _BATCH_BYTES, folder, Spill | Receipt)
    spills = [record for record in records if isinstance(record, Spill)]
    for spill in spills:
        if spill.error:
            raise InputError(spill.error)
    return spills, [record for record in records if isinstance(record, Receipt)]


def _run_power(
    dataset: Dataset, model: Disaggregator, options: ReadOptions, runner: Runner, folder: str
) -> list[Receipt]:
    windowing = PowerWindowing.of(model.interval_s, model.context)
    spills, unread = sort_power(dataset, windowing, options, runner, folder)
    for spill in spills:
        if spill.unsuited:
            raise InputError(spill.unsuited)
    rows = sum(int(np.frombuffer(spill.counts, np.int64).sum()) for spill in spills)
    shards = plan_shards(
        spills, min(rows // (16 * runner.workers.count) + _BATCH_ROWS[0], _SHARD_ROWS)
    )
    graph = partial(
        graphs.disaggregate_power, windowing=windowing, model=f"{folder}/power", folder=folder
    )
    receipts = runner.run("Disaggregating", graph, shards, _BATCH_ROWS, folder, Receipt)
    return receipts + unread


def _run_waveforms(
    dataset: Dataset, options: ReadOptions, runner: Runner, folder: str
) -> list[Receipt]:
    parts = [part for whole in dataset.recordings for part in split_recording(whole, STORAGE)]
    graph = partial(
        graphs.identify_appliances, options=options, model=f"{folder}/waveform", folder=folder
    )
    step, alone = "Identifying appliances", [part for part in parts if not part.excerpt]
    receipts = runner.run(step, partial(graph, gathered=True), alone, _BATCH_BYTES, folder, Receipt)
    # Files that may continue each other must meet in one shuffle.
    excerpts, one_batch = [part for part in parts if part.excerpt], (sys.maxsize, sys.maxsize)
    return receipts + runner.run(
        step, partial(graph, gathered=False), excerpts, one_batch, folder, Receipt
    )


def _coverage(receipts: list[Receipt], result: str) -> Spans:
    covered = merge_coverage(receipts, result)
    if not covered:
        raise InputError(str(_first_reject(receipts) or "the mains' legs share no time"))
    return covered


def _cover_earlier_takes(covered: Spans) -> None:
    """A recording with no clock replaces all of an earlier take, even a longer one."""
    for spans in covered.values():
        if spans[0, 0] == 0:
            spans[-1, 1] = max(spans[-1, 1], DAY_NS)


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
