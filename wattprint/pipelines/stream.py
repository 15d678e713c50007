"""The stream: both branches over Kafka's topics, into topics and an output folder."""

import logging
import threading
from collections.abc import Callable, Sequence

from wattprint.data.topics import Kafka
from wattprint.models import Disaggregator, Model, save_model
from wattprint.models.hazards import Watcher
from wattprint.pipelines.given import Models, models_by_kind, output_folder, with_defaults
from wattprint.pipelines.live import saved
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
from wattprint.pipelines.summary import model_notes
from wattprint.pipelines.trust import stage_trust
from wattprint.schemas.site import SiteFile, load_site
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
    site: SiteFile = None,
) -> Status | None:
    """Run a branch for each model, until ``stop`` is set or the topics are idle as ``options`` say.
    With no model, both branches run with their defaults. A ``site`` always brings power.

    Locally it goes on from where the last stream into ``out`` was, tells ``on_status`` many times
    a second, and returns the last status. A cluster keeps its own state and metrics.
    """
    given, known = models_by_kind(models), load_site(site, STORAGE)
    chosen = with_defaults(given, ["power"] * bool(site) if given else INPUT_TOPICS, known)
    job = plan(kafka, list(chosen.values()), output_folder(out), options, known)
    runner, stop = Runner(beam_args), stop or threading.Event()
    if runner.in_process:
        for branch in job.branches:
            saved.check_topic(job.out, branch)
    created: list[str] = []
    kinds = [branch.kind for branch in job.branches]
    names = [name for kind in kinds for name in (INPUT_TOPICS[kind], *OUTPUT_TOPICS[kind])]
    topic_ids = kafka.ensure_topics([kafka.topic(name) for name in names], STORAGE, created.append)
    if empty := [branch.topic for branch in job.branches if branch.topic in created]:
        on_note(
            f"created {' and '.join(empty)}, which did not exist; "
            "if meters are sending already, check --topic-prefix"
        )
    if known.rates_batteries and not job.branches[0].watcher.tracker:
        on_note(
            "the model was trained with no battery to follow, so only measured ones are watched"
        )
    for text in model_notes(chosen.get("power"), known):
        on_note(text)
    with staging(job.out) as folder, kafka.plain_errors():
        STORAGE.delete(f"{job.out}/{PARTS}")
        for path, place in stage_trust(job.out, folder, chosen.get("power"), None).items():
            STORAGE.replace(path, f"{job.out}/{place}")
        for model in chosen.values():
            save_model(model, job.model(model.kind), storage=STORAGE)
        if runner.in_process:
            return run_locally(job, topic_ids, runner.flags, on_status, stop)
        run_on_cluster(job, runner.flags, stop, on_note)
        return None


def plan(
    kafka: Kafka, models: Sequence[Model], out: str, options: StreamOptions, site: SiteFile = None
) -> Job:
    branches = []
    for model in sorted(models, key=lambda model: model.kind):
        topic = kafka.topic(INPUT_TOPICS[model.kind])
        if isinstance(model, Disaggregator):
            watcher = Watcher(model.battery_, load_site(site, STORAGE))
            grid = model.interval_s, model.context
            branches.append(Branch("power", topic, options.lateness_s, *grid, watcher))
        else:
            branches.append(Branch("waveform", topic, options.waveform_lateness_s))
    return Job(kafka, out, branches, options)
