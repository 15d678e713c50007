"""The backfill: the graph over files, into a results folder."""

import fnmatch
import posixpath
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import apache_beam as beam

from wattprint.data import ReadOptions
from wattprint.data.discovery import Paths, find_sources, name_sources
from wattprint.data.options import DEFAULT_OPTIONS
from wattprint.data.sources import Dataset
from wattprint.data.waveforms import split_recording
from wattprint.history.files import FileOutcome
from wattprint.io import handover
from wattprint.io.profiles import profile_place, stage_profile
from wattprint.io.replacing import Scope
from wattprint.io.results import ResultsFolder, some_meters
from wattprint.io.rows import Receipt
from wattprint.io.shared_model import Folder, SharedModel
from wattprint.io.sinks import StageResults
from wattprint.io.storage import STORAGE
from wattprint.models import Disaggregator, Model
from wattprint.pipelines.arguments import (
    Models,
    carry_ownership,
    listed,
    models_by_kind,
    output_folder,
    with_defaults,
)
from wattprint.pipelines.frames import as_paths
from wattprint.pipelines.graph import AnalysePower, IdentifyAppliances
from wattprint.pipelines.power_files import FILES_READ, PowerFiles
from wattprint.pipelines.summary import Summary, summarise
from wattprint.runners.bounded import BoundedRunner, Progress, Tasks
from wattprint.runners.options import RunnerChoice
from wattprint.runners.shuffle import Workload
from wattprint.runners.workers import Workers
from wattprint.schemas import InputError, ModelError, Span
from wattprint.schemas.records import ALL_TIME, DAY_NS, Kind
from wattprint.schemas.site import Site, SiteFile, load_site
from wattprint.schemas.storage import absolute
from wattprint.transforms.circuits import MergeCircuits
from wattprint.transforms.loads import MeterOutcome
from wattprint.transforms.sources import ReadPowerFiles, ReadRecordings

_READING = Workload("Reading power", 80 << 20)
_IDENTIFYING = Workload("Identifying appliances", 80 << 20)
_BYTES_PER_WORKER = 16 << 20
"""Each this much input is work enough to start one more worker process at once."""


def backfill(
    data: Paths | Any,
    models: Models,
    out: Folder,
    options: ReadOptions = DEFAULT_OPTIONS,
    beam_args: Sequence[str] = (),
    progress: Progress = lambda title, done, total: None,
    site: SiteFile = None,
) -> Summary:
    """Run the pipeline over stored data, and add the results to a folder.

    The readings are merged with those that the folder has, and all rows and alerts that they can
    affect are computed again. If the run fails, the folder stays as it was.

    Args:
        data: Files, folders and globs, or a pandas Series or DataFrame of watts with a time index.
            Where two readings claim one time, the one that comes later in ``data`` wins.
        models: Fitted estimators or their folders, at most one for power and one for waveforms.
            A kind of data that has none gets its default.
        out: The results folder.
        options: How to read the files.
        beam_args: Beam's options, such as the runner.
        progress: Is told a stage's title, and how many of how many batches are done.
        site: A site file or a ``Site``. Without one, batteries keep the limits that they last had.
    """
    folder, choice = ResultsFolder(output_folder(out)), RunnerChoice(beam_args)
    site, models = load_site(site, STORAGE), listed(models)
    with Workers(choice.processes, __name__) as workers, as_paths(data, folder.out) as paths:
        dataset = _in_order_of(paths, find_sources(paths, STORAGE, options))
        dataset.check(expects_battery=site.rates_batteries)
        if choice.is_batched:
            sizes = [file.size for files in dataset.by_kind().values() for file in files]
            workers.start(sum(sizes) // _BYTES_PER_WORKER)
        chosen = _choose_models(models, dataset, site)
        with folder.prepared() as meters:
            limits = meters.with_remembered_limits(site)
            if isinstance(disaggregator := chosen.get("power"), Disaggregator):
                chosen["power"] = folder.model = disaggregator.at(limits)
            dataset = name_sources(dataset, meters.meters, STORAGE)
            known = {*meters.meters.get("power", {}), *site.meters, *site.inventories}
            power = PowerFiles(dataset, known, folder.out)
            # Workers can reach the results folder, wherever the models were.
            shared = {k: SharedModel.saved(m, f"{folder.staging}/{k}") for k, m in chosen.items()}
            graph = partial(
                _graph, shared, limits, options, folder.out, folder.staging, power.has_circuits
            )
            runner = BoundedRunner(choice, workers, folder.staging, STORAGE, progress)

            records = runner.run(graph, _inputs(dataset, power), power.needs_another_run)
            if power.needs_another_run(records):
                power.merge_meters()
                records = runner.run(graph, _inputs(dataset, power), power.needs_another_run)
            power.take_outcomes([record for record in records if isinstance(record, FileOutcome)])
            power.note_meters(records, meters)
            receipt = Receipt.total(record for record in records if isinstance(record, Receipt))
            _replace_earlier_runs(receipt, dataset)

            for kind, origins in dataset.origins.items():
                meters.meters[kind] = meters.meters.get(kind, {}) | origins
            other_files = folder.stage_json(power.records, FILES_READ) if dataset.power else {}
            if revisions := handover.new_revisions(folder.out, receipt.changed_meters()):
                other_files |= folder.stage_json(revisions, handover.REVISIONS)
            followed = [record for record in records if isinstance(record, MeterOutcome)]
            other_files |= {
                stage_profile(folder.staging, meter, profile): profile_place(meter)
                for meter, profile, _ in followed
                if profile
            }
            meters.note_assumptions((meter, notes) for meter, _, notes in followed)
            outcome = folder.write(receipt, True, meters, other_files)
            carry_ownership(models, folder.out)
    notes = [*dataset.notes, *power.notes, *_waveform_notes(followed), *outcome.notes]
    return summarise(receipt, site, notes, folder.model)


def _graph(
    models: Mapping[Kind, SharedModel],
    site: Site,
    options: ReadOptions,
    out: str,
    staging: str,
    has_circuits: bool,
    inputs: Mapping[str, beam.PCollection],
) -> list[beam.PCollection]:
    """Put files as the source, and staged files as the sink, around the graph."""
    results: dict[str, beam.PCollection] = {}
    records, readings = [], []
    for name, tasks in inputs.items():
        if name == "power":
            read, results["power unread"], outcomes, circuits = tasks | ReadPowerFiles()
            if has_circuits:
                results["circuits"] = circuits | MergeCircuits()
        else:
            gathered = name == "recordings"
            waveforms, unread = tasks | f"Read {name}" >> ReadRecordings(options, gathered)
            identify = IdentifyAppliances(models["waveform"], site, out, gathered)
            found = (waveforms | f"Identify {name}" >> identify) | {"unread": unread}
            read, outcomes = found.pop("readings"), found.pop("outcomes")
            results |= {f"{name} {key}": rows for key, rows in found.items()}
        readings.append(read)
        records.append(outcomes)
    results |= tuple(readings) | AnalysePower(models["power"], site, out)
    return records + [
        rows | f"Stage {key}" >> StageResults(staging) for key, rows in results.items()
    ]


def _inputs(dataset: Dataset, power: PowerFiles) -> dict[str, Tasks]:
    """An excerpt is a recording that other files may continue, so it needs a shuffle."""
    parts = [part for whole in dataset.recordings for part in split_recording(whole, STORAGE)]
    return {
        "power": Tasks(power.tasks(), _READING),
        "recordings": Tasks([part for part in parts if not part.excerpt], _IDENTIFYING),
        "excerpts": Tasks([part for part in parts if part.excerpt], _IDENTIFYING),
    }


def _in_order_of(paths: Sequence[str], dataset: Dataset) -> Dataset:
    """Sort the files of power by the argument that names them, and then by their names."""
    positions = {absolute(path): position for position, path in enumerate(paths)}

    def order(path: str) -> tuple[int, str]:
        found = (k for p, k in positions.items() if fnmatch.fnmatch(f"{path}/", f"{p}/*"))
        return positions[path] if path in positions else next(found, 0), posixpath.splitext(path)[0]

    return replace(dataset, power=sorted(dataset.power, key=lambda file: order(file.path)))


def _choose_models(models: Models, dataset: Dataset, site: Site) -> dict[Kind, Model]:
    """Return the model for each kind of data that there is."""
    named = models_by_kind(models)
    # Waveforms give readings of power too.
    kinds: list[Kind] = ["power", "waveform"] if dataset.recordings else ["power"]
    if named and not named.keys() & set(kinds):
        ((name, model),), kind = named.values(), dataset.only_kind()
        raise ModelError(
            f"{dataset.by_kind()[kind][0].path} holds {kind} data, but {name} is for {model.kind} "
            f"data ({model.method}); pass one from `wattprint train` on {kind} data, or none"
        )
    return {
        kind: model for kind, model in with_defaults(named, kinds, site).items() if kind in kinds
    }


def _waveform_notes(outcomes: Sequence[MeterOutcome]) -> list[str]:
    """List each note once, however many meters it holds for."""
    meters = defaultdict(set)
    for outcome in outcomes:
        for note in outcome.notes:
            meters[note].add(outcome.meter)
    return sorted(f"{some_meters(names)}: {note}" for note, names in meters.items())


def _replace_earlier_runs(receipt: Receipt, dataset: Dataset) -> None:
    """Fail if a kind of data gave nothing. Otherwise replace what the same files gave before."""
    events = receipt.replaced.get(Scope("events"), {})
    if (dataset.power and not receipt.changed_meters()) or (dataset.recordings and not events):
        cause = (
            receipt.first_reject or "no reading could be used: a house's legs must share some time"
        )
        raise InputError(str(cause))
    sources = {file.path for files in dataset.by_kind().values() for file in files}
    receipt.replaced[Scope("rejects", ("source",))] = {source: [ALL_TIME] for source in sources}
    # A recording with no clock replaces all of an earlier take, even a longer one.
    for spans in events.values():
        if min(spans).start_ns == 0:
            spans.append(Span(0, DAY_NS))
