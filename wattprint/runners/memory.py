"""Keeping the command small where it runs for months on a small machine."""

import ctypes
import importlib
import logging
import os
import platform
import sys

from wattprint.runners.compat import is_our_process


def conserve_memory() -> None:
    """Trade a little speed for memory, if this process exists only to run wattprint.

    Call this before Arrow and Beam are imported. It undoes what ``tune_process`` lets glibc keep.
    """
    if not is_our_process():
        return
    # Arrow's own allocator keeps a reserve of its own, beside the C library's.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, arena_max = -1, -3, -8
        for setting, value in (trim_threshold, 1 << 17), (mmap_threshold, 1 << 17), (arena_max, 1):
            ctypes.CDLL(None).mallopt(setting, value)
    # Beam loads MongoDB's client, which takes 10 MB, unless that seems to be missing.
    logging.getLogger("apache_beam.io.mongodbio").disabled = True
    sys.modules["bson"] = None  # type: ignore[assignment]
    importlib.import_module("apache_beam")
    del sys.modules["bson"]
