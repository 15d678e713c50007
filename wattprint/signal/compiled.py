"""The settings shared by every compiled loop."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use and cache on disk. Sums may be reordered, but NaN stays NaN."""
    options = {"reassoc", "contract", "arcp", "nsz"}
    compiled = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=options)
    return cast(Function, compiled(function))
