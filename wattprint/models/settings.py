"""Estimators' parameters, checked against their annotations."""

import typing
from collections.abc import Mapping
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta

from wattprint.schemas import ModelError
from wattprint.schemas.records import DAY_S

Interval = Annotated[int, Meta(ge=1, le=DAY_S)]
Seconds = Annotated[int, Meta(ge=0, le=DAY_S)]
Count = Annotated[int, Meta(ge=0, le=1000)]
Size = Annotated[int, Meta(ge=1, le=1000)]
States = Annotated[int, Meta(ge=1, le=32)]
Weight = Annotated[float, Meta(ge=0, le=1e9)]
Positive = Annotated[float, Meta(ge=1e-9, le=1e9)]
Samples = Annotated[int, Meta(ge=2, le=100_000)]
Seed = Annotated[int, Meta(ge=0)] | None


def checked_settings(method: Any, settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings as the types that the method's constructor names. Text is converted."""
    types = typing.get_type_hints(method.__init__, include_extras=True)
    del types["return"]
    checked = {}
    for name, value in settings.items():
        if name not in types:
            raise ModelError(f"{method.method} has no setting {name}; it has: {', '.join(types)}")
        try:
            plain = value.item() if isinstance(value, np.generic) else value
            if str(plain).lower() == "none" and plain is not None:
                plain = None if type(None) in typing.get_args(types[name]) else "none"
            checked[name] = msgspec.convert(plain, types[name], strict=False)
        except msgspec.ValidationError as error:
            raise ModelError(f"{method.method} cannot take {name}={value}: {error}") from None
    return checked
