"""A stream on Flink or Dataflow, whose checkpoints hold the offsets, buffers and unwritten rows."""

import contextlib
import glob
import threading
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from http.client import HTTPException
from typing import Any

import apache_beam as beam
from apache_beam.options import pipeline_options

from wattprint.io.commit import STREAM_PARTS
from wattprint.io.kafka.source import ReadKafka
from wattprint.io.metrics import NAMESPACE
from wattprint.io.rolling import RollResults
from wattprint.io.storage import STORAGE
from wattprint.pipelines.live.job import StreamJob
from wattprint.pipelines.live.monitoring import Figures, serving
from wattprint.pipelines.live.restart import WriteManifests
from wattprint.runners import flink
from wattprint.runners.cluster import await_done, cause_in, submit
from wattprint.runners.hosting import Hosting
from wattprint.runners.package import CheckPackage
from wattprint.schemas import WattprintError
from wattprint.schemas.messages import MessageBatch
from wattprint.streaming.saves import ClusterSaves, TopicPlace
from wattprint.transforms.coders import typed

_SHARDS_PER_READER = 4
_METRICS = {
    "messages": "messages_total",
    "intervals": "estimates_total",
    "events": "events_total",
    "alerts": "alerts_total",
    "rejects": "rejects_total",
    "is_running": "connected",
    "restarts": "restarts_total",
    "checkpoint_s": "last_checkpoint_timestamp_seconds",
}
_FLINK_FLAGS = [
    "--checkpointing_interval=10000",
    "--externalized_checkpoints_enabled",
    "--retain_externalized_checkpoints_on_cancellation",
    "--max_bundle_time_mills=200",
    # Without this flag, Flink buffers the output of a bundle that a checkpoint interrupts, and
    # sends it on only with the next bundle. A job would then end without its last output. The
    # buffer also knows outputs only by their position, which may differ in a resumed job.
    "--finish_bundle_before_checkpointing",
]


def build(
    job: StreamJob,
    pipeline: beam.Pipeline,
    topic_ids: Mapping[str, str],
    keeps_order: bool = False,
) -> None:
    """Put Kafka as the source, and rolling files as the sink, around the graph.

    ``topic_ids`` has the id of each input topic. Set ``keeps_order`` if the runner delivers a key's
    elements in order.
    """
    options, shards = job.options, _SHARDS_PER_READER * job.options.readers
    period_ms = round(options.roll_s * 1000)
    places = {str(kind): TopicPlace(topic, topic_ids[topic]) for kind, topic in job.topics.items()}
    saves = ClusterSaves.opened(job.out, shards, places)
    offsets = {place.topic: saves.start.branches[kind].offsets for kind, place in places.items()}
    read = ReadKafka(job.kafka, offsets, options.readers, period_ms, options.until_idle_s)
    batches, positions = pipeline | "ReadKafka" >> read

    started = positions | "FirstReader" >> beam.Filter(lambda position: position.reader == 0)
    hosting = Hosting(shards, keeps_order, period_ms, saves, started)
    with hosting.applied():
        results = job.analyse(typed(batches, MessageBatch) | CheckPackage(), shards)

    roll = RollResults(job.out, period_ms, shards, job.models.get("power"), job.announce)
    held_up = results | "Results" >> beam.Flatten() | "RollResults" >> roll
    notices = [typed(some, Any) for some in (positions, *hosting.saved.values(), held_up)]
    write = WriteManifests(saves, list(hosting.saved), options.readers)
    written = notices | "Notices" >> beam.Flatten() | "WriteManifests" >> write
    pipeline | beam.Impulse() | beam.Map(_mark_end, _end_mark(job), beam.pvalue.AsIter(written))


def run_on_cluster(
    job: StreamJob, flags: Sequence[str], stop: threading.Event, note: Callable[[str], None]
) -> None:
    """Submit the job and watch it, until it ends or ``stop`` is set.

    On Dataflow, this returns as soon as an endless job is submitted, and the job keeps running.
    """
    options = pipeline_options.PipelineOptions(list(flags))
    runner = options.view_as(pipeline_options.StandardOptions).runner.lower()
    dataflow = "dataflow" in runner
    name = options.view_as(pipeline_options.GoogleCloudOptions).job_name
    name = name or f"wattprint-{uuid.uuid4().hex[:8]}"
    master = options.view_as(pipeline_options.FlinkRunnerOptions).flink_master
    master = None if master.startswith("[") else master
    defaults = ["--streaming", f"--job_name={name}", *([] if dataflow else _FLINK_FLAGS)]
    # By default, all of a TaskManager's slots share one Python process, and so one core.
    defaults += [] if dataflow else [f"--sdk_worker_parallelism={job.options.readers}"]
    if master:
        flink.check(master)
    elif job.options.metrics_port:
        raise WattprintError("on a cluster, --metrics-port needs Flink and its --flink_master")
    topic_ids = job.kafka.ensure_topics(list(job.topics.values()), STORAGE)
    is_flink = bool(master) or "flink" in runner
    address = job.options.metrics_host, job.options.metrics_port
    with serving(*address, partial(_figures, str(master), name)):
        result = submit(
            partial(build, job, topic_ids=topic_ids, keeps_order=is_flink), [*defaults, *flags]
        )
        note(f"the job {name} is submitted; the runner shows its metrics and any errors")
        if dataflow and job.options.until_idle_s is None:
            return
        _watch(job, result, name, master, stop, note, dataflow)


def _watch(
    job: StreamJob,
    result: beam.runners.runner.PipelineResult,
    name: str,
    master: str | None,
    stop: threading.Event,
    note: Callable[[str], None],
    dataflow: bool,
) -> None:
    """Note the failures of the job of this name, and cancel it once it is done or to stop."""
    states, noted = beam.runners.PipelineState, None
    # Flink keeps a job with checkpoints running even when all of its work is done.
    while not STORAGE.match(glob.escape(_end_mark(job))) and not stop.wait(1):
        if states.is_terminal(result.state):
            return await_done(result)
        # Flink restarts a failing job for ever, and Beam still calls it running.
        with contextlib.suppress(OSError):
            if master and (trace := flink.last_failure(master, name)) and cause_in(trace) != noted:
                note(f"Flink restarts the job, which failed: {(noted := cause_in(trace))}")
    if master:
        if (checkpoint := flink.cancel(master, name)) and stop.is_set():
            note(
                "the same command goes on from the last roll; to go on from the last checkpoint, "
                f"add --savepoint_path={checkpoint}"
            )
    else:
        result.cancel()
        if not dataflow:
            note(f"cancel {name} in Flink too: without --flink_master, it cannot be done from here")


def _figures(master: str, name: str) -> Figures:
    """Return the job's metrics as Flink has them, under the names that a local stream's have."""
    try:
        figures = flink.metrics(master, name, NAMESPACE)
    except OSError, HTTPException:
        return {"connected": 0}
    lags = [value for key, value in figures.items() if key.startswith("lag_messages_")]
    named = {_METRICS[key]: value for key, value in figures.items() if key in _METRICS}
    if "model_microseconds" in figures:
        named["model_seconds_total"] = figures["model_microseconds"] / 1e6
    return named | ({"lag_messages": sum(lags)} if lags else {})


def _end_mark(job: StreamJob) -> str:
    return f"{job.out}/{STREAM_PARTS}/ended"


def _mark_end(impulse: bytes, path: str, written: Iterable[Any] = ()) -> None:
    """Create the file that tells the command that the job has written everything.

    ``written`` is a side input, for which Beam waits until all the steps before it have ended.
    """
    with STORAGE.create(path):
        pass
