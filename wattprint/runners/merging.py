"""Joining collections in a way that suits the runner.

Beam's in-process runner holds back all that a ``Flatten`` gets until its inputs have ended. That
would stall a local stream for a whole roll, and keep a local backfill's readings in memory.
"""

import uuid
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

import apache_beam as beam

from wattprint.runners.shuffle import StagedRunner, Workload
from wattprint.runners.stateful import LiveRunner

_MERGING = Workload("Gathering readings", 100 << 20)


def merged(collections: Sequence[beam.PCollection], label: str) -> beam.PCollection:
    """Return the elements of all collections.

    In a local stream, the others' elements are passed on with the next of the last collection. So
    that one must get an element, if only an empty one, at the end of each poll.
    """
    *others, last = collections
    if not others:
        return last
    if isinstance(runner := last.pipeline.runner, LiveRunner):
        waiting: deque[Any] = deque()

        def pass_on(element: Any) -> Iterator[Any]:
            while waiting:
                yield waiting.popleft()
            yield element

        for elements in others:
            elements | runner.calling(waiting.append)
        return last | runner.calling(pass_on)
    if isinstance(runner, StagedRunner):
        keyed = [c | f"{label} {k}" >> beam.Map(_keyed) for k, c in enumerate(collections)]
        return runner.cut(keyed, _MERGING) | label >> beam.FlatMap(_values)
    return collections | label >> beam.Flatten()


def with_ticks(elements: beam.PCollection) -> tuple[beam.PCollection, list[beam.PCollection]]:
    """Return the elements, and in a local stream a collection that has a None after each of them.

    A local stream has no timers. A step that gets elements only now and then needs these ticks, to
    learn that time has passed or that the stream is ending.
    """
    if not isinstance(elements.pipeline.runner, LiveRunner):
        return elements, []
    found = elements | beam.FlatMap(_then_tick).with_outputs("ticks", main="elements")
    found.elements.element_type = elements.element_type
    return found.elements, [found.ticks]


def _then_tick(element: Any) -> Iterator[Any]:
    yield element
    yield beam.pvalue.TaggedOutput("ticks", None)


def _keyed(element: Any) -> tuple[str, Any]:
    """Give an element a key of its own, so that no group has to be held in memory."""
    return uuid.uuid4().hex, element


def _values(keyed: tuple[str, Any]) -> Any:
    return keyed[1]
