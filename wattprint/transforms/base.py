"""What the transforms share."""

import contextlib
import time
from collections.abc import Iterator
from typing import Any

import apache_beam as beam

from wattprint.schemas import Reject


class Transform(beam.PTransform):
    """A base for transforms that are dataclasses."""

    def __post_init__(self) -> None:
        super().__init__()


def count(name: str, amount: int = 1) -> None:
    beam.metrics.Metrics.counter("wattprint", name).inc(amount)


@contextlib.contextmanager
def model_time() -> Iterator[None]:
    started_ns = time.perf_counter_ns()
    yield
    count("model_microseconds", (time.perf_counter_ns() - started_ns) // 1000)


def tagged(item: Any) -> Any:
    """Sends a ``Reject`` to the second output of :func:`split_rejects`."""
    return beam.pvalue.TaggedOutput("rejects", item) if isinstance(item, Reject) else item


def split_rejects(
    inputs: beam.PCollection, step: beam.ParDo
) -> tuple[beam.PCollection, beam.PCollection]:
    """Apply a step whose outputs are :func:`tagged`. Returns its results, and its rejects."""
    results, rejects = inputs | step.with_outputs("rejects", main="results")
    return results, rejects
