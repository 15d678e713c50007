"""The models and the output folder that a job is given."""

import os
from collections.abc import Iterable

from wattprint.models import Model, load_model
from wattprint.schemas import InputError, ModelError
from wattprint.schemas.storage import absolute
from wattprint.transforms.files import STORAGE
from wattprint.transforms.shared_model import Folder

Models = Iterable[Model | Folder] | Model | Folder


def models_by_kind(models: Models) -> dict[str, tuple[str, Model]]:
    """Each model, after its name for messages."""
    given: dict[str, tuple[str, Model]] = {}
    for source in [models] if isinstance(models, Model | str | os.PathLike) else models:
        model = source if isinstance(source, Model) else load_model(source, STORAGE)
        if model.kind in given:
            raise ModelError(f"{given[model.kind][0]} and {source} are both for {model.kind} data")
        given[model.kind] = str(source), model
    return given


def output_folder(out: Folder) -> str:
    if not os.fspath(out):
        raise InputError("the output folder's name is empty")
    return absolute(out)
