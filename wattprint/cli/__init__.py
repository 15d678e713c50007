"""The ``wattprint`` command."""

import io
import signal
import sys

from wattprint.cli.app import app


def main() -> None:
    # Unwinding stops the helper processes and clears staged files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    app(prog_name="wattprint")
