"""The methods by name."""

from wattprint.models.base import Model
from wattprint.models.bats import Bats
from wattprint.models.vi_twin_svm import TwinSVMIdentifier
from wattprint.schemas import ModelError
from wattprint.schemas.records import Kind

METHODS: dict[str, type[Model]] = {model.method: model for model in (Bats, TwinSVMIdentifier)}
DEFAULTS: dict[Kind, str] = {"power": "bats", "waveform": "twin-svm"}


def method_for(kind: Kind, name: str | None = None) -> type[Model]:
    """The named method, or the default one, for this kind of data."""
    method = METHODS.get((name or DEFAULTS[kind]).lower())
    if method is None or method.kind != kind:
        problem = f"{name} is for {method.kind} data" if method else f"there is no method {name}"
        choices = ", ".join(key for key, model in METHODS.items() if model.kind == kind)
        raise ModelError(f"{problem}; for this {kind} data, choose from: {choices}")
    return method
