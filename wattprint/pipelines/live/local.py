"""A stream on this machine.

Beam's in-process runner keeps no state across a restart, copies all that it shuffles, and grows
with each bundle. So the reader and the steps' state live outside it, and each *roll* is one bounded
run of the pipeline, through which results pass as they arise. When a roll ends, its rows are
committed together with the offsets and the state. After a crash, the work since then is done again.
"""

import contextlib
import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

import filelock
from threadpoolctl import threadpool_limits

from wattprint.io.kafka.reader import Offsets
from wattprint.io.results import ResultsFolder
from wattprint.io.rows import HeldRows, Receipt, Record
from wattprint.io.sinks import HELD_BYTES
from wattprint.pipelines.live.job import OnStatus, Status, StreamJob
from wattprint.runners.compat import collect_garbage, seldom_collecting
from wattprint.runners.stateful import LiveRunner, Step
from wattprint.schemas import Reject
from wattprint.schemas.messages import MessageBatch
from wattprint.streaming.saved import StateFile

_LULL_S, _SHORTEST_ROLL_S = 2, 5
"""When the topics fall quiet for a moment, rows need not wait for the end of the roll."""
_ROLL_PER_UPTIME = 0.1
"""But they wait for this share of the time that the stream has run. A single meter is quiet between
any two readings, and writing the day's files again each minute would wear out an SD card."""
_IDLE_COMMIT_S = 600
"""A silent battery sends nothing, so even a quiet stream looks at its meters this often."""
_STEPS = {"power": ["power", "hazards"], "waveform": ["waveform", "loads"]}


def run_locally(
    job: StreamJob,
    topic_ids: Mapping[str, str],
    flags: Sequence[str],
    on_status: OnStatus,
    stop: threading.Event,
) -> Status:
    """Run a stream until ``stop`` is set or it is idle, and return its last status."""
    stream = _LocalStream(job, topic_ids, flags, on_status, stop)
    with contextlib.closing(stream), threadpool_limits(1, "blas"), seldom_collecting():
        on_status(stream.status())
        while not stream.has_ended:
            stream.run_roll()
            collect_garbage()
        stream.commits.last.result()
        return stream.status()


class _LocalStream:
    def __init__(
        self,
        job: StreamJob,
        topic_ids: Mapping[str, str],
        flags: Sequence[str],
        on_status: OnStatus,
        stop: threading.Event,
    ) -> None:
        self.job, self.topic_ids, self.on_status, self.stop = job, topic_ids, on_status, stop
        self.runner = runner = LiveRunner(flags)
        self.source = runner.source("Roll")
        for records in job.analyse(self.source | runner.calling(self._poll_one_roll), shards=1):
            records | runner.calling(self._hold)
        # With no topic of its own, the branch for power is saved with the one that feeds it.
        names = _STEPS if "power" in job.inputs else {"waveform": list(runner.steps)}
        self.branches = {
            StateFile(job.out, kind, topic): {name: runner.steps[name] for name in names[kind]}
            for kind, topic in job.topics.items()
        }
        offsets = {f.topic: f.load(runner.steps, topic_ids[f.topic]) for f in self.branches}
        self.reader = job.transport.open_reader(offsets)
        self.held, self.commits = HeldRows(), _Commits(job)
        self.totals, self.metrics = Counter[str](), Counter[str]()
        self.last_reject: Reject | None = None
        self.messages = self.saved_messages = 0
        self.has_ended, self.started_s = False, time.monotonic()

    def close(self) -> None:
        self.commits.close()
        self.reader.close()

    def run_roll(self) -> None:
        """Run the pipeline for one roll, and start committing what it gave."""
        for counter in self.runner.run_from(self.source).metrics().query()["counters"]:
            self.metrics[counter.key.metric.name] += counter.result
        is_new = self.held.bytes or self.messages != self.saved_messages
        if not is_new and not self.has_ended and self.commits.idle_s < _IDLE_COMMIT_S:
            return
        for reject in self.runner.steps["power"].store_readings():
            self._hold(reject)
        self.metrics["rejects"] += self.held.receipt.counts["rejects"]
        self.totals, held, self.held = self._totals(), self.held, HeldRows()
        # While a backfill holds up the commits, one state after another would only fill the disk.
        saves = self._savers() if self.has_ended or not self.commits.is_held_up else {}
        offsets = self.reader.offsets if saves else None
        self.commits.start(held, saves, offsets, is_complete=self.runner.is_flushing)

    def status(self) -> Status:
        totals, steps = self._totals(), self.runner.steps
        return Status(
            messages=self.messages,
            lag=self.reader.lag,
            connected=self.reader.connected,
            meters=_count_meters(steps),
            estimates=totals["intervals"],
            events=totals["events"],
            alerts=totals["alerts"] + self.commits.notices,
            rejects=totals["rejects"],
            last_reject=self.last_reject,
            metrics=dict(self.metrics),
        )

    def _poll_one_roll(self, impulse: bytes) -> Iterator[MessageBatch]:
        """Yield a batch for each topic after each poll, even an empty one, as time has passed."""
        options, started_s = self.job.options, time.monotonic()
        while not self.has_ended:
            batches = {batch.topic: batch for batch in self.job.transport.poll(self.reader)}
            if options.until_idle_s is not None and self.reader.quiet_for(options.until_idle_s):
                self.commits.wait_for_backfill()
                self.runner.is_flushing = True
            self.has_ended = self.runner.is_flushing or self.stop.is_set()
            for topic in self.job.topics.values():
                yield (batch := batches.get(topic) or MessageBatch(topic))
                self.messages += len(batch.messages)
            self.on_status(self.status())
            self.commits.raise_failure()
            now_s = time.monotonic()
            is_lull = self.held.bytes and now_s - self.reader.active >= _LULL_S
            shortest_s = max(_SHORTEST_ROLL_S, _ROLL_PER_UPTIME * (now_s - self.started_s))
            roll_s = min(options.roll_s, shortest_s) if is_lull else options.roll_s
            if now_s - started_s >= roll_s or self.held.bytes >= HELD_BYTES:
                return

    def _hold(self, record: Record) -> None:
        self.held.add(record)
        self.last_reject = record if isinstance(record, Reject) else self.last_reject

    def _totals(self) -> Counter[str]:
        receipt = self.held.receipt
        return self.totals + Counter({"alerts": len(receipt.alerts)} | receipt.counts)

    def _savers(self) -> dict[str, Callable[[], str]]:
        """Return, by its place, a function that gives the path of each branch's staged state."""
        self.saved_messages, offsets, savers = self.messages, self.reader.offsets, dict[str, Any]()
        for file, steps in self.branches.items():
            position = self.topic_ids[file.topic], offsets[file.topic]
            if file.name == "waveform":  # Its frames are large, but cheap to copy.
                copies = {
                    name: step.detached() if name == "waveform" else _SavedStep(list(step.save()))
                    for name, step in steps.items()
                }
                savers[file.place] = partial(file.stage, copies, *position)
            else:
                savers[file.place] = partial(str, file.stage(steps, *position))
        return savers


class _SavedStep(Step):
    """Stands for a step as it was, while the step itself goes on."""

    def __init__(self, parts: list[bytes]) -> None:
        self.parts = parts

    def save(self) -> Iterator[bytes]:
        return iter(self.parts)


def _count_meters(steps: Mapping[str, Any]) -> int:
    """A meter of waveforms may be in both branches, and counts once."""
    power, waveform = steps["power"].meters, steps["waveform"].meters if "waveform" in steps else ()
    return len(power) + sum(name not in power for name in waveform)


class _Commits:
    """Writes the rolls in the background, in order. They queue while a backfill has the folder."""

    def __init__(self, job: StreamJob) -> None:
        model = job.models["power"].get()
        self.folder, self.announce = ResultsFolder(job.out, (0, 1), model), job.announce
        self.transport = job.transport
        self.stager, self.committer = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self.staged: Future[Any] = self.stager.submit(int)
        self.last: Future[Any] = self.staged
        self.notices, self.is_held_up, self.is_closed = 0, False, False
        self._started_s = time.monotonic()

    @property
    def idle_s(self) -> float:
        return time.monotonic() - self._started_s

    def start(
        self,
        held: HeldRows,
        savers: Mapping[str, Callable[[], str]],
        offsets: Offsets | None,
        is_complete: bool,
    ) -> None:
        """Queue a roll's rows and state. This first waits for the last roll's to be on disk."""

        def stage() -> tuple[Receipt, dict[str, str]]:
            return held.stage(self.folder.staging), {
                save(): place for place, save in savers.items()
            }

        self.staged.result()
        self.staged, self._started_s = self.stager.submit(stage), time.monotonic()
        self.last = self.committer.submit(
            self._commit, self.staged, self.last, offsets, is_complete
        )

    def raise_failure(self) -> None:
        if self.last.done():
            self.last.result()

    def wait_for_backfill(self) -> None:
        self.last.result()
        with self.folder.locked():
            pass

    def close(self) -> None:
        self.is_closed = True
        self.stager.shutdown()
        self.committer.shutdown()

    def _commit(
        self, staged: Future[Any], previous: Future[Any], offsets: Offsets | None, is_complete: bool
    ) -> None:
        previous.result()  # After a failure, a later state would skip the rows that were lost.
        receipt, states = staged.result()
        while True:
            try:
                with self.folder.locked(timeout_s=1):
                    self.is_held_up, alerts = False, len(receipt.alerts)
                    states |= self.transport.before_commit(receipt)
                    outcome = self.folder.write(receipt, is_complete, None, states, self.announce)
                break
            except filelock.Timeout:
                self.is_held_up = True
                if self.is_closed:
                    raise
        self.transport.after_commit(offsets)
        self.notices += len(receipt.alerts) - alerts
        for note in outcome.notes:
            logging.getLogger(__name__).warning("%s", note)
