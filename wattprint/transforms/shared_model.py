"""How a model reaches the workers."""

import os
from functools import lru_cache
from typing import Generic, TypeVar

from wattprint.models import Model, load_model
from wattprint.models.store import describe_model
from wattprint.schemas import ModelError
from wattprint.schemas.storage import absolute
from wattprint.transforms.files import STORAGE

Estimator = TypeVar("Estimator", bound=Model)
Folder = str | os.PathLike[str]


class SharedModel(Generic[Estimator]):
    """A fitted estimator travels in the job's graph. A folder is loaded once on each worker."""

    def __init__(self, model: Estimator | Folder, expected: type[Estimator]) -> None:
        self.source: Model | tuple[str, str]
        if isinstance(model, str | os.PathLike):
            self.source = absolute(model), describe_model(model, STORAGE).checksum
        else:
            self.source = model
        found = self.get()
        if not isinstance(found, expected):
            raise ModelError(
                f"this step needs a model for {expected.kind} data, but {model} is a "
                f"{found.method} model, for {found.kind} data"
            )

    def get(self) -> Estimator:
        model = _load(*self.source) if isinstance(self.source, tuple) else self.source
        return model


@lru_cache(maxsize=4)
def _load(folder: str, checksum: str) -> Model:
    """The checksum tells a retrained folder from the one that was cached."""
    return load_model(folder, STORAGE)
