"""What a stream needs of the system that carries its messages, such as Kafka or MQTT."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from typing import Any, ClassVar, Protocol

import apache_beam as beam

from wattprint.io.kafka.reader import Offsets
from wattprint.io.rows import Receipt
from wattprint.models import Model
from wattprint.schemas.alerts import Alert
from wattprint.schemas.messages import MessageBatch
from wattprint.schemas.records import Kind

INPUT_TOPICS: dict[Kind, str] = {"power": "power", "waveform": "waveforms"}
OUTPUT_TOPICS: dict[Kind, list[str]] = {
    "power": ["estimates", "alerts"],
    "waveform": ["events", "estimates", "alerts"],
}

Note = Callable[[str], None]


class Reader(Protocol):
    """A local stream's place in its input topics."""

    @property
    def connected(self) -> bool:
        """Whether the broker answers."""

    @property
    def active(self) -> float:
        """When the last message came, by ``time.monotonic``."""

    @property
    def lag(self) -> int:
        """The number of messages that have yet to be read."""

    @property
    def offsets(self) -> Offsets:
        """Where a new reader would have to start, to give the messages that this one has not."""

    def quiet_for(self, seconds: float) -> bool:
        """Return whether all is read, and no message has come for that long."""

    def close(self) -> None: ...


class Transport[R: Reader](ABC):
    """The source and the sinks around a stream's graph.

    Topics are named by their role, which is a value of ``INPUT_TOPICS`` or ``OUTPUT_TOPICS``.
    """

    default_kinds: ClassVar[Collection[Kind]] = INPUT_TOPICS
    """The branches that run when no model is given."""

    @abstractmethod
    def topic(self, role: str) -> str:
        """Return the name of a topic."""

    @abstractmethod
    def opened(
        self, models: Mapping[Kind, Model], out: str, on_note: Note
    ) -> contextlib.AbstractContextManager[dict[str, str]]:
        """Get ready for a stream into ``out``, and give the id of each input topic by its name.

        Saved offsets hold only for as long as their topic's id stays the same.
        """

    def translate(self, batches: beam.PCollection) -> list[beam.PCollection]:
        """Return the batches of power in wattprint's own format, and then any rejects."""
        return [batches]

    def observe(self, readings: beam.PCollection) -> None:  # noqa: B027
        """Add any step that wants to see the decoded ``ReadingBatch``es."""

    @abstractmethod
    def send(self, role: str, results: beam.PCollection) -> None:
        """Add the step that sends results to a topic."""

    @property
    @abstractmethod
    def announce(self) -> Callable[[Alert], None]:
        """A function that sends an alert which does not come from the graph."""

    @abstractmethod
    def open_reader(self, offsets: Offsets) -> R:
        """Return a local stream's reader of the topics that ``offsets`` names."""

    @abstractmethod
    def poll(self, reader: R) -> list[MessageBatch]:
        """Return a batch for each topic that has new messages. Wait a second at most."""

    def before_commit(self, receipt: Receipt) -> dict[str, str]:
        """Stage any files that must be committed with a local stream's rows, and give their places.

        The results folder is locked, and does not have the receipt's rows yet.
        """
        return {}

    def after_commit(self, offsets: Offsets | None) -> None:  # noqa: B027
        """Take note of a local stream's commit, and of the offsets if it saved them."""


def call_with(elements: beam.PCollection, function: Callable[[Any], None]) -> None:
    """Add a step to a local stream that gives each element to a function of this process."""
    elements | elements.pipeline.runner.calling(function)
