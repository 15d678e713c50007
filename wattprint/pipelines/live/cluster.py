"""A stream on Flink or Dataflow, whose checkpoints hold the offsets, buffers and unwritten rows."""

import contextlib
import glob
import threading
import uuid
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import apache_beam as beam
from apache_beam.options import pipeline_options

from wattprint.io.commit import STREAM_PARTS
from wattprint.io.kafka.source import ReadKafka
from wattprint.io.sinks import RollResults
from wattprint.io.storage import STORAGE
from wattprint.pipelines.live.job import StreamJob
from wattprint.runners import flink
from wattprint.runners.cluster import await_done, cause_in, submit
from wattprint.runners.package import CheckPackage
from wattprint.schemas.messages import MessageBatch
from wattprint.transforms.coders import typed

_SHARDS_PER_READER = 4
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


def build(job: StreamJob, pipeline: beam.Pipeline) -> None:
    """Put Kafka as the source, and rolling files as the sink, around the graph."""
    options, shards = job.options, _SHARDS_PER_READER * job.options.readers
    read = ReadKafka(job.kafka, list(job.topics.values()), options.readers, options.until_idle_s)
    results = job.analyse(typed(pipeline | read, MessageBatch) | CheckPackage(), shards)
    roll = RollResults(job.out, options.roll_s, shards, job.models.get("power"), job.announce)
    written = results | beam.Flatten() | roll
    pipeline | beam.Impulse() | beam.Map(_mark_end, _end_mark(job), beam.pvalue.AsIter(written))


def run_on_cluster(
    job: StreamJob, flags: Sequence[str], stop: threading.Event, note: Callable[[str], None]
) -> None:
    """Submit the job and watch it, until it ends or ``stop`` is set.

    On Dataflow, this returns as soon as an endless job is submitted, and the job keeps running.
    """
    options = pipeline_options.PipelineOptions(list(flags))
    dataflow = "dataflow" in options.view_as(pipeline_options.StandardOptions).runner.lower()
    name = options.view_as(pipeline_options.GoogleCloudOptions).job_name
    name = name or f"wattprint-{uuid.uuid4().hex[:8]}"
    master = options.view_as(pipeline_options.FlinkRunnerOptions).flink_master
    master = None if master.startswith("[") else master
    defaults = ["--streaming", f"--job_name={name}", *([] if dataflow else _FLINK_FLAGS)]
    if master:
        flink.check(master)
    result = submit(partial(build, job), [*defaults, *flags])
    note(f"the job {name} is submitted; the runner shows its metrics and any errors")
    if dataflow and job.options.until_idle_s is None:
        return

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
            note(f"to go on from where the job was, add --savepoint_path={checkpoint}")
    else:
        result.cancel()
        if not dataflow:
            note(f"cancel {name} in Flink too: without --flink_master, it cannot be done from here")


def _end_mark(job: StreamJob) -> str:
    return f"{job.out}/{STREAM_PARTS}/ended"


def _mark_end(impulse: bytes, path: str, written: Iterable[Any] = ()) -> None:
    """Create the file that tells the command that the job has written everything.

    ``written`` is a side input, for which Beam waits until all the steps before it have ended.
    """
    with STORAGE.create(path):
        pass
