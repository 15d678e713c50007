"""The settings that every loop compiled with Numba shares."""

import contextlib
from collections.abc import Callable
from typing import Any, cast

import numba

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function on its first use, and cache the result on disk.

    The compiler may reorder sums, but NaN and infinity keep their meaning.
    """
    compiled = numba.njit(**_OPTIONS)(function)
    # Where no folder for the cache can be written, each process compiles for itself.
    with contextlib.suppress(RuntimeError):
        compiled.enable_caching()
    return cast(Function, compiled)


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a helper into each kernel that calls it, where a call would cost too much."""
    return cast(Function, numba.njit(inline="always", **_OPTIONS)(function))
