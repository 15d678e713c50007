"""The command line: the list of its commands, which are in ``commands``."""

from typing import Annotated

import typer
from typer import Option

import wattprint
from wattprint.cli.commands import files, live, models, page
from wattprint.cli.lists import ListsCommand

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _version(asked: bool) -> None:
    if asked:
        print(wattprint.__version__)
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Tells from one electricity meter which appliances switch, and how much each uses."""


app.command()(live.demo)
app.command(context_settings={"ignore_unknown_options": True})(models.train)
app.command(context_settings={"ignore_unknown_options": True})(files.backfill)
app.command(context_settings={"ignore_unknown_options": True, "allow_extra_args": True})(
    live.stream
)
app.command()(live.notify)
app.command()(live.replay)
app.command(cls=ListsCommand)(models.evaluate)
app.command()(files.inspect)
app.command()(page.report)
app.command()(models.atoms)
