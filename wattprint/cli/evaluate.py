"""``evaluate``."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from wattprint import evaluation
from wattprint.cli.choice import Choice
from wattprint.cli.labelled import Reader
from wattprint.cli.pictures import check_picture_name, save_picture
from wattprint.cli.scores import Scores, print_scores
from wattprint.cli.storage import storage_for
from wattprint.cli.terminal import note, progress
from wattprint.data import ReadOptions, discover
from wattprint.data.sources import Dataset
from wattprint.evaluation import recording_splits, splits
from wattprint.models import Zeros, load_model
from wattprint.schemas import InputError, ModelError


@dataclass(frozen=True)
class Trial:
    """What the command's options say about splitting and showing the data."""

    split: str | None
    tests: Sequence[str]
    folds: int | None
    interval_s: int | None
    sheet: Path | None


def run_evaluate(
    paths: Sequence[str],
    folder: str | None,
    choice: Choice,
    trial: Trial,
    as_json: bool,
    options: ReadOptions,
) -> None:
    storage = storage_for(*paths, *trial.tests, folder or "")
    dataset = discover(paths, storage, options)
    kind = dataset.only_kind()
    _check(trial, kind)
    models = [load_model(folder, storage)] if folder else choice.models(kind)
    if models[0].kind != kind:
        raise ModelError(
            f"{paths[0]} holds {kind} data, but {folder} is for {models[0].kind} data "
            f"({models[0].method})"
        )
    with progress() as tell:
        evaluate = _power if kind == "power" else _waveforms
        results = evaluate(Reader(options, storage, tell), dataset, models, bool(folder), trial)
    if as_json:
        print(msgspec.json.format(msgspec.json.encode(results)).decode())
    else:
        print_scores(*results)
    if trial.sheet:
        note(f"wrote each appliance's V-I images to {trial.sheet}")


def _check(trial: Trial, kind: str) -> None:
    known = splits.SPLITS if kind == "power" else recording_splits.SPLITS
    if trial.split and trial.split not in known:
        raise InputError(f"for {kind} data, --split is one of: {', '.join(known)}")
    if kind == "power" and (trial.folds or trial.sheet):
        raise InputError("--folds and --sheet are for waveforms, and this is power data")
    if kind != "power" and trial.tests:
        raise InputError("--test is for power data; train a model, and score it with --model")
    if trial.sheet:
        check_picture_name(trial.sheet)


def _power(
    reader: Reader, dataset: Dataset, models: Sequence[Any], trained: bool, trial: Trial
) -> list[Scores]:
    meters = reader.meters(dataset, models[0].interval_s if trained else trial.interval_s)
    if trained:
        return [evaluation.score_disaggregator(models[0], meters)]
    split = splits.SPLITS[trial.split](meters) if trial.split else None
    if trial.tests:
        if (test := discover(trial.tests, reader.storage, reader.options)).only_kind() != "power":
            raise InputError(f"{trial.tests[0]} holds no power data to test on")
        split = splits.given(meters, reader.meters(test, meters[0].interval_s))
    return _compare(models, reader, evaluation.validate_disaggregator, split or meters)


def _waveforms(
    reader: Reader, dataset: Dataset, models: Sequence[Any], trained: bool, trial: Trial
) -> list[Scores]:
    data = reader.signatures(dataset)
    if trial.sheet:
        from wattprint.report import plot_images  # slow to import

        save_picture(plot_images(data), trial.sheet)
    if trained:
        return [evaluation.score_identifier(models[0], data)]
    results = []
    for split in recording_splits.SPLITS[trial.split or "houses"](data, trial.folds):
        if lone := [name for name, fold in split.undivided(data).items() if fold >= 0]:
            note(f"never trained on while held out, so always missed: {', '.join(lone)}")
        for model in models:
            if model.costly and (count := split.folds.max() + 1) > 1:
                note(
                    f"{model.method} will be trained {count} times, for minutes each on a CPU; "
                    "--folds sets fewer, and --method leaves it out"
                )
        results += _compare(models, reader, evaluation.validate_identifier, data, split)
    return results


def _compare(
    models: Sequence[Any], reader: Reader, validate: Callable[..., Scores], *data: object
) -> list[Scores]:
    """A method that refuses the data is left out, so long as another takes it."""
    results, refusals = [], {}
    for model in models:
        try:
            results.append(
                validate(model, *data, partial(reader.tell, f"Validating {model.method}"))
            )
        except (InputError, ModelError) as error:
            refusals[model.method] = error
    if refusals and all(scores.method == Zeros.method for scores in results):
        raise next(iter(refusals.values()))
    for method, refusal in refusals.items():
        note(f"{method} is left out: {refusal}")
    return results
