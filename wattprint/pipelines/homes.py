"""Fitting a model to each home of a fleet, as a Beam job."""

from collections.abc import Callable, Mapping, Sequence

import apache_beam as beam

from wattprint.evaluation.home import FittedHome, HomeTask
from wattprint.io.storage import STORAGE
from wattprint.runners.bounded import BoundedRunner, Tasks
from wattprint.runners.options import RunnerChoice
from wattprint.runners.shuffle import Workload
from wattprint.runners.workers import Workers

_FITTING = Workload("Fitting each home", 200 << 10)


def fit_homes(
    tasks: Sequence[HomeTask],
    folder: str,
    beam_args: Sequence[str],
    progress: Callable[[str, int, int], None],
) -> list[FittedHome]:
    """Run the tasks on the runner that ``beam_args`` chooses, and return their results by meter.

    ``folder`` is for the files that pass between a cluster's workers. It is removed afterwards.
    """
    choice = RunnerChoice(beam_args)
    try:
        with Workers(choice.processes, __name__) as workers:
            runner = BoundedRunner(choice, workers, folder, STORAGE, progress)
            homes = runner.run(_graph, {"homes": Tasks(tasks, _FITTING)})
    finally:
        STORAGE.delete(folder)
    return sorted(homes, key=lambda home: home.meter)


def _graph(inputs: Mapping[str, beam.PCollection]) -> list[beam.PCollection]:
    return [inputs["homes"] | beam.Map(HomeTask.run)]
