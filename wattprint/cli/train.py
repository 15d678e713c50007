"""The ``train`` command."""

from collections.abc import Sequence

from wattprint.cli.adapted import print_findings, print_ownership
from wattprint.cli.choice import MethodChoice
from wattprint.cli.scores import print_scores
from wattprint.cli.terminal import note, progress, say
from wattprint.data import ReadOptions
from wattprint.models import Disaggregator
from wattprint.pipelines import train
from wattprint.schemas import WattprintError


def run_train(
    arguments: Sequence[str],
    out: str,
    choice: MethodChoice,
    interval_s: int | None,
    options: ReadOptions,
    site: str | None,
    add_to: str | None,
    labels: str | None,
) -> None:
    """Call ``wattprint.pipelines.train``, which explains the arguments, and print the result.

    ``arguments`` holds both the paths of the data and Beam's options, as they were typed.
    """
    beam_args, paths = list[str](), list(arguments)
    if any(word.startswith("--") for word in arguments):
        from wattprint.runners.options import split_beam_args  # Beam is slow to import.

        beam_args, paths = split_beam_args(arguments)
    if unknown := [path for path in paths if path.startswith("--")]:
        raise WattprintError(f"{unknown[0]} is an option of neither wattprint nor Beam")
    with progress() as show_progress:
        trained = train(
            paths,
            out,
            next(iter(choice.names), None),
            choice.settings(),
            options=options,
            site=site,
            interval_s=interval_s,
            add_to=add_to,
            labels=labels,
            beam_args=beam_args,
            progress=show_progress,
            on_note=note,
        )
    model, how = (
        trained.model,
        "with the new recordings" if add_to else "trained on all of the data",
    )
    if trained.scores:
        print_scores(trained.scores)
    if trained.findings:
        assert isinstance(model, Disaggregator)
        print_findings(model, trained.findings)
        how = "adapted to the mains"
    if len({row.meter for row in trained.ownership}) > 1:
        print_ownership(trained.ownership, out)
    say(f"Saved {model.method}, {how}, to {out}")
    say(f"It knows: {', '.join(model.appliances_)}")
    if trained.watches_battery:
        say("It watches the battery for hazards, from mains alone.")
