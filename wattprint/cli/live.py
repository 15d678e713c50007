"""The ``stream`` and ``replay`` commands."""

import contextlib
import logging
import math
import re
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence

from wattprint.cli.terminal import note, say, some, status_line
from wattprint.data import ReadOptions
from wattprint.models import Model
from wattprint.pipelines import Kafka, Mqtt, Replayed, Status, StreamOptions, replay, stream
from wattprint.pipelines.live.transport import Transport
from wattprint.runners.options import RunnerChoice, split_beam_args
from wattprint.schemas import WattprintError
from wattprint.schemas.site import SiteFile

_RATE_OVER_S = 10
_REJECT_EVERY_S = 60
_STOP_S = 20
"""How long a stream that is told to stop waits for absent brokers to take its results."""


def run_stream(
    broker: Kafka | Mqtt | Transport,
    models: Sequence[Model | str],
    out: str,
    options: StreamOptions,
    arguments: Sequence[str],
    site: SiteFile,
    mapping: str | None = None,
    notify: Sequence[str] = (),
) -> None:
    """Call ``wattprint.pipelines.stream``, show its status, and stop it on SIGINT or SIGTERM.

    ``arguments`` holds the words that the command itself does not know, which are Beam's options.
    """
    beam_args, others = split_beam_args(arguments)
    local = RunnerChoice(beam_args).is_local
    # A cluster's job server has options of its own, which only it knows.
    if others and (local or not others[0].startswith("--")):
        # A stray word may be a URL with a secret in it.
        word = re.sub(r"(=|://).*", r"\1...", others[0], flags=re.DOTALL)
        raise WattprintError(f"{word} is an option of neither wattprint nor Beam")
    stop, signal_times = threading.Event(), list[float]()
    recent_counts = deque[tuple[float, int]]()  # The time and the messages read, at each status.

    def on_signal(number: int, _: object) -> None:
        # A second signal ends the stream at once, which only leaves the next run more to do again.
        # A repeat within a second does not count, since a wrapper may pass one signal on twice.
        signal_times.append(time.monotonic())
        if signal_times[-1] - signal_times[0] > 1 or (local and not recent_counts):
            sys.exit(128 + number)
        stop.set()
        if local and hasattr(signal, "alarm"):
            signal.signal(signal.SIGALRM, lambda *_: on_signal(number, None))
            signal.alarm(_STOP_S)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, on_signal)
    noted_rejects, noted_at = 0, -math.inf
    with logs_as_notes(), status_line() as show:

        def on_status(status: Status) -> None:
            nonlocal noted_rejects, noted_at
            recent_counts.append((now := time.monotonic(), status.messages))
            while now - recent_counts[0][0] > _RATE_OVER_S:
                recent_counts.popleft()
            since, messages_then = recent_counts[0]
            rate = (status.messages - messages_then) / max(now - since, 1)
            state = "" if status.connected else "Waiting for the brokers. "
            show(f"{state}{rate:,.0f} messages/s, {status.lag:,} behind; {_totals(status)}")
            if status.rejects > noted_rejects and now - noted_at >= _REJECT_EVERY_S:
                noted_rejects, noted_at = status.rejects, now
                note(f"rejected {status.last_reject}; all rejects go to {out}/rejects")

        last = stream(
            broker, models, out, options, arguments, on_status, stop, note, site, mapping, notify
        )
    if last:
        say(f"Read {some(last.messages, 'message')}: {_totals(last)}, in {out}")


def run_replay(
    data: Sequence[str], kafka: Kafka, speed: float | None, options: ReadOptions, simulate: int
) -> None:
    """Call ``wattprint.pipelines.replay``, and show how many messages it has sent."""
    if not data and not simulate:
        raise WattprintError("give DATA, or --simulate with a number of homes")
    with logs_as_notes(), status_line() as show:
        sent = replay(data, kafka, speed, options, simulate, lambda sent: show(_sent(sent)))
    for text in sent.notes:
        note(text)
    say(_sent(sent))
    if sent.rejects:
        say(f"Left out {some(sent.rejects, 'reject')}, such as {sent.first_reject}")


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


@contextlib.contextmanager
def logs_as_notes() -> Iterator[None]:
    """Show what wattprint logs as notes on the terminal."""
    # kafka-python logs each attempt to reconnect. What matters is raised, or shown in the status.
    logging.getLogger("kafka").propagate = False
    logger, notes = logging.getLogger("wattprint"), _Notes()
    logger.addHandler(notes)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(notes)
        logger.propagate = True


def _totals(status: Status) -> str:
    counts = status.meters, status.estimates, status.events, status.alerts, status.rejects
    return ", ".join(
        map(some, counts, ["meter", "estimate", "event", "alert", "reject"], strict=True)
    )


def _sent(sent: Replayed) -> str:
    power, frames = sent.messages["power"], sent.messages["waveform"]
    return f"Sent {some(power, 'power message')} and {some(frames, 'waveform frame')}"
