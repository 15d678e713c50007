"""A stream on this machine.

Beam's in-process runner keeps no state across a restart, copies all that it shuffles, and grows
with each bundle. So the reader and the buffers live outside it, and each roll is one bounded
pipeline of one stage, through which results pass as they arise. When a roll ends, its rows are
written, and then the offsets and buffers. After a crash, the work since then is done again.
"""

import contextlib
import gc
import itertools
import threading
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import apache_beam as beam
import pyarrow as pa
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from threadpoolctl import threadpool_limits

from wattprint.data.topics.reader import TopicReader
from wattprint.pipelines.batches import embedded
from wattprint.pipelines.live import saved
from wattprint.pipelines.live.job import Job, OnStatus, Status
from wattprint.pipelines.runner import original_errors
from wattprint.transforms.files import STORAGE
from wattprint.transforms.live_files import HELD_BYTES, KEYS, LiveFiles
from wattprint.transforms.rolling import HeldRows, Result
from wattprint.transforms.topics import POLL_S, poll

# When the topics fall quiet, rows need not wait for the roll.
_LULL_S, _SHORTEST_ROLL_S = 2, 5

_RUNNING: dict[int, "_Stream"] = {}
"""Beam pickles each step, so the steps find their stream by its id."""


def run_locally(
    job: Job,
    topic_ids: Mapping[str, str],
    flags: Sequence[str],
    on_status: OnStatus,
    stop: threading.Event,
) -> Status:
    with contextlib.ExitStack() as stack:
        stream = _Stream(job, topic_ids, on_status, stop)
        stack.callback(stream.reader.close)
        _RUNNING[id(stream)] = stream
        stack.callback(_RUNNING.pop, id(stream))
        stack.enter_context(threadpool_limits(1, "blas"))
        stack.enter_context(_seldom_collecting())
        writer = stack.enter_context(ThreadPoolExecutor(1))

        options = PipelineOptions(
            [*flags, "--direct_num_workers=1", "--direct_running_mode=in_memory"]
        )
        graph = _graph(job, id(stream), options)
        on_status(stream.status())
        while not stream.ended:
            with original_errors():
                result = FnApiRunner().run_via_runner_api(graph, options)
            for counter in result.metrics().query()["counters"]:
                stream.metrics[counter.key.metric.name] += counter.result
            stream.commit(writer)
            gc.collect()
        stream.written.result()
        return stream.status()


@contextlib.contextmanager
def _seldom_collecting() -> Iterator[None]:
    """Otherwise the collector walks each batch many times, and all of Beam."""
    thresholds = gc.get_threshold()
    gc.freeze()
    gc.set_threshold(500_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
        gc.unfreeze()


def _graph(job: Job, stream: int, options: PipelineOptions) -> Any:
    pipeline = beam.Pipeline(FnApiRunner(), options)
    kinds = [branch.kind for branch in job.branches]
    found = pipeline | beam.Create([stream]) | beam.FlatMap(_roll).with_outputs(*kinds, "rejects")
    results = [found["rejects"], *(one for kind in kinds for one in job.analyse(kind, found[kind]))]
    for number, one in enumerate(results):
        one | f"Hold {number}" >> beam.Map(_hold, stream)
    return embedded(pipeline)


def _roll(stream: int) -> Iterator[Any]:
    return _RUNNING[stream].roll()


def _hold(result: Result, stream: int) -> None:
    _RUNNING[stream].held.add(result)


class _Stream:
    def __init__(
        self, job: Job, topic_ids: Mapping[str, str], on_status: OnStatus, stop: threading.Event
    ) -> None:
        self.job, self.topic_ids, self.on_status, self.stop = job, topic_ids, on_status, stop
        loaded = {b.topic: saved.load(job.out, b, topic_ids[b.topic]) for b in job.branches}
        self.intakes = {topic: intake for topic, (intake, _) in loaded.items()}
        offsets = {topic: own for topic, (_, own) in loaded.items()}
        self.reader = TopicReader(job.kafka.settings(STORAGE), list(loaded), offsets)
        self.held = HeldRows()
        self.files = {result: LiveFiles(job.out, result) for result in KEYS}
        self.written: Future[None] = Future()
        self.written.set_result(None)
        self.metrics: Counter[str] = Counter()
        self.messages = self.saved_messages = 0
        self.ended = False

    def roll(self) -> Iterator[Any]:
        """The windows and rejects of one roll, each tagged with its output."""
        options, started = self.job.options, time.monotonic()
        while not self.ended:
            batches = {batch.topic: batch for batch in poll(self.reader, POLL_S)}
            idle = options.until_idle_s is not None and self.reader.quiet_for(options.until_idle_s)
            self.ended = idle or self.stop.is_set()
            for topic, intake in self.intakes.items():
                batch = batches.get(topic)
                messages, lost = (batch.messages, batch.lost) if batch else ([], [])
                for item in itertools.chain(lost, intake.take(messages, time.time(), idle)):
                    yield beam.pvalue.TaggedOutput(intake.branch.output_of(item), item)
                self.messages += len(messages)
            self.on_status(self.status())
            now = time.monotonic()
            if self.written.done():
                self.written.result()
            lull = self.held.bytes and now - self.reader.active >= _LULL_S
            if now - started >= min(options.roll_s, _SHORTEST_ROLL_S if lull else options.roll_s):
                return
            if self.held.bytes >= HELD_BYTES:
                return

    def commit(self, writer: ThreadPoolExecutor) -> None:
        """Start writing this roll's rows and state, once the last roll's are written."""
        self.written.result()
        if self.held.bytes or self.messages != self.saved_messages:
            self.saved_messages, offsets, out = self.messages, self.reader.offsets, self.job.out
            states: dict[str, Future[str]] = {}
            for topic, intake in self.intakes.items():
                path, place = saved.state_path(out, intake.branch), self.topic_ids[topic]
                if detached := intake.detached():
                    own = dict(offsets[topic])
                    states[path] = writer.submit(saved.stage, out, detached, place, own)
                else:
                    states[path] = Future()
                    states[path].set_result(saved.stage(out, intake, place, offsets[topic]))
            self.written = writer.submit(self._write, self.held.take(), states)

    def status(self) -> Status:
        totals = self.held.totals
        return Status(
            messages=self.messages,
            lag=self.reader.lag,
            connected=self.reader.connected,
            meters=sum(len(intake.buffer.meters) for intake in self.intakes.values()),
            estimates=totals["power"],
            events=totals["events"],
            alerts=totals["alerts"],
            rejects=totals["rejects"],
            last_reject=self.held.last_reject,
            metrics=dict(self.metrics),
        )

    def _write(self, rows: dict[str, list[pa.Table]], states: dict[str, Future[str]]) -> None:
        for result, tables in rows.items():
            self.files[result].write(tables)
        for path, staged in states.items():
            STORAGE.commit(staged.result(), path)
