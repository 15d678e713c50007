"""``train`` and ``evaluate``."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial

import msgspec

from wattprint import evaluation
from wattprint.cli.scores import print_scores
from wattprint.cli.terminal import note, progress, say
from wattprint.data import ReadOptions, Signatures, discover, load_power, load_signatures
from wattprint.data.sources import Dataset
from wattprint.models import Disaggregator, Identifier, Model, load_model, save_model
from wattprint.models.methods import method_for
from wattprint.schemas import InputError, ModelError, PowerSeries, Reject
from wattprint.schemas.storage import LOCAL, Storage

_SHOWN_REJECTS = 5
_TRAINING_FOLDS = 4

Tell = Callable[[str, int, int], None]
Scores = evaluation.PowerScores | evaluation.IdentificationScores


def run_train(
    paths: Sequence[str], out: str, method: str | None, interval_s: int | None, options: ReadOptions
) -> None:
    storage = _storage(*paths, out)
    dataset = discover(paths, storage)
    model = method_for(dataset.only_kind(), method)()
    with progress() as tell:
        data = _Labelled(dataset, interval_s, options, storage, tell)
        tell("Training", 0, 1)
        data.fit(model)
        tell("Training", 1, 1)
        try:
            scores = data.validate(model, _TRAINING_FOLDS)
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
    methods: Sequence[str],
    as_json: bool,
    interval_s: int | None,
    options: ReadOptions,
) -> None:
    storage = _storage(*paths, folder or "")
    dataset = discover(paths, storage)
    kind = dataset.only_kind()
    with progress() as tell:
        if folder:
            model = load_model(folder, storage)
            if model.kind != kind:
                raise ModelError(
                    f"{paths[0]} holds {kind} data, but {folder} is for {model.kind} data "
                    f"({model.method})"
                )
            interval_s = model.sampling().get("interval_s")
            results = [_Labelled(dataset, interval_s, options, storage, tell).score(model)]
        else:
            models = [method_for(kind, name)() for name in methods] or [method_for(kind)()]
            data = _Labelled(dataset, interval_s, options, storage, tell)
            results = [data.validate(model) for model in models]
    if as_json:
        print(msgspec.json.format(msgspec.json.encode(results)).decode())
    else:
        for scores in results:
            print_scores(scores)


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

    def validate(self, model: Model, most_folds: int | None = None) -> Scores:
        tell = partial(self.tell, f"Validating {model.method}")
        if isinstance(model, Disaggregator):
            tell(0, 1)
            return evaluation.validate_disaggregator(model, self.meters)
        assert isinstance(model, Identifier)
        return evaluation.validate_identifier(model, self.signatures, most_folds, tell)

    def _reject(self, reject: Reject) -> None:
        self.rejects += 1
        if self.rejects <= _SHOWN_REJECTS:
            note(f"not used: {reject}")


def _storage(*paths: str) -> Storage:
    """Local paths spare the second that importing Beam takes."""
    if not any("://" in path for path in paths):
        return LOCAL
    from wattprint.transforms.files import STORAGE

    return STORAGE
