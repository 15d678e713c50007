"""The stream: both branches over Kafka's topics, into topics and an output folder."""

import logging
import threading
from collections.abc import Callable, Sequence

from wattprint.data.topics import Kafka
from wattprint.models import Disaggregator, Model, save_model
from wattprint.pipelines.given import Models, models_by_kind, output_folder
from wattprint.pipelines.live.cluster import run_on_cluster
from wattprint.pipelines.live.job import (
    INPUT_TOPICS,
    OUTPUT_TOPICS,
    Job,
    OnStatus,
    Status,
    StreamOptions,
)
from wattprint.pipelines.live.local import run_locally
from wattprint.pipelines.publish import staging
from wattprint.pipelines.runner import Runner
from wattprint.schemas import ModelError
from wattprint.transforms.files import STORAGE
from wattprint.transforms.intake import Branch
from wattprint.transforms.live_files import PARTS
from wattprint.transforms.shared_model import Folder

_DEFAULTS = StreamOptions()
_LOGGER = logging.getLogger(__name__)


def stream(
    kafka: Kafka,
    models: Models,
    out: Folder,
    options: StreamOptions = _DEFAULTS,
    beam_args: Sequence[str] = (),
    on_status: OnStatus = lambda status: None,
    stop: threading.Event | None = None,
    on_note: Callable[[str], None] = _LOGGER.info,
) -> Status | None:
    """Run a branch for each model, until ``stop`` is set or the topics are idle as ``options`` say.

    Locally it goes on from where the last stream into ``out`` was, tells ``on_status`` many times
    a second, and returns the last status. A cluster keeps its own state and metrics.
    """
    chosen = [model for _, model in models_by_kind(models).values()]
    if not chosen:
        raise ModelError("no model was given; pass --model with one from `wattprint train`")
    job = plan(kafka, chosen, output_folder(out), options)
    runner, stop = Runner(beam_args), stop or threading.Event()
    names = [topics[model.kind] for model in chosen for topics in (INPUT_TOPICS, OUTPUT_TOPICS)]
    topic_ids = kafka.ensure_topics([kafka.topic(name) for name in names], STORAGE)
    with staging(job.out), kafka.plain_errors():
        STORAGE.delete(f"{job.out}/{PARTS}")
        for model in chosen:
            save_model(model, job.model(model.kind), storage=STORAGE)
        if runner.in_process:
            return run_locally(job, topic_ids, runner.flags, on_status, stop)
        run_on_cluster(job, runner.flags, stop, on_note)
        return None


def plan(kafka: Kafka, models: Sequence[Model], out: str, options: StreamOptions) -> Job:
    branches = []
    for model in sorted(models, key=lambda model: model.kind):
        topic = kafka.topic(INPUT_TOPICS[model.kind])
        if isinstance(model, Disaggregator):
            grid = model.interval_s, model.context
            branches.append(Branch(model.kind, topic, options.lateness_s, *grid))
        else:
            branches.append(Branch(model.kind, topic, options.waveform_lateness_s))
    return Job(kafka, out, branches, options)
