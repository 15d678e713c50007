"""Saving fitted estimators to model folders, and loading them.

A folder holds data and the name of a method. That name is only ever looked up among the built-in
methods, the installed entry points and the classes that the caller passes, so a folder cannot
choose code to run.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from wattprint.models.base import Model
from wattprint.models.methods import ENTRY_POINT_GROUP, METHODS, installed_methods
from wattprint.models.power.fleet import Fleet
from wattprint.models.saving.folder import Folder, describe_model, read_folder, write_folder
from wattprint.models.saving.snapshot import Snapshot
from wattprint.models.waveforms.harmonics.kinds import LoadKinds
from wattprint.schemas import ModelError
from wattprint.schemas.storage import LOCAL, Storage

_BUILT_IN = METHODS | {method.method: method for method in (Fleet, LoadKinds)}


def save_model(
    model: Model, folder: Folder, scores: Mapping[str, Any] | None = None, storage: Storage = LOCAL
) -> None:
    """Write a fitted model to a folder, replacing any model that is there.

    Raises ``ModelError``, and writes nothing, if the model could not be loaded again as it is.

    Parameters
    ----------
    model : Model
        A built-in estimator or a subclass. Every attribute that a subclass adds is saved. It may
        hold arrays, numbers, text and bytes, also within lists, tuples, sets and dicts.
    folder : str or path
    scores : mapping, optional
        Anything that JSON can hold, to be kept in ``model.json``.
    storage : Storage
        The file system that ``folder`` is on.
    """
    snapshot = Snapshot.of(model)
    if _BUILT_IN.get(model.method) is not type(model):
        _check_loadable(snapshot, type(model))
    write_folder(snapshot, model.sampling(), scores or {}, folder, storage)


def load_model(
    folder: Folder, storage: Storage = LOCAL, methods: Iterable[type[Model]] = ()
) -> Model:
    """Return the fitted estimator in a model folder.

    Parameters
    ----------
    folder : str or path
    storage : Storage
        The file system that ``folder`` is on.
    methods : iterable of classes
        Estimator classes that the folder may hold, besides the built-in and the installed ones.
    """
    name = describe_model(folder, storage).method
    method = _BUILT_IN.get(name) or _named(name, methods)
    if not (method := method or _named(name, installed_methods().values())):
        raise ModelError(
            f"{folder}: the method {name!r} is unknown; name its class with --method "
            "package.module:Class (in Python, load_model's methods), or install a package that "
            f"has it as an entry point in {ENTRY_POINT_GROUP}"
        )
    return read_folder(method, folder, storage)


def model_id(model: Model) -> str:
    """Return 8 hex digits that identify a fitted model.

    They depend only on its method, settings, appliances and learnt state, so they are the same
    after saving and loading, and in every process.
    """
    return Snapshot.of(model).digest()[:8]


def _named(name: str, methods: Iterable[type[Model]]) -> type[Model] | None:
    return next((method for method in methods if method.method == name), None)


def _check_loadable(snapshot: Snapshot, method: type[Model]) -> None:
    if snapshot.method in _BUILT_IN:
        raise ModelError(
            f"{method.__name__} cannot be saved as {snapshot.method}, which is a built-in method; "
            "give the class another name in its attribute method"
        )
    try:
        snapshot.restore(method)
    except Exception as error:  # Restoring runs the user's class, which may raise anything.
        raise ModelError(
            f"{snapshot.method} cannot be saved, as it could not be loaded again: {error}"
        ) from error
