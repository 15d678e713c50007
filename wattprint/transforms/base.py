"""What the transforms share."""

import apache_beam as beam


class Transform(beam.PTransform):
    """A base for transforms that are dataclasses."""

    def __post_init__(self) -> None:
        super().__init__()


def count(name: str, amount: int = 1) -> None:
    beam.metrics.Metrics.counter("wattprint", name).inc(amount)
