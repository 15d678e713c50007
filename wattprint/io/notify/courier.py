"""Pushing the alerts in an outbox, in the background, until each receiver has had them."""

import contextlib
import logging
import threading
import time
from collections.abc import Iterator, Sequence

import msgspec

from wattprint.io.notify.outbox import Outbox
from wattprint.io.notify.receivers import AlertText, Receiver
from wattprint.io.storage import STORAGE
from wattprint.schemas.records import DAY_S

_LOOK_S, _REMOTE_LOOK_S = 0.5, 5
_FIRST_RETRY_S, _LONGEST_RETRY_S = 1, 30
_BEFORE_FIRST_USE_S = 3600
"""A new receiver is not told of what happened longer than this before it was set up."""
_SAME_EPISODE_S = 900
_LAST_ROUND_S = 10

_LOGGER = logging.getLogger(__name__)


@contextlib.contextmanager
def pushing(out: str, receivers: Sequence[Receiver]) -> Iterator[None]:
    """Push the alerts of the results folder ``out`` for as long as the block runs.

    At its end, the couriers have ten seconds for a last round. What is left waits for the next run.
    """
    couriers = [_Courier(Outbox(out), receiver) for receiver in receivers]
    for courier in couriers:
        courier.start()
    try:
        yield
    finally:
        for courier in couriers:
            courier.stop.set()
        deadline = time.monotonic() + _LAST_ROUND_S
        for courier in couriers:
            courier.join(max(deadline - time.monotonic(), 0))
            if courier.is_alive() or courier.failure:
                name = courier.receiver.name
                _LOGGER.warning("alerts still wait for %s; the next run will push them", name)


class _Courier(threading.Thread):
    """Serves one receiver, so that one which hangs holds up no other."""

    def __init__(self, outbox: Outbox, receiver: Receiver) -> None:
        super().__init__(daemon=True)
        self.outbox, self.receiver = outbox, receiver
        self.earliest_s = outbox.first_use_s(receiver.id) - _BEFORE_FIRST_USE_S
        self.stop, self.failure = threading.Event(), ""
        self._messages: dict[str, bytes] = {}
        self._tried_s: dict[str, float] = {}

    def run(self) -> None:
        look_s = _REMOTE_LOOK_S if "://" in self.outbox.folder else _LOOK_S
        retry_s, is_last = _FIRST_RETRY_S, False
        while not is_last:
            is_last = self.stop.is_set()
            try:
                failure = self._push_waiting()
            except Exception as error:  # The folder may be out of reach for a while.
                failure = f"{type(error).__name__} while reading {self.outbox.folder}"
            if failure and failure != self.failure:
                _LOGGER.warning("cannot push to %s: %s; trying again", self.receiver.name, failure)
            elif self.failure and not failure:
                _LOGGER.warning("%s works again", self.receiver.name)
            self.failure = failure
            self.stop.wait(retry_s if failure else look_s)
            retry_s = min(2 * retry_s, _LONGEST_RETRY_S) if failure else _FIRST_RETRY_S

    def _push_waiting(self) -> str:
        """Push alerts until one fails, and return why, or an empty text if none did."""
        entries = list(self.outbox.entries(self.receiver.id))
        paths = {path for _, path, _ in entries}
        self._messages = {path: text for path, text in self._messages.items() if path in paths}
        done = [(raised_s, path) for raised_s, path, is_done in entries if is_done]
        waiting = [(raised_s, path) for raised_s, path, is_done in entries if not is_done]
        # One that has failed goes to the back, in case the receiver refuses only that one.
        for raised_s, path in sorted(waiting, key=lambda entry: self._tried_s.get(entry[1], 0)):
            if raised_s < self.earliest_s:
                continue
            if time.time() - raised_s > DAY_S:
                name = self._alert(path).id
                _LOGGER.warning("gave up pushing %s to %s after a day", name, self.receiver.name)
            elif not any(self._is_repeat(raised_s, path, *earlier) for earlier in done):
                self._tried_s[path] = time.monotonic()
                if failure := self.receiver.push(self._message(path)):
                    return failure
                done.append((raised_s, path))
            self._tried_s.pop(path, None)
            self.outbox.mark_done(path, self.receiver.id)
        return ""

    def _is_repeat(self, raised_s: int, path: str, other_raised_s: int, other_path: str) -> bool:
        """A late reading can move an alert by some minutes, which gives the same news a new id."""
        if abs(raised_s - other_raised_s) > _SAME_EPISODE_S:
            return False
        new, old = self._alert(path), self._alert(other_path)
        is_alike = (new.meter, new.hazard, new.severity) == (old.meter, old.hazard, old.severity)
        return is_alike and max(new.since, old.since).timestamp() < min(raised_s, other_raised_s)

    def _alert(self, path: str) -> AlertText:
        return msgspec.json.decode(self._message(path), type=AlertText)

    def _message(self, path: str) -> bytes:
        if path not in self._messages:
            with STORAGE.open(path) as file:
                self._messages[path] = file.read()
        return self._messages[path]
