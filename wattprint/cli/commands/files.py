"""The commands that read files: backfill and inspect."""

from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from wattprint.cli.options import (
    Data,
    ModelClasses,
    Models,
    Results,
    SitePath,
    chosen_models,
)
from wattprint.cli.reading import reads_files

if TYPE_CHECKING:
    from wattprint.data import ReadOptions


@reads_files
def backfill(
    data: Data,
    out: Results,
    model: Models = None,
    method: ModelClasses = None,
    site: SitePath = None,
    *,
    options: ReadOptions,
) -> None:
    """Run the pipeline over files.

    DATA is files, folders or globs. Beam's own options, such as --runner, pass through.
    """
    from wattprint.cli.backfill import run_backfill

    run_backfill(data, chosen_models(model, method), out, options, site)


@reads_files
def inspect(
    data: Data,
    as_json: Annotated[bool, Option("--json", help="Print the same as one JSON object.")] = False,
    *,
    options: ReadOptions,
) -> None:
    """Show how files are understood.

    That covers columns, units, zone, gaps and energy. DATA is files, folders or globs.
    """
    from wattprint.cli.inspect import run_inspect

    if not run_inspect(data, options, as_json):
        raise typer.Exit(1)
