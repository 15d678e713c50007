"""The ``notify`` command."""

import threading
from collections.abc import Sequence

from wattprint.cli.terminal import error, note, say
from wattprint.io.notify.receivers import open_receivers, trial_message
from wattprint.schemas import WattprintError


def send_test(urls: Sequence[str]) -> None:
    """Push a test message to each URL. Raise ``WattprintError`` if any did not take it."""
    failures = 0
    for receiver in open_receivers(urls):
        if failure := receiver.push(trial_message()):
            error(f"{receiver.name}: {failure}")
            failures += 1
        else:
            say(f"Sent a test message to {receiver.name}")
    if failures:
        raise WattprintError("not every receiver took the test message; check its URL")


def follow(urls: Sequence[str], folder: str) -> None:
    """Push the alerts of a stream that runs elsewhere, until this process is stopped."""
    from wattprint.cli.live import logs_as_notes
    from wattprint.io.commit import STREAM
    from wattprint.io.notify.courier import pushing
    from wattprint.io.storage import STORAGE
    from wattprint.schemas.storage import absolute

    receivers = open_receivers(urls)
    if not STORAGE.folders(f"{absolute(folder)}/{STREAM}"):
        raise WattprintError(f"{folder} is not the --out of a stream")
    with logs_as_notes(), pushing(absolute(folder), receivers):
        note(f"pushing the alerts of the stream into {folder}")
        threading.Event().wait()
