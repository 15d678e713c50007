"""Finding a method by its name: built in, installed as an entry point, or given by import path."""

import logging
import pkgutil
from collections.abc import Mapping, Sequence
from importlib.metadata import entry_points
from typing import Any

from wattprint.models.base import Model
from wattprint.models.power.bats import Bats
from wattprint.models.power.co import CombinatorialOptimisation
from wattprint.models.power.ddsc import DDSC
from wattprint.models.power.disaggregator import Disaggregator
from wattprint.models.power.fhmm import FactorialHMM
from wattprint.models.power.home import HomeModel
from wattprint.models.power.seq2point import Seq2Point
from wattprint.models.power.starter import Starter
from wattprint.models.power.stepnet import StepNet
from wattprint.models.power.zeros import Zeros
from wattprint.models.settings import checked_settings, default_settings
from wattprint.models.waveforms.cbam import CBAMResNet34
from wattprint.models.waveforms.harmonics import HarmonicIdentifier
from wattprint.models.waveforms.identifier import Identifier
from wattprint.models.waveforms.twin.estimator import TwinSVMIdentifier
from wattprint.schemas import ModelError
from wattprint.schemas.records import Kind

ENTRY_POINT_GROUP = "wattprint.methods"
_POWER = (
    *(HomeModel, StepNet, Bats, DDSC, FactorialHMM, CombinatorialOptimisation),
    *(Seq2Point, Zeros, Starter),
)
_WAVEFORM = HarmonicIdentifier, TwinSVMIdentifier, CBAMResNet34
METHODS: dict[str, type[Model]] = {model.method: model for model in (*_POWER, *_WAVEFORM)}
"""The built-in methods by name. The first of each kind is the default for that kind."""

_LOGGER = logging.getLogger(__name__)


def methods_of(kind: Kind) -> list[str]:
    """Return the names of the built-in methods for one kind of data, with the default first."""
    return [name for name, method in METHODS.items() if method.kind == kind]


def default_method(kind: Kind, has_settings: bool) -> str:
    """Return the method to use if none is named. Any settings for power are those of StepNet."""
    return StepNet.method if kind == "power" and has_settings else methods_of(kind)[0]


def installed_methods() -> dict[str, type[Model]]:
    """Import the methods that installed packages declare, and return them by entry point name.

    A broken entry point is logged and skipped, so that it does not disable the others.
    """
    methods = {}
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            methods[entry.name.lower()] = _import_method(f"{entry.module}:{entry.attr}")
        except ModelError as error:
            _LOGGER.warning("the installed method %s is skipped: %s", entry.name, error)
    return methods


def find_method(name: str, kind: Kind | None = None) -> type[Model]:
    """Return the estimator class that a user names.

    Parameters
    ----------
    name : str
        The name of a built-in method or of an entry point, in any letter case, or an import path
        such as ``package.module:Class``. A path is imported, so it must come from the user.
    kind : {"power", "waveform"}, optional
        The kind of data that the method must take.
    """
    if ":" in name:
        method: type[Model] | None = _import_method(name)
    else:
        method = METHODS.get(name.lower()) or installed_methods().get(name.lower())
    if method and kind in (None, method.kind):
        return method
    known = installed_methods() | METHODS
    choices = sorted(other for other in known if kind in (None, known[other].kind))
    problem = f"{name} is for {method.kind} data" if method else f"there is no method {name}"
    raise ModelError(
        f"{problem}; {f'for this {kind} data, ' if kind else ''}choose from: "
        f"{', '.join(choices)}, or package.module:Class"
    )


def configure(methods: Sequence[type[Model]], settings: Mapping[str, Any]) -> list[Model]:
    """Return an unfitted estimator of each class, with those of the settings that it has.

    A setting that none of the classes has raises ``ModelError``. Names may be in capitals and
    values may be text, as on the command line.
    """
    known = {name for method in methods for name in default_settings(method)}
    settings = {name if name in known else name.lower(): value for name, value in settings.items()}
    models = []
    for method in methods:
        foreign = known - default_settings(method).keys()
        chosen = {name: value for name, value in settings.items() if name not in foreign}
        try:
            models.append(method(**checked_settings(method, chosen)))
        except TypeError as error:  # A setting has no default, and was not given.
            raise ModelError(f"{method.method} cannot be made: {error}") from None
    return models


def _import_method(path: str) -> type[Model]:
    try:
        method = pkgutil.resolve_name(path)
    except Exception as error:  # Importing runs the user's module, which may raise anything.
        raise ModelError(f"cannot import {path}: {type(error).__name__}: {error}") from error
    if not (isinstance(method, type) and issubclass(method, Disaggregator | Identifier)):
        raise ModelError(f"{path} is not a subclass of wattprint's Disaggregator or Identifier")
    return method
