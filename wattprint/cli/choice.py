"""Turning ``--method``, ``--model``, ``--set`` and ``--look-ahead`` into estimators."""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass

from wattprint.models import METHODS, Model, Zeros, load_model
from wattprint.models.methods import configure, default_method, find_method, installed_methods
from wattprint.models.store import describe_model
from wattprint.pipelines.storage import storage_for
from wattprint.schemas import ModelError
from wattprint.schemas.records import Kind

# The starter's appliances may not be the data's, and seq2point trains for many minutes.
_NOT_IN_ALL = "starter", "seq2point"


@dataclass(frozen=True)
class MethodChoice:
    """The methods and settings on a command line.

    Parameters
    ----------
    names : sequence of str
        The values of ``--method``.
    assignments : sequence of str
        The values of ``--set``, each as ``NAME=VALUE``.
    look_ahead_min : float or None
        The value of ``--look-ahead``.
    """

    names: Sequence[str]
    assignments: Sequence[str] = ()
    look_ahead_min: float | None = None

    def __post_init__(self) -> None:
        # As with `python -m`, a module in the working folder can be named. It comes last in the
        # search, so that it hides no installed package.
        if any(":" in name for name in self.names) and os.getcwd() not in sys.path:
            sys.path.append(os.getcwd())

    def settings(self) -> dict[str, object]:
        """Return the settings by name. Those from ``--set`` are still text."""
        settings: dict[str, object] = {}
        for text in self.assignments:
            name, equals, value = map(str.strip, text.partition("="))
            if not equals:
                raise ModelError(f"--set takes NAME=VALUE, not {text}")
            settings[name.replace("-", "_")] = value
        for name, option in (("interval_s", "--interval"), ("look_ahead_s", "--look-ahead")):
            if name in map(str.lower, settings):
                raise ModelError(f"{name} is set with {option}")
        if self.look_ahead_min is not None:
            settings["look_ahead_s"] = round(60 * self.look_ahead_min)
        return settings

    def models_to_compare(self, kind: Kind) -> list[Model]:
        """Return the unfitted estimators. A comparison of disaggregators also gets ``zeros``."""
        methods = []
        for name in self._split_names() or [default_method(kind, bool(self.settings()))]:
            methods += _all_methods(kind) if name.lower() == "all" else [find_method(name, kind)]
        if kind == "power" and len(set(methods)) > 1:
            methods = [*(method for method in methods if method is not Zeros), Zeros]
        return configure(list(dict.fromkeys(methods)), self.settings())

    def load(self, folders: Sequence[str]) -> list[Model]:
        """Return the model in each folder. Each named method must be that of one of them."""
        methods, storage = list(map(find_method, self._split_names())), storage_for(*folders)
        saved = [describe_model(folder, storage).method for folder in folders]
        for method in methods:
            if method.method not in saved:
                raise ModelError(
                    f"--method names the class of a trained --model here, but none is of "
                    f"{method.method}; make one with `wattprint train`"
                )
        return [load_model(folder, storage, methods) for folder in folders]

    def _split_names(self) -> list[str]:
        return ",".join(self.names).replace(",", " ").split()


def _all_methods(kind: Kind) -> list[type[Model]]:
    built_in = [method for name, method in METHODS.items() if name not in _NOT_IN_ALL]
    return [method for method in (*built_in, *installed_methods().values()) if method.kind == kind]
