"""The ``wattprint`` command."""

import signal
import sys

from wattprint.cli.app import app


def main() -> None:
    # Unwinding stops the helper processes and clears staged files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    app(prog_name="wattprint")
