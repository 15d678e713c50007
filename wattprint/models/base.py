"""What the pipeline and the model folder expect of an estimator."""

from collections.abc import Callable, Mapping
from typing import ClassVar

from sklearn.base import BaseEstimator

from wattprint.schemas.records import Kind

Progress = Callable[[int, int], None]
"""Is told the work done, and the total."""


def quiet(done: int, total: int) -> None:
    pass


class Model(BaseEstimator):
    method: ClassVar[str]
    """The name by which commands and model folders know it."""
    kind: ClassVar[Kind]

    layout: ClassVar[Mapping[str, tuple[str, ...]]]
    """Each learnt array (attribute ``<name>_``) with the names of its axes. These arrays, the
    parameters and ``appliances_`` are all that is saved."""

    appliances_: list[str]

    def axis_sizes(self) -> dict[str, int]:
        """The sizes of those axes in ``layout`` that follow from parameters and appliances."""
        return {"appliances": len(self.appliances_)}

    def spellings(self) -> dict[str, str]:
        """Each appliance's name, by its case-folded form."""
        return {name.casefold(): name for name in self.appliances_}

    def sampling(self) -> dict[str, int]:
        """The sampling that the model was trained at."""
        raise NotImplementedError
