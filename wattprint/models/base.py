"""The base class of all estimators."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from sklearn.base import BaseEstimator

from wattprint.schemas.records import Kind

Progress = Callable[[int, int], None]
"""A callback that receives the amount of work done and the total amount."""


def quiet(done: int, total: int) -> None:
    """Ignore a progress report. This is the default ``Progress``."""


class Model(BaseEstimator):
    """A scikit-learn estimator that the pipeline can run and a model folder can hold.

    To add a method, subclass ``Disaggregator`` or ``Identifier`` and not this class.

    Attributes
    ----------
    method : str
        The name by which commands and model folders know the class. It defaults to the class's
        name, and is never inherited.
    kind : {"power", "waveform"}
        The kind of data that the method takes.
    costly : bool
        Whether training takes minutes. ``train`` then skips validation, which would train again.
    layout : mapping of str to tuple of str
        For the built-in methods, each learnt array ``<name>_`` with the names of its axes. Their
        compiled loops do not check bounds, so loading checks these shapes.
    part_methods : tuple of classes
        For a model that is made of others, the classes that its dict ``parts_`` may hold.
    unsaved : tuple of str
        The attributes that predictions do not need, and that ``save_model`` may leave out.
    appliances_ : list of str
        The names of the appliances that the fitted model knows.
    """

    method: ClassVar[str]
    kind: ClassVar[Kind]
    costly: ClassVar[bool] = False
    layout: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    part_methods: ClassVar[tuple[type[Model], ...]] = ()
    unsaved: ClassVar[tuple[str, ...]] = ()

    appliances_: list[str]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # With its parent's name, a subclass would be loaded from a folder as its parent.
        if "method" not in vars(cls):
            cls.method = cls.__name__

    def axis_sizes(self) -> dict[str, int]:
        """Return the size of each axis in ``layout`` that the settings and appliances determine."""
        return {"appliances": len(self.appliances_)}

    def spellings(self) -> dict[str, str]:
        """Return a mapping from each appliance's case-folded name to its name in the model."""
        return {name.casefold(): name for name in self.appliances_}

    def sampling(self) -> dict[str, int]:
        """Return the sampling that the model was trained at, for ``model.json``."""
        raise NotImplementedError


def built_in_ancestor(method: type[Model]) -> type[Model]:
    """Return the class itself if wattprint defines it, or else its nearest parent that is."""
    parents = (parent for parent in method.__mro__ if issubclass(parent, Model))
    return next(parent for parent in parents if parent.__module__.startswith("wattprint."))
