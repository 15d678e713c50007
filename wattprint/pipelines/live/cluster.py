"""A stream on Flink or Dataflow, whose checkpoints hold the offsets, buffers and unwritten rows."""

import threading
from collections.abc import Sequence

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions, StandardOptions

from wattprint.data.topics.reader import Batch
from wattprint.pipelines.live.job import Job
from wattprint.schemas import Reject, WattprintError
from wattprint.transforms.live_windows import WindowMessages
from wattprint.transforms.rolling import RollResults
from wattprint.transforms.topics import ReadKafka

_SHARDS_PER_READER = 4
_FLINK_FLAGS = [
    "--checkpointing_interval=10000",
    "--externalized_checkpoints_enabled",
    "--retain_externalized_checkpoints_on_cancellation",
    "--max_bundle_time_millis=200",
]


def build(job: Job, pipeline: beam.Pipeline) -> None:
    options, shards = job.options, _SHARDS_PER_READER * job.options.readers
    topics = [branch.topic for branch in job.branches]
    batches = pipeline | ReadKafka(job.kafka, topics, options.readers, options.until_idle_s)
    results = [batches | beam.FlatMap(_lost)]
    for branch in job.branches:
        windows, rejects = batches | f"Window {branch.kind}" >> WindowMessages(branch, shards)
        results += [rejects, *job.analyse(branch.kind, windows)]
    results | beam.Flatten() | RollResults(job.out, options.roll_s, shards)


def run_on_cluster(job: Job, flags: Sequence[str], stop: threading.Event) -> None:
    """Dataflow keeps a job that it is given. Any other runner's is watched, and cancelled on
    ``stop``."""
    runner = PipelineOptions(list(flags)).view_as(StandardOptions).runner
    dataflow = "dataflow" in runner.lower()
    pipeline = beam.Pipeline(
        options=PipelineOptions(["--streaming", *([] if dataflow else _FLINK_FLAGS), *flags])
    )
    build(job, pipeline)
    result = pipeline.run()
    if dataflow and job.options.until_idle_s is None:
        return
    states = beam.runners.PipelineState
    while not states.is_terminal(result.state):
        if stop.wait(1):
            result.cancel()
            return
    if result.state != states.DONE:
        raise WattprintError(f"the job ended as {result.state}; see the runner's log")


def _lost(batch: Batch) -> list[Reject]:
    return batch.lost
