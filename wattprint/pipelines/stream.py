"""The stream: the graph over live messages, into other topics and a results folder."""

import logging
import os
import threading
from collections.abc import Callable, Iterator, Sequence

from wattprint.io.commit import STREAM, STREAM_PARTS, file_lock
from wattprint.io.kafka import Kafka
from wattprint.io.mapping import Decoder, Mapping, load_mapping
from wattprint.io.mqtt import Mqtt
from wattprint.io.notify.courier import pushing
from wattprint.io.notify.receivers import open_receivers
from wattprint.io.results import ResultsFolder
from wattprint.io.shared_model import Folder, SharedModel
from wattprint.io.storage import STORAGE
from wattprint.models import Disaggregator, Model
from wattprint.pipelines.arguments import (
    Models,
    carry_ownership,
    listed,
    models_by_kind,
    output_folder,
    with_defaults,
)
from wattprint.pipelines.live.cluster import run_on_cluster
from wattprint.pipelines.live.job import MQTT_OPTIONS, OnStatus, Status, StreamJob, StreamOptions
from wattprint.pipelines.live.kafka import KafkaTransport
from wattprint.pipelines.live.local import run_locally
from wattprint.pipelines.live.monitoring import serving_status
from wattprint.pipelines.live.mqtt import MqttTransport
from wattprint.pipelines.live.transport import INPUT_TOPICS, Transport
from wattprint.pipelines.summary import model_notes
from wattprint.runners.options import RunnerChoice
from wattprint.schemas import WattprintError
from wattprint.schemas.records import BATTERY, Kind
from wattprint.schemas.site import Ratings, Site, SiteFile, load_site
from wattprint.streaming.saved import StateFile

_LOGGER = logging.getLogger(__name__)


def stream(
    kafka: Kafka | Mqtt | Transport,
    models: Models,
    out: Folder,
    options: StreamOptions | None = None,
    beam_args: Sequence[str] = (),
    on_status: OnStatus = lambda status: None,
    stop: threading.Event | None = None,
    on_note: Callable[[str], None] = _LOGGER.info,
    site: SiteFile = None,
    mapping: str | os.PathLike[str] | Decoder | None = None,
    notify: Sequence[str] | str = (),
) -> Status | None:
    """Run the pipeline on live messages, until it is stopped or idle.

    Locally it goes on from where the last stream into ``out`` was, and returns its last status. A
    cluster keeps its own state and metrics, and then None is returned.

    Args:
        kafka: The brokers and topics, as a ``Kafka`` or an ``Mqtt``.
        models: Fitted estimators or their folders. Each brings its branch of the pipeline. With
            none, both branches run with their defaults, or with MQTT only that for power.
        out: The results folder. Each meter goes on from the readings that it has.
        options: How the stream waits, writes and ends. By default, a stream from MQTT writes its
            files every ten minutes, and not every two.
        beam_args: Beam's options, such as the runner.
        on_status: Is told a local stream's status at least once a second.
        stop: Set this to end the stream.
        on_note: Is told what the user should know about the set-up.
        site: A site file or a ``Site``. It always brings the branch for power.
        mapping: How to read messages of power that are not in wattprint's format. It is a mapping
            file, or a function that takes a message's key and value and gives its ``Reading``s.
            It always brings the branch for power.
        notify: The URLs to push alerts to. This process does that, even for a cluster's job.
    """
    models = listed(models)
    named, known, out = models_by_kind(models), load_site(site, STORAGE), output_folder(out)
    decoder = load_mapping(mapping, STORAGE) if isinstance(mapping, str | os.PathLike) else mapping
    transport = _transport(kafka, decoder)
    receivers = open_receivers([notify] if isinstance(notify, str) else notify)
    needed: list[Kind] = ["power"] if site or mapping else []
    chosen = with_defaults(named, needed if named else transport.default_kinds, known)
    choice, stop = RunnerChoice(beam_args), stop or threading.Event()
    options = options or (MQTT_OPTIONS if isinstance(kafka, Mqtt) else StreamOptions())
    if isinstance(kafka, Mqtt) and (not choice.is_local or "://" in out):
        raise WattprintError(
            "a stream from MQTT runs on this machine, into a local --out; a cluster needs Kafka"
        )
    for kind in chosen if choice.is_local else ():
        StateFile(out, kind, transport.topic(INPUT_TOPICS[kind])).check_topic()

    with (
        file_lock(out, ".stream.lock"),
        pushing(out, receivers),
        transport.opened(chosen, out, on_note) as topic_ids,
    ):
        job = plan(transport, chosen, out, options, known)
        carry_ownership(models, out)
        for text in [*_notes(chosen, known), *_unlimited_batteries(decoder, job.site)]:
            on_note(text)
        if choice.is_local:
            with serving_status(options.metrics_host, options.metrics_port, on_status) as on_status:
                return run_locally(job, topic_ids, choice.flags, on_status, stop)
        run_on_cluster(job, choice.flags, stop, on_note)
        if receivers and options.until_idle_s is None and not stop.is_set():
            on_note("pushing the job's alerts; Ctrl-C ends that, and leaves the job running")
            stop.wait()
        return None


def plan(
    broker: Kafka | Transport,
    models: dict[Kind, Model],
    out: str,
    options: StreamOptions,
    site: Site,
) -> StreamJob:
    """Make the results folder ready for a stream, with the models where workers can reach them."""
    with ResultsFolder(out).prepared() as meters:
        STORAGE.delete(f"{out}/{STREAM_PARTS}")
        # Waveforms give readings of power too, so that branch always runs.
        site, named = (
            meters.with_remembered_limits(site),
            {k: (str(k), m) for k, m in models.items()},
        )
        with_power = with_defaults(named, ["power"], site)
        shared = {
            kind: SharedModel.saved(model, f"{out}/{STREAM}/models/{kind}")
            for kind, model in sorted(with_power.items())
        }
        return StreamJob(_transport(broker, None), shared, site, out, options, tuple(models))


def _transport(broker: Kafka | Mqtt | Transport, decoder: Mapping | Decoder | None) -> Transport:
    if isinstance(broker, Transport):
        return broker
    if isinstance(broker, Mqtt):
        return MqttTransport(broker, decoder)
    return KafkaTransport(broker, decoder)


def _notes(models: dict[Kind, Model], site: Site) -> Iterator[str]:
    power = models.get("power")
    is_blind = isinstance(power, Disaggregator) and not (power.battery_ or power.chargers())
    if site.rates_batteries and is_blind:
        yield "the model was trained with no battery to follow, so only measured ones are watched"
    yield from model_notes(power, site)


def _unlimited_batteries(decoder: Mapping | Decoder | None, site: Site) -> Iterator[str]:
    """A name that is spelt differently in the two files would leave a charger unwatched."""
    terms = decoder.terms if isinstance(decoder, Mapping) else ()
    for meter in sorted({term.meter for term in terms if term.channel == BATTERY and term.meter}):
        if site.ratings(meter) == Ratings():
            yield (
                f'no site file gives limits under [meters."{meter}"], so that battery is not '
                "watched until they are learnt, which takes three days and three charges"
            )
