"""Running a graph over one batch of tasks, on Beam's runner in this process.

Building a pipeline takes Beam longer than running a small one. So each process builds a step's
once, and the tasks and records pass by way of this module.
"""

import gc
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.runners.worker import statesampler

Graph = Callable[[beam.PCollection], beam.PCollection]
"""From tasks to small records of what was done."""


@dataclass
class _Step:
    pipeline: Any
    options: PipelineOptions
    tasks: list[Any] = field(default_factory=list)
    records: list[Any] = field(default_factory=list)


_STEPS: dict[str, _Step] = {}
"""Beam pickles each function, so they find their step by its name."""


# A bundle ends by waiting for Beam's sampler thread, whose sleeps grow to 200 ms. That is a tenth
# of a batch, and no option sets it.
statesampler.StateSampler.__init__.__defaults__ = (10,)


def run_batch(name: str, graph: Graph, flags: list[str], tasks: list[Any]) -> list[Any]:
    """The records. ``name`` stands for one graph, which gets one batch at a time."""
    if name not in _STEPS:
        # Checking types slows the set-up, and the graphs are fixed.
        options = PipelineOptions([*flags, "--direct_num_workers=1", "--no_pipeline_type_check"])
        pipeline = beam.Pipeline(FnApiRunner(), options)
        graph(pipeline | beam.Impulse() | beam.FlatMap(_tasks, name)) | beam.Map(_keep, name)
        _STEPS[name] = _Step(embedded(pipeline), options)
    else:
        # A run leaves its last elements in cycles. Freezing all else keeps their collection quick.
        gc.collect()
    gc.freeze()
    step = _STEPS[name]
    step.tasks, step.records = tasks, []
    FnApiRunner().run_via_runner_api(step.pipeline, step.options)
    return step.records


def forget(name: str) -> None:
    _STEPS.pop(name, None)
    gc.unfreeze()


def embedded(pipeline: beam.Pipeline) -> Any:
    """The pipeline in the form that ``run_via_runner_api`` takes, any number of times."""
    environment = beam.transforms.environments.EmbeddedPythonEnvironment.default()
    return pipeline.to_runner_api(default_environment=environment)


def _tasks(impulse: bytes, name: str) -> list[Any]:
    return _STEPS[name].tasks


def _keep(record: Any, name: str) -> None:
    _STEPS[name].records.append(record)
