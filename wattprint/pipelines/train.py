"""Training: from files to a model folder, with held-out scores. Only a fleet needs Beam."""

import glob
import logging
import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

from sklearn.base import clone

from wattprint import evaluation
from wattprint.data import ReadOptions, Signatures, discover
from wattprint.data.corrections import read_corrections
from wattprint.data.discovery import Paths
from wattprint.data.options import DEFAULT_OPTIONS
from wattprint.data.sources import Dataset
from wattprint.evaluation.comparison import Scores
from wattprint.evaluation.home import HomeFindings
from wattprint.evaluation.reading import LabelledReader, OnNote, StepProgress
from wattprint.evaluation.recording_splits import by_group
from wattprint.evaluation.splits import metered
from wattprint.models import (
    UNUSED_INVENTORY,
    Disaggregator,
    HarmonicIdentifier,
    Identifier,
    Model,
    Starter,
    load_model,
    save_model,
)
from wattprint.models.methods import configure, default_method, find_method
from wattprint.pipelines.storage import storage_for
from wattprint.pipelines.train_power import PowerTraining
from wattprint.schemas import InputError, ModelError
from wattprint.schemas.ownership import Owned, write_ownership
from wattprint.schemas.records import BATTERY, UNKNOWN, Kind
from wattprint.schemas.site import Ratings, Site, SiteFile, load_site

_LOGGER = logging.getLogger(__name__)
_MAX_FOLDS = 4
_CHECKPOINT = "checkpoint.safetensors"


@dataclass(frozen=True)
class Trained:
    """What ``train`` made and saved."""

    model: Model
    """The fitted estimator."""
    scores: Scores | None = None
    """The method's scores on held-out data, or None if it could not be validated."""
    findings: HomeFindings | None = None
    """For a model that learnt from mains alone, what it found there."""
    ownership: Sequence[Owned] = ()
    """The rows of the model folder's ``ownership/``."""

    @property
    def watches_battery(self) -> bool:
        """Whether the model can raise a battery's alerts from mains alone, with no site file."""
        tracker = self.model.battery_ if isinstance(self.model, Disaggregator) else None
        return bool(tracker and tracker.has_limits(Ratings()))


def train(
    data: Paths,
    out: str | os.PathLike[str],
    method: str | type[Model] | Model | None = None,
    settings: Mapping[str, Any] | None = None,
    *,
    options: ReadOptions = DEFAULT_OPTIONS,
    site: SiteFile = None,
    interval_s: int | None = None,
    add_to: str | os.PathLike[str] | None = None,
    labels: str | os.PathLike[str] | None = None,
    beam_args: Sequence[str] = (),
    progress: StepProgress = lambda step, done, total: None,
    on_note: OnNote = _LOGGER.warning,
) -> Trained:
    """Train a model on all of the data, score its method on a held-out part, and save both.

    Parameters
    ----------
    data : path, or iterable of paths
        Files, folders or globs, which hold either power or labelled waveforms.
    out : path
        The model folder to write.
    method : str, estimator class or estimator, optional
        A method's name, an import path such as ``package.module:Class``, or the method itself. An
        estimator is cloned. The default is ``stepnet+starter`` for sub-metered power (``stepnet``
        if there are ``settings``), ``starter`` for mains alone, and ``harmonics`` for waveforms.
    settings : mapping, optional
        The method's parameters, by name.
    options : ReadOptions
        How to read the files.
    site : Site or path, optional
        The battery's limits and the home's appliances.
    interval_s : int, optional
        The grid for power, in seconds. The default is a minute, or more for coarser readings.
    add_to : path, optional
        The folder of a ``harmonics`` model that is to learn the data's appliances too. It keeps
        its method and settings.
    labels : path, optional
        A table of corrections, with the columns ``start``, ``end``, ``appliance`` and ``on``, and
        for several meters also ``meter``.
    beam_args : sequence of str
        Beam's options, for the job that fits a model to each of several meters.
    progress : callable
        Receives a step's name, the amount of its work that is done, and the total.
    on_note : callable
        Receives each sentence about what was assumed or not used. By default they are logged.
    """
    paths = [data] if isinstance(data, str | os.PathLike) else list(data)
    storage, out = storage_for(*map(str, [*paths, out, site, add_to, labels])), os.fspath(out)
    reader = LabelledReader(options, storage, progress, on_note)
    site, dataset = load_site(site, storage), discover(paths, storage, options)
    if labels and dataset.only_kind() != "power":
        raise InputError(f"{labels} corrects estimates of power, but the data holds waveforms")
    corrections = read_corrections(os.fspath(labels), options, storage) if labels else []
    if add_to is not None:
        if method or settings or interval_s:
            raise ModelError("add_to keeps the model's method and settings")
        trained = _add_recordings(add_to, dataset, reader)
    elif isinstance(model := _estimator(dataset.only_kind(), method, settings), Identifier):
        trained = _train_identifier(model, reader.signatures(dataset), reader, out)
    else:
        if isinstance(method, Disaggregator) and method.interval_s != Disaggregator.interval_s:
            interval_s = interval_s or method.interval_s
        meters = reader.meters(dataset, interval_s or (settings or {}).get("interval_s"))
        if method is None and not metered(meters):
            model = _estimator("power", Starter, settings)
        assert isinstance(model, Disaggregator)
        trained = _train_disaggregator(
            PowerTraining(model, meters, site, corrections, reader, f"{out}/.job", beam_args)
        )

    scores = asdict(trained.scores) if trained.scores else {}
    if trained.findings:
        scores["recurring_loads"] = trained.findings.recurring_loads
    save_model(trained.model, out, scores, storage)
    write_ownership(trained.ownership, out, storage)
    storage.delete(f"{out}/{_CHECKPOINT}")
    _note_limits(trained, site, on_note)
    return trained


def _estimator(
    kind: Kind, method: str | type[Model] | Model | None, settings: Mapping[str, Any] | None
) -> Model:
    if method is None or isinstance(method, str):
        method = find_method(method or default_method(kind, bool(settings)), kind)
    if method.kind != kind:
        raise ModelError(f"{method.method} is for {method.kind} data, and this is {kind} data")
    settings = dict(settings or {})
    if isinstance(method, type):
        return configure([method], settings)[0]
    estimator = clone(method)
    return configure([type(estimator)], estimator.get_params(deep=False) | settings)[0]


def _train_disaggregator(training: PowerTraining) -> Trained:
    (model, findings, owned), scores = training.run(), None
    if model.needs_submeters:
        validate = partial(evaluation.validate_disaggregator, model, training.meters)
        scores = _held_out_scores(model, validate, training.reader)
    return Trained(model, scores, findings, owned)


def _train_identifier(
    model: Identifier, signatures: Signatures, reader: LabelledReader, out: str
) -> Trained:
    checkpoint, step = f"{out}/{_CHECKPOINT}", partial(reader.progress, "Training")
    if model.costly and reader.storage.match(glob.escape(checkpoint)):
        reader.on_note(f"resuming from {checkpoint}, if it is of the same data and settings")
    step(0, 1)
    model.fit(*signatures.examples, progress=step, checkpoint=(reader.storage, checkpoint))
    step(1, 1)
    split = by_group(signatures, _MAX_FOLDS)
    validate = partial(evaluation.validate_identifier, model, signatures, split)
    return Trained(model, _held_out_scores(model, validate, reader))


def _held_out_scores(
    model: Model, validate: Callable[..., Scores], reader: LabelledReader
) -> Scores | None:
    """Return the result of ``validate``, or note why there is none."""
    reason = "each fold would take as long again; `wattprint evaluate` gives them"
    if not model.costly:
        try:
            return validate(partial(reader.progress, "Validating"))
        except InputError as error:
            reason = str(error)
    reader.on_note(f"the model has no scores: {reason}")
    return None


def _add_recordings(
    folder: str | os.PathLike[str], dataset: Dataset, reader: LabelledReader
) -> Trained:
    model = load_model(folder, reader.storage)
    if not isinstance(model, HarmonicIdentifier):
        raise ModelError(
            f"--add-to takes a {HarmonicIdentifier.method} model, but {folder} is {model.method}; "
            "train that again on all of the data"
        )
    if dataset.only_kind() != "waveform":
        raise InputError(f"{dataset.power[0].path} holds power, but {folder} is for waveforms")
    signatures = reader.signatures(dataset)
    _note_lookalikes(model, signatures[signatures.main], reader.on_note)
    return Trained(model.add(*signatures.examples))


def _note_lookalikes(model: Identifier, signatures: Signatures, on_note: OnNote) -> None:
    """Note each new appliance whose recordings the model mostly takes for a known one."""
    labels = signatures.appliance.tolist()
    totals = Counter(labels)
    pairs = Counter(zip(labels, model.predict(signatures.cycles).tolist(), strict=True))
    for (name, predicted), count in pairs.items():
        if predicted.casefold() not in (name.casefold(), UNKNOWN) and 2 * count > totals[name]:
            on_note(f"{name} looks like {predicted} in {count} of {totals[name]} recordings")


def _note_limits(trained: Trained, site: Site, on_note: OnNote) -> None:
    """Note what the model cannot do for a battery, and which parts of the site file it ignored."""
    model = trained.model
    if not (isinstance(model, Disaggregator) and BATTERY in model.appliances_):
        if site.rates_batteries:
            on_note("the site file's limits were not used, as the data has no battery column")
    elif model.battery_ is None:
        on_note(
            "the battery cannot be followed through mains, as it is too small or offsets the load; "
            "for alerts, give backfill or stream its measured power"
        )
    elif not trained.watches_battery:
        on_note("the battery's history is too short for limits, so alerts need --site")
    if site.lists_appliances and not (isinstance(model, Disaggregator) and model.trust()):
        on_note(UNUSED_INVENTORY)
