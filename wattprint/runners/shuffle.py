"""Grouping by key, with the runner's own shuffle or, on this machine, through files.

Beam's in-process runner would hold all of a shuffle in memory. So locally each shuffle cuts the
graph: one *stage* ends by spilling its pairs to files, and the next starts by reading them.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import apache_beam as beam

from wattprint.runners.in_process import InProcessRunner
from wattprint.runners.spill import Shard, Spill, SpillWriter

Graph = Callable[[Mapping[str, beam.PCollection]], list[beam.PCollection]]
"""Builds a bounded job from named collections of tasks, and returns small records of its work."""


class Workload(NamedTuple):
    """What a local run shows and assumes of a stage."""

    title: str
    """The words on the progress bar."""
    bytes_per_s: int
    """About how much of its input a core gets through. This only sizes the batches."""


@beam.ptransform_fn
def Shuffle(pairs: beam.PCollection, workload: Workload) -> beam.PCollection:
    """Group a bounded collection of (text, value) pairs into (text, values).

    Locally the groups come in order of their keys. ``workload`` describes the steps that follow.
    """
    if isinstance(runner := pairs.pipeline.runner, StagedRunner):
        return runner.cut([pairs], workload)
    windowed = pairs | beam.WindowInto(beam.window.GlobalWindows())
    return windowed | beam.Map(_same).with_output_types(tuple[str, Any]) | beam.GroupByKey()


def _same(pair: Any) -> Any:
    return pair


class _SpillFn(beam.DoFn):
    def __init__(self, writer: SpillWriter) -> None:
        self.writer = writer

    def process(self, pair: Any) -> list[Spill]:
        return self.writer.add(*pair)

    def finish_bundle(self) -> Iterator[Any]:
        return map(beam.window.GlobalWindows.windowed_value, self.writer.flush())


class StagedRunner(InProcessRunner):
    """Runs a bounded graph one stage, and one batch of that stage's tasks, at a time.

    Args:
        graph: The graph. Its inputs are the first stages, and each shuffle adds another.
        inputs: The workload of each of its inputs, by name.
        flags: Beam's options.
        folder: A local folder for the spills.
    """

    def __init__(
        self, graph: Graph, inputs: Mapping[str, Workload], flags: Sequence[str], folder: str
    ) -> None:
        super().__init__(flags)
        self.folder = folder
        self.stages: list[tuple[beam.PCollection, Workload]] = []
        self._tasks: Iterable[Any] = ()
        self._records: list[Any] = []
        for records in graph({name: self._add_stage(load) for name, load in inputs.items()}):
            records | self.calling(self._keep)

    def cut(self, inputs: Sequence[beam.PCollection], workload: Workload) -> beam.PCollection:
        """End the stages of some collections of pairs, and return their groups as a new one."""
        stage = len(self.stages)
        for number, pairs in enumerate(inputs):
            spill = beam.ParDo(_SpillFn(SpillWriter(stage, self.folder)))
            pairs | f"Spill {stage}.{number}" >> spill | self.calling(self._keep)
        return self._add_stage(workload)

    def run_batch(self, stage: int, tasks: list[Any]) -> list[Any]:
        """Run a stage over some of its tasks or shards, and return its records and spills."""
        self._tasks, self._records = tasks, []
        self.run_from(self.stages[stage][0])
        return self._records

    def _add_stage(self, workload: Workload) -> beam.PCollection:
        self.stages.append((source := self.source(f"Stage {len(self.stages)}"), workload))
        return source | self.calling(self._elements)

    def _elements(self, impulse: bytes) -> Iterator[Any]:
        for task in self._tasks:
            yield from task.read() if isinstance(task, Shard) else [task]

    def _keep(self, record: Any) -> None:
        self._records.append(record)
