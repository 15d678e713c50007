"""Timing a whole process."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

import psutil


class Cost(NamedTuple):
    seconds: float
    peak_mb: float
    """Resident, summed over the process and its helpers."""
    cpu_seconds: float


def run_python(*arguments, one_core=False):
    start, used, peak = time.perf_counter(), sum(os.times()[2:4]), 0
    with tempfile.TemporaryFile() as errors:
        command = [sys.executable, *map(str, arguments)]
        process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=errors)
        if one_core:
            process.cpu_affinity(process.cpu_affinity()[:1])
        while process.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess, psutil.TimeoutExpired):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
                process.wait(0.1)
        if process.returncode:
            errors.seek(0)
            sys.exit(errors.read().decode())
    return Cost(time.perf_counter() - start, peak / 1e6, sum(os.times()[2:4]) - used)


def run_command(*arguments, one_core=False):
    return run_python("-m", "wattprint", *arguments, one_core=one_core)
