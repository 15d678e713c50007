"""``train`` and ``evaluate``."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial

import msgspec

from wattprint import evaluation
from wattprint.cli.choice import Choice
from wattprint.cli.scores import print_scores
from wattprint.cli.storage import storage_for
from wattprint.cli.terminal import note, progress, say
from wattprint.data import ReadOptions, Signatures, discover, load_power, load_signatures
from wattprint.data.sources import Dataset
from wattprint.evaluation import splits
from wattprint.models import Disaggregator, Identifier, Model, Zeros, load_model, save_model
from wattprint.schemas import InputError, ModelError, PowerSeries, Reject
from wattprint.schemas.storage import Storage

_SHOWN_REJECTS = 5
_TRAINING_FOLDS = 4

Tell = Callable[[str, int, int], None]
Scores = evaluation.PowerScores | evaluation.IdentificationScores


def run_train(
    paths: Sequence[str], out: str, choice: Choice, interval_s: int | None, options: ReadOptions
) -> None:
    storage = storage_for(*paths, out)
    dataset = discover(paths, storage)
    model = choice.model(dataset.only_kind())
    with progress() as tell:
        data = _Labelled(dataset, interval_s, options, storage, tell)
        tell("Training", 0, 1)
        data.fit(model)
        tell("Training", 1, 1)
        try:
            scores = data.validate(model, most_folds=_TRAINING_FOLDS)
        except InputError as error:
            scores = None
            note(f"the model has no scores: {error}")
    save_model(model, out, asdict(scores) if scores else None, storage)
    if scores:
        print_scores(scores)
    say(f"Saved {model.method}, trained on all of the data, to {out}")
    say(f"It knows: {', '.join(model.appliances_)}")


def run_evaluate(
    paths: Sequence[str],
    folder: str | None,
    choice: Choice,
    held_out: str | list[str] | None,
    as_json: bool,
    interval_s: int | None,
    options: ReadOptions,
) -> None:
    """``held_out`` is the name of a split, or the paths of test data."""
    tests = held_out if isinstance(held_out, list) else []
    storage = storage_for(*paths, *tests, folder or "")
    dataset = discover(paths, storage)
    kind = dataset.only_kind()
    if held_out and kind != "power":
        raise InputError("--split and --test are for power data; recordings are split by group")
    with progress() as tell:
        read = partial(_Labelled, options=options, storage=storage, tell=tell)
        if folder:
            model = load_model(folder, storage)
            if model.kind != kind:
                raise ModelError(
                    f"{paths[0]} holds {kind} data, but {folder} is for {model.kind} data "
                    f"({model.method})"
                )
            results = [read(dataset, model.sampling().get("interval_s")).score(model)]
        else:
            models, data, split = choice.models(kind), read(dataset, interval_s), None
            if isinstance(held_out, str):
                split = splits.SPLITS[held_out](data.meters)
            elif tests:
                if (test := discover(tests, storage)).only_kind() != kind:
                    raise InputError(f"{tests[0]} holds no power data to test on")
                split = splits.given(data.meters, read(test, data.meters[0].interval_s).meters)
            results = data.compare(models, split)
    if as_json:
        print(msgspec.json.format(msgspec.json.encode(results)).decode())
    else:
        print_scores(*results)


class _Labelled:
    """Labelled data of either kind, read once."""

    def __init__(
        self,
        dataset: Dataset,
        interval_s: int | None,
        options: ReadOptions,
        storage: Storage,
        tell: Tell,
    ) -> None:
        self.tell, self.rejects = tell, 0
        self.meters: list[PowerSeries]
        self.signatures: Signatures
        for text in dataset.notes:
            note(text)
        total, done = len(dataset.recordings) or 1, itertools.count(1)
        tell("Reading", 0, total)
        if dataset.power:
            self.meters = load_power(dataset.power, interval_s, options, storage, self._reject)
        else:
            self.signatures = load_signatures(
                dataset.recordings,
                options,
                storage,
                self._reject,
                lambda: tell("Reading", next(done), total),
            )
        tell("Reading", total, total)
        if self.rejects > _SHOWN_REJECTS:
            note(f"not used: {self.rejects - _SHOWN_REJECTS:,} more")

    def fit(self, model: Model) -> None:
        if isinstance(model, Disaggregator):
            evaluation.fit_disaggregator(model, self.meters)
        elif isinstance(model, Identifier):
            model.fit(self.signatures.cycles, self.signatures.appliance)

    def score(self, model: Model) -> Scores:
        if isinstance(model, Disaggregator):
            return evaluation.score_disaggregator(model, self.meters)
        assert isinstance(model, Identifier)
        return evaluation.score_identifier(model, self.signatures)

    def compare(self, models: Sequence[Model], split: splits.Split | None) -> list[Scores]:
        """A method that refuses the data is left out, so long as another takes it."""
        results, refusals = [], {}
        for model in models:
            try:
                results.append(self.validate(model, split))
            except (InputError, ModelError) as error:
                refusals[model.method] = error
        if refusals and all(scores.method == Zeros.method for scores in results):
            raise next(iter(refusals.values()))
        for method, refusal in refusals.items():
            note(f"{method} is left out: {refusal}")
        return results

    def validate(
        self, model: Model, split: splits.Split | None = None, most_folds: int | None = None
    ) -> Scores:
        tell = partial(self.tell, f"Validating {model.method}")
        if isinstance(model, Disaggregator):
            return evaluation.validate_disaggregator(model, split or self.meters, tell)
        assert isinstance(model, Identifier)
        return evaluation.validate_identifier(model, self.signatures, most_folds, tell)

    def _reject(self, reject: Reject) -> None:
        self.rejects += 1
        if self.rejects <= _SHOWN_REJECTS:
            note(f"not used: {reject}")
