"""Running a step on a cluster, where any worker may get any element, in any order, twice.

The runner makes a bundle's state and outputs count once. This module adds the order: a shard takes
its elements in the order of their stamps, and its outputs get rising stamps in turn.

A shard is also saved outside the runner at each *cut*, which is a multiple of a period in event
time. The saved state has taken exactly the elements that were stamped before the cut. With the
offsets that the readers had then, it lets a new job go on from there. A step that follows another
is cut a little later, when it has that one's last outputs. It must bear a few of them twice.
"""

import contextlib
import itertools
import pickle
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, NamedTuple, Protocol

import apache_beam as beam
import msgspec
from apache_beam.coders import BytesCoder
from apache_beam.transforms import userstate

from wattprint.runners.event_time import (
    END_MS,
    NEVER_MS,
    TimeQueue,
    from_ms,
    next_multiple,
    repeated,
    set_or_clear,
    to_ms,
)
from wattprint.runners.step import Step
from wattprint.runners.step_log import LoggedStep, LogHead

_KEYED = tuple[int, bytes]
_WAKE = pickle.dumps(None)
_TICK_MS = 5000
_SORTED_EVERY_MS = 500
_DRIFT_MS = 500
"""To make them rise, a step moves its stamps on by this much at most."""
_HOP_MS = _SORTED_EVERY_MS + _DRIFT_MS
"""A step's outputs for an element are stamped at most this much later than the element."""
_MOST_HOPS = 4
DELAY_MS = _MOST_HOPS * _HOP_MS + 1
"""All that comes of an element is stamped less than this much later than it was."""


class ShardStore(Protocol):
    """Where the steps' shards are saved at each cut, and where they start from."""

    def keeps(self, step: str) -> bool:
        """Return whether the step of this name is to be saved."""

    def save(self, step: str, shard: int, cut_ms: int, parts: Iterable[bytes]) -> str:
        """Write a new file, and return its name."""

    def load(self, step: str, shard: int) -> Iterable[bytes]:
        """Return the parts of the state that a shard starts with."""


class SavedShard(NamedTuple):
    """Says in which file a shard of a step is, as of a cut."""

    cut_ms: int
    step: str
    shard: int
    file: str


@dataclass
class Hosting:
    """How a cluster hosts the steps that are applied inside ``with hosting.applied():``.

    Attributes:
        shards: The number of each step's shards.
        keeps_order: Whether the runner delivers a key's elements in order, as Flink does. They then
            need not wait for the watermark, except at a cut.
        period_ms: The time between cuts.
        store: Where the shards are saved, if anywhere.
        started: With a store, a collection that has an element soon after the job has started. That
            wakes each shard, which may have work left from the last job.
        saved: It gains a collection of ``SavedShard``s for each saved step, under the step's name.
    """

    shards: int
    keeps_order: bool
    period_ms: int
    store: ShardStore | None = None
    started: beam.PCollection | None = None
    saved: dict[str, beam.PCollection] = field(default_factory=dict)

    @contextlib.contextmanager
    def applied(self) -> Iterator[None]:
        with HOSTING.set(self):
            yield

    def host(
        self,
        elements: beam.PCollection,
        name: str,
        make_step: Callable[[int], Step],
        split: Callable[[Any], Iterable[tuple[int, Any]]],
        outputs: Mapping[type, str],
    ) -> Any:
        """Do the work of ``Stateful``, which describes the arguments."""
        store, steps_before = (
            self.store if self.store and self.store.keeps(name) else None,
            _steps_before(elements),
        )
        assert steps_before < _MOST_HOPS
        keyed = elements | beam.FlatMap(_by_shard, split, self.shards).with_output_types(_KEYED)
        if store:
            wake = beam.FlatMap(_to_each_shard, self.shards).with_output_types(_KEYED)
            keyed = (keyed, self.started | wake) | beam.Flatten()
        tags, lag_ms = {**outputs, SavedShard: "saved"}, steps_before * _HOP_MS
        step = _StepFn(name, make_step, tags, self.keeps_order, self.period_ms, lag_ms, store)
        found = keyed | beam.ParDo(step).with_outputs(*tags.values())
        if store:
            self.saved[name] = found["saved"]
        return found


HOSTING: ContextVar[Hosting] = ContextVar("hosting")


def _steps_before(elements: beam.PCollection) -> int:
    """Return the largest number of steps that an element can have passed."""
    if not (producer := elements.producer):
        return 0
    is_step = isinstance(getattr(producer.transform, "fn", None), _StepFn)
    return is_step + max(map(_steps_before, producer.inputs), default=0)


def _by_shard(element: Any, split: Any, shards: int) -> Iterator[tuple[int, bytes]]:
    for number, part in split(element):
        yield number % shards, pickle.dumps(part, pickle.HIGHEST_PROTOCOL)


def _to_each_shard(element: Any, shards: int) -> list[tuple[int, bytes]]:
    return [(shard, _WAKE) for shard in range(shards)]


class _Head(msgspec.Struct):
    """What the runner's state says of a shard. The last three are the times of what is to do.

    Attributes:
        arrivals: The number of elements so far.
        settled_ms: The time of the last timer. All earlier elements have arrived.
        stamp_ms: The stamp of the last outputs.
        release_ms: When to take the first of the elements that wait.
        cut_ms: When to save what has changed.
        tick_ms: When to tell the step that time has passed.
    """

    format_version: Literal[2] = 2
    log: LogHead = msgspec.field(default_factory=LogHead)
    arrivals: int = 0
    settled_ms: int = -1
    stamp_ms: int = -1
    release_ms: int = NEVER_MS
    cut_ms: int = NEVER_MS
    tick_ms: int = NEVER_MS

    @property
    def due_ms(self) -> int:
        return min(self.release_ms, self.cut_ms, self.tick_ms)


@dataclass(eq=False)
class _StepFn(beam.DoFn):
    HEAD = beam.DoFn.StateParam(userstate.ReadModifyWriteStateSpec("head", BytesCoder()))
    SNAPSHOT = beam.DoFn.StateParam(userstate.BagStateSpec("snapshot", BytesCoder()))
    LOG = beam.DoFn.StateParam(userstate.BagStateSpec("log", BytesCoder()))
    QUEUE = beam.DoFn.StateParam(userstate.BagStateSpec("queue", BytesCoder()))
    DUE = userstate.TimerSpec("due", beam.TimeDomain.WATERMARK)
    END = userstate.TimerSpec("end", beam.TimeDomain.WATERMARK)
    DUE_TIMER, END_TIMER = beam.DoFn.TimerParam(DUE), beam.DoFn.TimerParam(END)

    name: str
    make_step: Callable[[int], Step]
    tags: Mapping[type, str]
    keeps_order: bool
    period_ms: int
    lag_ms: int
    """How long after each cut this step is saved."""
    store: ShardStore | None
    id: str = field(default_factory=lambda: uuid.uuid4().hex)

    def process(
        self,
        keyed: tuple[int, bytes],
        timestamp: Any = beam.DoFn.TimestampParam,
        head: Any = HEAD,
        snapshot: Any = SNAPSHOT,
        log: Any = LOG,
        queue: Any = QUEUE,
        timer: Any = DUE_TIMER,
        end: Any = END_TIMER,
    ) -> Iterator[Any]:
        shard = _Shard(self, keyed[0], to_ms(timestamp), head, snapshot, log, queue)
        if not shard.head.arrivals:
            end.set(from_ms(END_MS + self.lag_ms))
        shard.receive(keyed[1])
        yield from shard.finish(timer)

    @userstate.on_timer(DUE)
    def on_due(
        self,
        number: Any = beam.DoFn.KeyParam,
        timestamp: Any = beam.DoFn.TimestampParam,
        head: Any = HEAD,
        snapshot: Any = SNAPSHOT,
        log: Any = LOG,
        queue: Any = QUEUE,
        timer: Any = DUE_TIMER,
    ) -> Iterator[Any]:
        shard = _Shard(self, number, to_ms(timestamp), head, snapshot, log, queue)
        shard.do_what_is_due()
        yield from shard.finish(timer)

    @userstate.on_timer(END)
    def on_end(
        self,
        number: Any = beam.DoFn.KeyParam,
        timestamp: Any = beam.DoFn.TimestampParam,
        head: Any = HEAD,
        snapshot: Any = SNAPSHOT,
        log: Any = LOG,
        queue: Any = QUEUE,
        timer: Any = DUE_TIMER,
    ) -> Iterator[Any]:
        shard = _Shard(self, number, to_ms(timestamp), head, snapshot, log, queue)
        shard.flush()
        yield from shard.finish(timer)


class _Shard:
    """A shard while it handles one element or timer, whose time is ``time_ms``."""

    def __init__(
        self, fn: _StepFn, number: int, time_ms: int, head: Any, snapshot: Any, log: Any, queue: Any
    ) -> None:
        self.fn, self.number, self.time_ms = fn, number, time_ms
        self.head_state, self.bags, self.queue = head, (snapshot, log), TimeQueue(queue)
        stored = head.read()
        self.head = msgspec.msgpack.decode(stored, type=_Head) if stored else _Head()
        self.timer_ms = self.head.due_ms
        self.outputs: list[Any] = []
        self._logged: LoggedStep | None = None

    def receive(self, element: bytes) -> None:
        head, time_ms = self.head, self.time_ms
        if element == _WAKE and head.settled_ms >= 0:
            return
        head.arrivals += 1
        if time_ms < self._open_until_ms():
            self._take(element, time_ms)
        else:
            self.queue.add(time_ms, head.arrivals, element)
            head.release_ms = min(head.release_ms, self._release_ms(time_ms))

    def do_what_is_due(self) -> None:
        head = self.head
        while (due_ms := head.due_ms) <= self.time_ms:
            head.settled_ms = max(head.settled_ms, due_ms)
            self._release(due_ms)
            if head.cut_ms <= due_ms:
                self._save()
            if head.tick_ms <= due_ms:
                head.tick_ms = repeated(due_ms, _TICK_MS)
                self._take(None, due_ms)
            self._release(self._open_until_ms())

    def flush(self) -> None:
        self._release(NEVER_MS)
        self._take(None, self.time_ms, flush=True)
        self.head.cut_ms, self.head.tick_ms = self.time_ms, NEVER_MS
        self._save()

    def finish(self, timer: Any) -> list[Any]:
        """Write the head, set the timer if its time has changed, and return the outputs."""
        if self._logged:
            self._logged.close()
        self.head_state.write(msgspec.msgpack.encode(self.head))
        if self.head.due_ms != self.timer_ms:
            set_or_clear(timer, self.head.due_ms)
        return self.outputs

    def _open_until_ms(self) -> int:
        """Return the time before which elements can be taken as they come."""
        if not self.fn.keeps_order or (self.fn.store and self.head.settled_ms < 0):
            return 0
        return self._cut_after(self.head.settled_ms) if self.fn.store else NEVER_MS

    def _cut_after(self, time_ms: int) -> int:
        fn = self.fn
        return (
            next_multiple(time_ms - fn.lag_ms, fn.period_ms) + fn.lag_ms if fn.store else NEVER_MS
        )

    def _release_ms(self, time_ms: int) -> int:
        if self.fn.keeps_order or time_ms == NEVER_MS:
            return time_ms
        return min(next_multiple(time_ms, _SORTED_EVERY_MS), self._cut_after(time_ms))

    def _release(self, before_ms: int) -> None:
        """Take the waiting elements that were stamped before this time."""
        if self.head.release_ms <= before_ms:
            taken, next_ms = self.queue.take_before(before_ms)
            self.head.release_ms = self._release_ms(next_ms)
            for time_ms, element in taken:
                self._take(element, time_ms)

    def _take(self, element: bytes | None, time_ms: int, flush: bool = False) -> None:
        head, logged = self.head, self._step()
        self._give(logged.take(element, flush))
        head.cut_ms = min(head.cut_ms, self._cut_after(time_ms))
        if not logged.step.is_waiting:
            head.tick_ms = NEVER_MS
        elif element is not None and head.tick_ms == NEVER_MS:
            head.tick_ms = max(time_ms, self.time_ms) + _TICK_MS

    def _save(self) -> None:
        fn, logged = self.fn, self._step()
        cut_ms, self.head.cut_ms = self.head.cut_ms - fn.lag_ms, NEVER_MS
        if fn.store:
            outputs = list(logged.step.before_saving())
            file = fn.store.save(fn.name, self.number, cut_ms, logged.write_snapshot())
            self._give([*outputs, SavedShard(cut_ms, fn.name, self.number, file)])

    def _give(self, items: list[Any]) -> None:
        """Stamp outputs no earlier than the element or timer, and later than the last outputs."""
        head = self.head
        for kind, run in itertools.groupby(items, type):
            rising_ms = min(head.stamp_ms + 1, self.time_ms + _DRIFT_MS)
            head.stamp_ms = max(head.stamp_ms, self.time_ms, rising_ms)
            for item in run:
                stamped = beam.window.TimestampedValue(item, from_ms(head.stamp_ms))
                self.outputs.append(beam.pvalue.TaggedOutput(self.fn.tags[kind], stamped))

    def _step(self) -> LoggedStep:
        fn, number = self.fn, self.number
        self._logged = self._logged or LoggedStep(
            (fn.id, number),
            partial(fn.make_step, number),
            partial(fn.store.load, fn.name, number) if fn.store else tuple,
            self.head.log,
            *self.bags,
        )
        return self._logged
