"""Steps that remember things between elements, on this machine or in a cluster's state."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import apache_beam as beam

from wattprint.runners.hosting import HOSTING, Hosting
from wattprint.runners.in_process import InProcessRunner
from wattprint.runners.step import Step

_UNSAVED = Hosting(shards=1 << 32, keeps_order=False, period_ms=1000)


@beam.ptransform_fn
def Stateful(
    elements: beam.PCollection,
    name: str,
    make_step: Callable[[int], Step],
    split: Callable[[Any], Iterable[tuple[int, Any]]],
    outputs: Mapping[type, str],
) -> dict[str, beam.PCollection]:
    """Pass an unbounded collection through a :class:`Step`.

    Args:
        name: The name under which a stream saves the step's state.
        make_step: Makes an empty step for the shard of a given number.
        split: Divides an element into numbered parts. On a cluster, a part's shard is its number
            modulo the number of shards. Locally there is only shard 0.
        outputs: For each class that the step yields, the name of its collection in the result.
    """
    if isinstance(runner := elements.pipeline.runner, LiveRunner):
        found = elements | runner.host(name, make_step(0), outputs).with_outputs(*outputs.values())
    else:
        found = HOSTING.get(_UNSAVED).host(elements, name, make_step, split, outputs)
    for kind, tag in outputs.items():
        found[tag].element_type = kind
    return {tag: found[tag] for tag in outputs.values()}


class LiveRunner(InProcessRunner):
    """Keeps the steps of a local stream alive from one run of its pipeline to the next.

    There are no timers here, so the stream must keep sending elements, even empty ones.

    Attributes:
        steps: The steps by name, for the stream to save and restore.
        is_flushing: Set this before the last elements.
    """

    def __init__(self, flags: Sequence[str]) -> None:
        super().__init__(flags)
        self.steps: dict[str, Any] = {}
        self.is_flushing = False

    def host(self, name: str, step: Step, outputs: Mapping[type, str]) -> beam.ParDo:
        def take(element: Any) -> Iterator[Any]:
            yield from _tagged(step.take(element, time.time(), self.is_flushing), outputs)
            yield from _tagged(step.maintain(self.is_flushing), outputs)

        self.steps[name] = step
        return self.calling(take)


def _tagged(items: Iterable[Any], outputs: Mapping[type, str]) -> Iterator[Any]:
    return (beam.pvalue.TaggedOutput(outputs[type(item)], item) for item in items)
