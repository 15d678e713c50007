"""A simulated meter as a stream's source, for trying a stream with no broker."""

import contextlib
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import ClassVar

import apache_beam as beam

from wattprint.io.kafka.reader import Offsets
from wattprint.models import Model
from wattprint.pipelines.live.transport import Note, Transport, call_with
from wattprint.schemas import PowerSeries
from wattprint.schemas.alerts import Alert
from wattprint.schemas.messages import Message, MessageBatch, encode_readings
from wattprint.schemas.records import BATTERY, MAINS, Kind
from wattprint.schemas.updates import BatteryUpdates

_POLL_S = 0.2


class _Player:
    """Gives a series' readings at a pace. Its offset is the next row."""

    connected, lag = True, 0

    def __init__(self, topic: str, series: PowerSeries, speed: float, row: int) -> None:
        self.topic, self.series, self.row = topic, series, row
        self.rows_per_poll = max(round(speed * _POLL_S / series.interval_s), 1)
        self.active = time.monotonic()

    @property
    def offsets(self) -> Offsets:
        return {self.topic: {0: self.row}}

    def poll(self) -> list[MessageBatch]:
        time.sleep(max(self.active + _POLL_S - time.monotonic(), 0))
        rows = self.series.take(slice(self.row, self.row + self.rows_per_poll))
        channels = {BATTERY: rows.appliances[BATTERY], MAINS: rows.mains} if rows.index.size else {}
        messages = [
            Message(0, self.row, 0, rows.meter.encode(), encode_readings(rows.time_ns, watts, name))
            for name, watts in channels.items()
        ]
        self.row, self.active = self.row + len(rows.index), time.monotonic()
        return [MessageBatch(self.topic, messages)]

    def quiet_for(self, seconds: float) -> bool:
        return self.row >= len(self.series.index)

    def close(self) -> None:
        pass


@dataclass
class SimulatedTransport(Transport[_Player]):
    """Sends a home's mains and measured battery. Its results go only to the folder.

    Attributes:
        series: The home, which must have a battery.
        speed: How many of its seconds pass in one.
        on_alert: Is given each alert, and again whenever it changes.
        on_commit: Is called each time that the folder has new results.
    """

    series: PowerSeries
    speed: float
    on_alert: Callable[[Alert], None]
    on_commit: Callable[[], None]

    default_kinds: ClassVar[Collection[Kind]] = ["power"]

    def topic(self, role: str) -> str:
        return f"simulated {role}"

    @contextlib.contextmanager
    def opened(
        self, models: Mapping[Kind, Model], out: str, on_note: Note
    ) -> Iterator[dict[str, str]]:
        yield {self.topic("power"): self.series.meter}

    def send(self, role: str, results: beam.PCollection) -> None:
        if role == "alerts":
            call_with(results, self._tell)

    @property
    def announce(self) -> Callable[[Alert], None]:
        return self.on_alert

    def open_reader(self, offsets: Offsets) -> _Player:
        topic = self.topic("power")
        return _Player(topic, self.series, self.speed, offsets[topic].get(0, 0))

    def poll(self, reader: _Player) -> list[MessageBatch]:
        return reader.poll()

    def after_commit(self, offsets: Offsets | None) -> None:
        self.on_commit()

    def _tell(self, updates: BatteryUpdates) -> None:
        for alert in updates.alerts:
            self.on_alert(alert)
