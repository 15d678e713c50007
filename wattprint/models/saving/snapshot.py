"""Taking a fitted estimator apart into plain data, and putting it together again."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import msgspec
import numpy as np
from sklearn.utils.validation import check_is_fitted

from wattprint.models.base import Model, built_in_ancestor
from wattprint.models.hazards import BatteryTracker
from wattprint.models.power.disaggregator import Disaggregator
from wattprint.models.saving.values import decode_value, encode_value
from wattprint.models.settings import checked_settings, default_settings
from wattprint.models.waveforms.identifier import Identifier
from wattprint.schemas import ModelError

_PARTS = "parts_"
_BATTERY = "battery."
_REBUILT = "appliances_", "classes_", "battery_"
"""The attributes that ``Snapshot.restore`` builds from the appliances and the battery's arrays."""


@dataclass(frozen=True, eq=False)
class Snapshot:
    """All that a fitted estimator's predictions depend on, apart from the code of its class."""

    method: str
    settings: dict[str, Any]
    appliances: list[str]
    arrays: dict[str, np.ndarray]
    """The arrays of the built-in ``layout``, the battery tracker's, and those in ``state``."""
    state: dict[str, Any]
    """The attributes that ``layout`` does not cover, by name, as ``encode_value`` gives them."""

    @classmethod
    def of(cls, model: Model) -> Self:
        """Take a snapshot. Raises ``ModelError`` if some of the model's state would be lost."""
        check_is_fitted(model)
        built_in = built_in_ancestor(type(model))
        required = ["appliances_", *(name + "_" for name in built_in.layout)]
        if missing := [name for name in required if not hasattr(model, name)]:
            raise ModelError(
                f"{model.method} cannot be saved, as it has no {missing[0]}; a subclass that "
                "overrides fit must also call the fit of its parent"
            )
        arrays = {name: np.asarray(getattr(model, name + "_")) for name in built_in.layout}
        if tracker := getattr(model, "battery_", None):
            arrays |= {_BATTERY + name: array for name, array in tracker.arrays().items()}

        covered = {*required, *_REBUILT, *default_settings(built_in)}
        covered |= {*built_in.unsaved, *model.unsaved}
        state = {}
        attributes: Any = model.__getstate__()
        for name, value in sorted(attributes.items()):
            if name in covered or isinstance(getattr(type(model), name, None), cached_property):
                continue
            if name == _PARTS and model.part_methods:
                state[name] = _encode_parts(value, arrays)
                continue
            try:
                state[name] = encode_value(value, arrays)
            except TypeError as error:
                raise ModelError(
                    f"{model.method} cannot be saved, as its {name} holds {error}; keep it as "
                    "arrays, numbers, text, bytes, lists or dicts, convert it in __getstate__ "
                    "and __setstate__, or list it in unsaved if predictions do not need it"
                ) from None
        settings = checked_settings(type(model), model.get_params(deep=False))
        # A subclass's settings are restored from the state, so any text will do to show them.
        settings = msgspec.to_builtins(settings, str_keys=True, enc_hook=_describe)
        return cls(model.method, settings, list(model.appliances_), arrays, state)

    def restore[Estimator: Model](self, method: type[Estimator]) -> Estimator:
        """Return a fitted estimator of the class ``method``.

        Raises if an array is missing, or does not have the shape and type that the class needs.
        """
        state = {
            name: _decode_parts(value, self.arrays, method)
            if name == _PARTS and method.part_methods
            else decode_value(value, self.arrays)
            for name, value in self.state.items()
        }
        settings = {name: value for name, value in self.settings.items() if name not in state}
        added_settings = {name: state[name] for name in self.settings if name in state}
        model = method(**checked_settings(method, settings), **added_settings)
        if not self.appliances:
            raise ValueError("it names no appliance")
        model.appliances_ = self.appliances
        if isinstance(model, Identifier):
            model.classes_ = np.array(self.appliances)

        built_in = built_in_ancestor(method)
        sizes = built_in.axis_sizes(model)
        for name, axes in built_in.layout.items():
            # An axis of no stated size takes its size from the first array that has it.
            shape = self.arrays[name].shape
            sizes = {axis: size for axis, size in zip(axes, shape, strict=False) if size} | sizes
            setattr(model, name + "_", self._checked(name, tuple(map(sizes.get, axes))))
        if isinstance(model, Disaggregator):
            model.battery_ = self._battery_tracker(model.interval_s)
        if state:
            model.__setstate__(vars(model) | state)
        return model

    def digest(self) -> str:
        """Return a SHA-256 of the content, which does not depend on how it lies in memory."""
        identity = [self.method, self.settings, self.appliances, self.state]
        digest = hashlib.sha256(msgspec.json.encode(identity, order="sorted"))
        for name, array in sorted(self.arrays.items()):
            digest.update(f"{name} {array.dtype.str} {array.shape}".encode() + array.tobytes())
        return digest.hexdigest()

    def _battery_tracker(self, interval_s: int) -> BatteryTracker | None:
        if not any(name.startswith(_BATTERY) for name in self.arrays):
            return None
        shapes = BatteryTracker.shapes.items()
        arrays = {name: self._checked(_BATTERY + name, shape) for name, shape in shapes}
        return BatteryTracker.of(arrays, interval_s)

    def _checked(self, name: str, shape: tuple[int | None, ...]) -> np.ndarray:
        array = self.arrays[name]
        if array.shape != shape:
            raise ValueError(f"the array {name} has the wrong shape, {array.shape}")
        if array.dtype not in (np.float32, np.float64) or not np.isfinite(array).all():
            raise ValueError(f"the array {name} does not hold finite numbers")
        return array


def _encode_parts(parts: dict[str, Model], arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    """Return the JSON form of a model's parts, and add their arrays to ``arrays``.

    An array is named by its content, so the weights that many parts share are stored once.
    """
    encoded, names = {}, dict[int, tuple[np.ndarray, str]]()
    for key, part in sorted(parts.items()):
        snapshot = Snapshot.of(part)
        for array in snapshot.arrays.values():
            if id(array) not in names:
                content = f"{array.dtype.str} {array.shape}".encode() + array.tobytes()
                names[id(array)] = array, f"part.{hashlib.sha256(content).hexdigest()[:32]}"
        stored = {name: names[id(array)][1] for name, array in snapshot.arrays.items()}
        encoded[key] = vars(snapshot) | {"arrays": stored}
    arrays |= {name: array for array, name in names.values()}
    return encoded


def _decode_parts(
    encoded: dict[str, Any], arrays: dict[str, np.ndarray], whole: type[Model]
) -> dict[str, Model]:
    methods, parts = {method.method: method for method in whole.part_methods}, {}
    for key, fields in encoded.items():
        found = {name: arrays[stored] for name, stored in fields["arrays"].items()}
        parts[key] = Snapshot(**fields | {"arrays": found}).restore(methods[fields["method"]])
    return parts


def _describe(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else type(value).__name__
