"""The models and the results folder that a job is given."""

import os
from collections.abc import Collection, Iterable

from wattprint.io.shared_model import Folder
from wattprint.io.storage import STORAGE
from wattprint.models import Disaggregator, LoadKinds, Model, Starter, load_model
from wattprint.schemas import InputError, ModelError
from wattprint.schemas.ownership import read_ownership, write_ownership
from wattprint.schemas.records import Kind
from wattprint.schemas.site import Site
from wattprint.schemas.storage import absolute

Models = Iterable[Model | Folder] | Model | Folder


def listed(models: Models) -> list[Model | Folder]:
    """Return one model or several as a list."""
    return [models] if isinstance(models, Model | str | os.PathLike) else list(models)


def models_by_kind(models: Models) -> dict[Kind, tuple[str, Model]]:
    """Load the models, and return each by its kind, after the name that messages call it by."""
    named: dict[Kind, tuple[str, Model]] = {}
    for source in listed(models):
        model = source if isinstance(source, Model) else load_model(source, STORAGE)
        if model.kind in named:
            raise ModelError(f"{named[model.kind][0]} and {source} are both for {model.kind} data")
        named[model.kind] = str(source), model
    return named


def with_defaults(
    named: dict[Kind, tuple[str, Model]], kinds: Collection[Kind], site: Site
) -> dict[Kind, Model]:
    """Return the models, with a default for each of these kinds that has none.

    The model for power also learns what the site file says of the appliances.
    """
    models = {kind: model for kind, (_, model) in named.items()}
    if "power" in kinds and "power" not in models:
        models["power"] = Starter.shipped()
    if "waveform" in kinds:
        models.setdefault("waveform", LoadKinds())
    if isinstance(power := models.get("power"), Disaggregator):
        models["power"] = power.at(site)
    return models


def carry_ownership(models: Models, out: str) -> None:
    """Copy ``ownership/`` from the model folders to a results folder, whose other meters stay."""
    folders = [os.fspath(source) for source in listed(models) if not isinstance(source, Model)]
    if rows := [row for folder in folders for row in read_ownership(folder, STORAGE)]:
        meters = {row.meter for row in rows}
        kept = [row for row in read_ownership(out, STORAGE) if row.meter not in meters]
        write_ownership(sorted(kept + rows), out, STORAGE)


def output_folder(out: Folder) -> str:
    if not os.fspath(out):
        raise InputError("the output folder's name is empty")
    return absolute(out)
