"""The commands that make and examine models: train, evaluate and atoms."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from wattprint.cli.errors import plain_errors
from wattprint.cli.options import (
    Data,
    Interval,
    LookAhead,
    Settings,
    SitePath,
)
from wattprint.cli.reading import reads_files

if TYPE_CHECKING:
    from wattprint.data import ReadOptions


@reads_files
def train(
    data: Data,
    out: Annotated[str, Option(metavar="MODEL", help="The model folder to write.")],
    method: Annotated[
        str | None,
        Option(
            metavar="M",
            help="For power: stepnet+starter (default), stepnet, bats, ddsc, fhmm, co, seq2point; "
            "on mains alone, starter. For waveforms: harmonics (default), twin-svm, cbam-resnet34. "
            "Or your own, as package.module:Class.",
        ),
    ] = None,
    add_to: Annotated[
        str | None, Option(metavar="MODEL", help="Teach this classifier DATA's appliances too.")
    ] = None,
    labels: Annotated[
        str | None, Option(metavar="FILE", help="Corrections, as start,end,appliance,on.")
    ] = None,
    site: SitePath = None,
    look_ahead: LookAhead = None,
    settings: Settings = None,
    interval: Interval = None,
    *,
    options: ReadOptions,
) -> None:
    """Make a model from your own data.

    DATA is files, folders or globs. Sub-metered power gives a disaggregator, and labelled
    waveforms a classifier. Mains alone adapts the starter model to the home. Several meters each
    get their own model, through Beam, whose options pass through.
    """
    if add_to and (method or site or settings or interval or look_ahead is not None):
        raise typer.BadParameter("--add-to keeps the model's method and settings")
    from wattprint.cli.choice import MethodChoice
    from wattprint.cli.train import run_train

    choice = MethodChoice([method] if method else [], settings or [], look_ahead)
    run_train(data, out, choice, interval, options, site, add_to, labels)


@reads_files
def evaluate(
    data: Data,
    model: Annotated[
        str | None, Option("--model", metavar="MODEL", help="Score this model on all of DATA.")
    ] = None,
    method: Annotated[
        list[str] | None,
        Option(
            metavar="M...",
            help="Train and score these on a split of DATA, or all. "
            "For power: stepnet+starter (default), stepnet, bats, ddsc, fhmm, co, seq2point, "
            "starter. "
            "For waveforms: harmonics (default), twin-svm, cbam-resnet34. "
            "Or your own, as package.module:Class.",
        ),
    ] = None,
    split: Annotated[
        Literal["time", "rolling", "houses", "random", "papers"] | None,
        Option(
            case_sensitive=False,
            help="For power: time (default), rolling, houses. "
            "For waveforms: houses (default; by group), random, papers.",
        ),
    ] = None,
    folds: Annotated[
        int | None, Option(min=2, metavar="N", help="Split recordings into at most N folds.")
    ] = None,
    sheet: Annotated[
        Path | None, Option(metavar="FILE", help="Draw appliances' V-I images: .png, .svg, .pdf.")
    ] = None,
    test: Annotated[
        list[str] | None,
        Option(metavar="FILE...", help="Train on all of DATA, and score on these power files."),
    ] = None,
    look_ahead: LookAhead = None,
    settings: Settings = None,
    json: Annotated[bool, Option("--json", help="Print the scores as JSON.")] = False,
    interval: Interval = None,
    *,
    options: ReadOptions,
) -> None:
    """Score a model, or compare methods on held-out data.

    DATA is files, folders or globs, with sub-metered power or labelled waveforms.
    """
    training = interval or split or folds or test or settings or look_ahead is not None
    if model and training:
        raise typer.BadParameter("--model scores a trained model, so it takes no training options")
    if split and test:
        raise typer.BadParameter("give --split or --test, not both")
    from wattprint.cli.choice import MethodChoice
    from wattprint.cli.evaluate import EvaluateOptions, run_evaluate

    choice = MethodChoice(method or [], settings or [], look_ahead)
    evaluate_options = EvaluateOptions(split, test or [], folds, interval, sheet)
    run_evaluate(data, model, choice, evaluate_options, json, options)


def atoms(
    model: Annotated[str, Argument(metavar="MODEL", hidden=True)],
    out: Annotated[Path, Option(metavar="FILE", help="A .png, .svg or .pdf.")] = Path("atoms.png"),
    appliance: Annotated[
        list[str] | None, Option(metavar="NAME", help="Only this appliance. Repeatable.")
    ] = None,
) -> None:
    """Plot the shapes by which a model knows each appliance.

    MODEL is the folder of a stepnet, bats or ddsc model.
    """
    with plain_errors():
        from wattprint.cli.atoms import run_atoms

        run_atoms(model, out, appliance or [])
