"""What a stream is to do, and the part of its graph that is the same wherever it runs."""

from collections.abc import Callable
from dataclasses import dataclass, field

import apache_beam as beam

from wattprint.data.topics import Kafka
from wattprint.schemas import Reject, WattprintError
from wattprint.schemas.alerts import Alert
from wattprint.schemas.records import DAY_S, BatteryPower, FleetSeries, Kind
from wattprint.transforms import (
    ClassifyAppliances,
    Disaggregate,
    EncodeTrajectories,
    ExtractCycles,
    ExtractFeatures,
)
from wattprint.transforms.alert_topic import WriteAlerts
from wattprint.transforms.intake import Branch
from wattprint.transforms.live_files import STATE
from wattprint.transforms.topics import WriteKafka

INPUT_TOPICS: dict[Kind, str] = {"power": "power", "waveform": "waveforms"}
OUTPUT_TOPICS: dict[Kind, list[str]] = {"power": ["estimates", "alerts"], "waveform": ["events"]}


@dataclass(frozen=True)
class StreamOptions:
    until_idle_s: float | None = None
    """Flush and end once the topics have been quiet this long."""
    lateness_s: float = 600
    """How far a reading may lag behind its meter's latest."""
    waveform_lateness_s: float = 30
    roll_s: float = 120
    """The longest that rows wait to be written to files."""
    readers: int = 2
    """On a cluster, how many readers share the partitions."""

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


@dataclass(frozen=True)
class Job:
    kafka: Kafka
    out: str
    branches: list[Branch]
    options: StreamOptions

    def model(self, kind: Kind) -> str:
        """Workers can reach the output folder, wherever the model was."""
        return f"{self.out}/{STATE}/models/{kind}"

    def analyse(self, kind: Kind, windows: beam.PCollection) -> list[beam.PCollection]:
        """Send a branch's results to their topic. Returns them, and any rejects, for the files."""
        return self._power(windows) if kind == "power" else self._waveforms(windows)

    def _power(self, found: beam.PCollection) -> list[beam.PCollection]:
        windows, batteries, alerts = found | beam.Partition(_power_part, 3)
        alerts | WriteAlerts(self.kafka, self.kafka.topic("alerts"))
        estimates = windows | Disaggregate(self.model("power"))
        estimates | "SendEstimates" >> WriteKafka(self.kafka, self.kafka.topic("estimates"))
        return [estimates, batteries, alerts]

    def _waveforms(self, windows: beam.PCollection) -> list[beam.PCollection]:
        model = self.model("waveform")
        events, rejects = windows | ExtractCycles(with_rejects=True)
        named = (
            events
            | "DropEmpty" >> beam.Filter(len)
            | EncodeTrajectories(model)
            # A local stream's bundle lasts a whole roll, too long to wait for a batch.
            | ExtractFeatures(model, batch_size=1)
            | ClassifyAppliances(model)
        )
        named | "SendEvents" >> WriteKafka(self.kafka, self.kafka.topic("events"))
        return [named, rejects]


def _power_part(item: object, parts: int) -> int:
    return (FleetSeries, BatteryPower, Alert).index(type(item))


OnStatus = Callable[[Status], None]
