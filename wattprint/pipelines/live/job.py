"""What a stream is to do, and the graph between its source and its sinks."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import partial

import apache_beam as beam

from wattprint.io.kafka import Kafka
from wattprint.io.notify.outbox import Outbox
from wattprint.io.shared_model import SharedModel
from wattprint.pipelines.graph import AnalysePower, IdentifyAppliances
from wattprint.pipelines.live.kafka import KafkaTransport
from wattprint.pipelines.live.transport import INPUT_TOPICS, Transport
from wattprint.schemas import Reject, WattprintError
from wattprint.schemas.alerts import Alert
from wattprint.schemas.messages import MessageBatch
from wattprint.schemas.records import DAY_S, Kind
from wattprint.schemas.site import Site
from wattprint.schemas.updates import BatteryUpdates
from wattprint.streaming.step import LiveSettings
from wattprint.transforms.coders import typed
from wattprint.transforms.sources import DecodeReadings


@dataclass(frozen=True)
class StreamOptions:
    """How a stream waits, writes and ends.

    Attributes:
        until_idle_s: Flush and end once the topics have been quiet for this long.
        lateness_s: How long, in a meter's own time, its results wait for readings out of order.
            A reading that is later still corrects them.
        waveform_lateness_s: How long, in a meter's own time, to wait for a missing frame.
        roll_s: The longest that rows wait to be written to files.
        readers: On a cluster, how many readers share the partitions.
        metrics_port, metrics_host: Where this process serves metrics for Prometheus, if anywhere.
        early: Whether each row is also estimated as soon as it is whole. That doubles the model's
            work.
    """

    until_idle_s: float | None = None
    lateness_s: float = 600
    waveform_lateness_s: float = 30
    roll_s: float = 120
    readers: int = 2
    metrics_port: int | None = None
    metrics_host: str = "127.0.0.1"
    early: bool = True

    def __post_init__(self) -> None:
        for option, value, least, most in [
            ("--until-idle", self.until_idle_s or 0, 0, 365 * DAY_S),
            ("--lateness", self.lateness_s, 0, 7 * DAY_S),
            ("--waveform-lateness", self.waveform_lateness_s, 0, 600),
            ("--roll", self.roll_s, 1, DAY_S),
            ("--readers", self.readers, 1, 10_000),
        ]:
            if not least <= value <= most:
                raise WattprintError(f"{option} must lie between {least} and {most:,}")


MQTT_OPTIONS = StreamOptions(roll_s=600)
"""The defaults for MQTT. Its inbox keeps the readings safe, and fewer rolls spare an SD card."""


@dataclass(frozen=True)
class Status:
    """What a local stream has done since it started."""

    messages: int = 0
    lag: int = 0
    """Messages yet to be read."""
    connected: bool = True
    meters: int = 0
    estimates: int = 0
    """Intervals, over all meters."""
    events: int = 0
    alerts: int = 0
    rejects: int = 0
    last_reject: Reject | None = None
    metrics: dict[str, int] = field(default_factory=dict)
    """Beam's counters, as of the last roll."""


OnStatus = Callable[[Status], None]


@dataclass(frozen=True)
class StreamJob:
    """A stream that reads each kind of data in ``inputs``, into the results folder ``out``.

    ``models`` has one for each of those, and always one for power, which waveforms give too.
    """

    transport: Transport
    models: dict[Kind, SharedModel]
    site: Site
    out: str
    options: StreamOptions
    inputs: Collection[Kind]

    @property
    def kafka(self) -> Kafka:
        """The brokers of a stream on a cluster, where no other transport can run."""
        assert isinstance(self.transport, KafkaTransport)
        return self.transport.kafka

    @property
    def topics(self) -> dict[Kind, str]:
        """The topic that each branch reads. Waveforms come first, as they feed the other branch."""
        kinds = sorted(self.inputs, key="power".__eq__)
        return {kind: self.transport.topic(INPUT_TOPICS[kind]) for kind in kinds}

    @property
    def announce(self) -> Callable[[Alert], None]:
        """A function that posts and sends an alert which does not come from the graph."""
        return partial(_announce, Outbox(self.out), self.transport.announce)

    def analyse(self, batches: beam.PCollection, shards: int) -> list[beam.PCollection]:
        """Apply the graph to ``MessageBatch``es, and send its results to their topics.

        Returns the collections of all that belongs in the results folder.
        """
        transport, options, results = self.transport, self.options, list[beam.PCollection]()
        live = LiveSettings(
            options.lateness_s, options.waveform_lateness_s, options.roll_s, shards, options.early
        )
        batches = typed(batches, MessageBatch)
        readings = []
        for kind, topic in self.topics.items():
            messages = typed(batches | f"Pick {kind}" >> beam.Filter(_is_from, topic), MessageBatch)
            if kind == "power":
                messages, *untranslated = transport.translate(messages)
                decoded, undecoded = messages | DecodeReadings()
                readings.append(decoded)
                results += [*untranslated, undecoded]
            else:
                identify = IdentifyAppliances(self.models[kind], self.site, self.out, live=live)
                found = messages | identify
                readings.append(found.pop("readings"))
                transport.send("events", found["events"])
                results += found.values()
        for collection in readings:
            transport.observe(collection)
        found = tuple(readings) | AnalysePower(self.models["power"], self.site, self.out, live)
        # An alert is posted before it is sent, since sending waits for an absent broker.
        posted = found["alerts"] | "PostAlerts" >> beam.Map(_post, Outbox(self.out))
        transport.send("alerts", typed(posted, BatteryUpdates))
        transport.send("estimates", found["estimates"])
        return [*results, *found.values()]


def _is_from(batch: MessageBatch, topic: str) -> bool:
    return batch.topic == topic


def _post(updates: BatteryUpdates, outbox: Outbox) -> BatteryUpdates:
    for alert in updates.alerts:
        outbox.post(alert)
    return updates


def _announce(outbox: Outbox, send: Callable[[Alert], None], alert: Alert) -> None:
    outbox.post(alert)
    send(alert)
