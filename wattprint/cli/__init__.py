"""The ``wattprint`` command."""

import gc
import io
import signal
import sys

from wattprint.cli.app import OWN_PROCESS, app


def main() -> None:
    # Unwinding stops the helper processes and clears staged files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # The collector would walk all of Beam and SciPy many times as they load, and once more at the
    # end. That is a quarter of a short run.
    gc.set_threshold(100_000)
    try:
        app(prog_name="wattprint", obj=OWN_PROCESS)
    finally:
        gc.freeze()
