"""Keeping a step in a cluster's state.

Storing a step after each element would cost far more than the element. So the runner's state is a
snapshot with a log of the calls since, and the worker caches the step that these give.
"""

import pickle
import threading
import time
import uuid
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import msgspec

from wattprint.runners.step import Step

_MAX_LOG_ENTRIES = 2000
_MIN_LOG_BYTES = 1 << 20
_CACHED_S = 300


class LogHead(msgspec.Struct):
    """The size of a shard's snapshot and log."""

    token: str = ""
    """It is new after each change, so it names one state of the shard. It is empty at first."""
    snapshot_token: str = ""
    snapshot_bytes: int = 0
    log_bytes: int = 0
    log_entries: int = 0


class _Call(msgspec.Struct, array_like=True):
    """A call of ``Step.take``, and the token of the state after it. A bag keeps no order."""

    number: int
    token: str
    element: bytes | None
    wall_s: float
    flush: bool


class _Cached(NamedTuple):
    step: Step
    token: str
    used_s: float


class _StepCache:
    """This process's latest copy of each shard, until it has not been used for some minutes."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.steps: dict[Any, _Cached] = {}

    def pop(self, key: Any) -> _Cached | None:
        with self.lock:
            return self.steps.pop(key, None)

    def add(self, key: Any, step: Step, token: str) -> None:
        now_s = time.monotonic()
        with self.lock:
            self.steps[key] = _Cached(step, token, now_s)
            while now_s - self.steps[oldest := next(iter(self.steps))].used_s > _CACHED_S:
                del self.steps[oldest]


_CACHE = _StepCache()


class LoggedStep:
    """One shard's step, for the length of one element or timer. Call :meth:`close` after that.

    Args:
        key: Names the shard among all in this process.
        make_step: Makes an empty step.
        initial: Gives the parts of the state that the shard starts with.
        head: The head that the runner's state has. It is changed in place.
        snapshot, log: Two bags of the runner's state.
    """

    def __init__(
        self,
        key: Any,
        make_step: Callable[[], Step],
        initial: Callable[[], Iterable[bytes]],
        head: LogHead,
        snapshot: Any,
        log: Any,
    ) -> None:
        self.key, self.head, self.snapshot, self.log = key, head, snapshot, log
        if not head.token:
            self.step = _restored(make_step(), initial())
            self.write_snapshot()
        elif (cached := _CACHE.pop(key)) and cached.token == head.token:
            self.step = cached.step
        else:
            self._catch_up(cached, make_step)

    def take(self, element: bytes | None, flush: bool) -> list[Any]:
        """Return the outputs for a pickled element. None means that only time has passed."""
        step, head = self.step, self.head
        call = _Call(head.log_entries, uuid.uuid4().hex, element, time.time(), flush)
        was_waiting, step.needs_snapshot = step.is_waiting, False
        outputs = _make(call, step)
        if element is None:
            outputs += step.maintain(flush)
        head.token, head.log_entries = call.token, head.log_entries + 1
        head.log_bytes += len(element or b"")
        is_long = head.log_bytes > max(2 * head.snapshot_bytes, _MIN_LOG_BYTES)
        has_stopped = was_waiting and not step.is_waiting
        if is_long or head.log_entries > _MAX_LOG_ENTRIES or step.needs_snapshot or has_stopped:
            self.write_snapshot()
        else:
            self.log.add(msgspec.msgpack.encode(call))
        return outputs

    def write_snapshot(self) -> list[bytes]:
        """Replace the snapshot, empty the log, and return the snapshot's parts."""
        head, parts = self.head, list(self.step.save())
        self.log.clear()
        self.snapshot.clear()
        for part in parts:
            self.snapshot.add(part)
        head.token = head.snapshot_token = uuid.uuid4().hex
        head.snapshot_bytes, head.log_bytes, head.log_entries = sum(map(len, parts)), 0, 0
        return parts

    def close(self) -> None:
        _CACHE.add(self.key, self.step, self.head.token)

    def _catch_up(self, cached: _Cached | None, make_step: Callable[[], Step]) -> None:
        """Repeat the calls that other workers have made. A copy that is not one of the logged
        states, as after a failed bundle, gives way to the snapshot."""
        calls = [msgspec.msgpack.decode(entry, type=_Call) for entry in self.log.read()]
        calls.sort(key=lambda call: call.number)
        tokens = [self.head.snapshot_token, *(call.token for call in calls)]
        if cached and cached.token in tokens:
            self.step, calls = cached.step, calls[tokens.index(cached.token) :]
        else:
            self.step = _restored(make_step(), self.snapshot.read())
        for call in calls:
            _make(call, self.step)  # Its outputs were given at the time.


def _make(call: _Call, step: Step) -> list[Any]:
    element = None if call.element is None else pickle.loads(call.element)
    return list(step.take(element, call.wall_s, call.flush))


def _restored(step: Step, parts: Iterable[bytes]) -> Step:
    for part in parts:
        step.restore(part)
    return step
