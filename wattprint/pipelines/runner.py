"""Running a graph over a list of tasks, here or on a cluster.

A cluster gets one pipeline with all tasks. Locally, the tasks are run in batches, each as a
pipeline of its own on Beam's in-process runner, in a process for each core. Beam's own local modes
would download Prism, or open unauthenticated ports on every interface, and they deal out tasks
once, whatever their size.
"""

import contextlib
import logging
import re
import tempfile
import uuid
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, Protocol

import apache_beam as beam
import grpc  # type: ignore[import-untyped]
import loky
from apache_beam.io.filesystems import FileSystems
from apache_beam.options import pipeline_options
from apache_beam.options.pipeline_options import DirectOptions, PipelineOptions, StandardOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from kafka.errors import KafkaError

from wattprint.pipelines.batches import Graph, forget, run_batch
from wattprint.pipelines.package import CheckPackage, write_wheel
from wattprint.pipelines.workers import Workers
from wattprint.schemas import WattprintError
from wattprint.transforms.files import WriteManifest, read_manifests

Progress = Callable[[str, int, int], None]
"""Told a step's name, and how many of how many batches are done."""

_LOCAL = ("direct", "fnapi", "switchingdirect")


class Task(Protocol):
    @property
    def size(self) -> int: ...


class Runner:
    def __init__(self, beam_args: Sequence[str], progress: Progress = lambda *_: None) -> None:
        self.flags, self.progress = list(beam_args), progress
        options = PipelineOptions(self.flags)
        FileSystems.set_options(options)
        name = options.view_as(StandardOptions).runner or "direct"
        direct = options.view_as(DirectOptions)
        self.in_process = name.lower().removesuffix("runner") in _LOCAL
        self.batched = self.in_process and direct.direct_running_mode == "in_memory"
        if not self.in_process:
            try:
                beam.runners.create_runner(name)
            except (ValueError, ImportError) as error:
                raise WattprintError(f"--runner: {error}") from None
        chosen = any(flag.startswith("--direct_num_workers") for flag in self.flags)
        count = (chosen and direct.direct_num_workers) or loky.cpu_count()
        self.workers = Workers(count, preload="wattprint.pipelines.graphs")

    def run(
        self,
        step: str,
        graph: Graph,
        tasks: Sequence[Task],
        batch_sizes: tuple[int, int],
        folder: str,
        record: Any,
    ) -> list[Any]:
        """Run the graph over the tasks, for its records. A cluster's pass through ``folder``.

        ``batch_sizes`` are the least and the most that the tasks' sizes add up to in a batch.
        """
        if not tasks:
            return []
        name = uuid.uuid4().hex
        if not self.batched:
            self.progress(step, 0, 1)
            self._run_whole(graph, tasks, f"{folder}/{name}/manifest")
            self.progress(step, 1, 1)
            return read_manifests(f"{folder}/{name}", record)
        batches = _batches(tasks, batch_sizes, self.workers.count)
        jobs = [partial(_run_batch, name, graph, self.flags, batch) for batch in batches]
        done = iter(range(1, len(jobs) + 1))
        self.progress(step, 0, len(jobs))
        try:
            found = self.workers.run(jobs, lambda: self.progress(step, next(done), len(jobs)))
        finally:
            forget(name)
        return [one for records in found for one in records]

    def _run_whole(self, graph: Graph, tasks: Sequence[Task], manifest: str) -> None:
        def build(pipeline: beam.Pipeline) -> None:
            graph(pipeline | beam.Create(tasks) | CheckPackage()) | WriteManifest(manifest)

        with original_errors():
            if self.in_process:
                build(pipeline := beam.Pipeline(FnApiRunner(), PipelineOptions(self.flags)))
                await_done(pipeline.run())
            else:
                await_done(submit(build, self.flags))


def submit(
    build: Callable[[beam.Pipeline], None], flags: Sequence[str]
) -> beam.runners.runner.PipelineResult:
    """Hand a pipeline to a cluster, with this wattprint for its workers to install."""
    with tempfile.TemporaryDirectory() as folder:
        options = PipelineOptions([*flags, f"--extra_package={write_wheel(folder)}"])
        try:
            build(pipeline := beam.Pipeline(options=options))
            return pipeline.run()
        except grpc.FutureTimeoutError:
            endpoint = options.view_as(pipeline_options.PortableOptions).job_endpoint
            raise WattprintError(f"no job server answers at {endpoint}") from None
        except (ValueError, NotImplementedError, grpc.RpcError) as error:
            raise WattprintError(f"the job was not submitted: {error}") from error


def split_beam_args(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """Beam's options with their values, and the arguments that Beam does not know."""
    parser = pipeline_options._BeamArgumentParser(
        add_help=False, allow_abbrev=False, conflict_handler="resolve", prog="wattprint"
    )
    for options in PipelineOptions.__subclasses__():
        options._add_argparse_args(parser)
    parser.usage = "wattprint COMMAND [OPTIONS] [BEAM OPTIONS]"
    others = parser.parse_known_args(arguments)[1]
    known = list(arguments)
    for other in others:
        known.remove(other)
    return known, others


def _batches(tasks: Sequence[Task], sizes: tuple[int, int], workers: int) -> Iterator[list[Task]]:
    """Large batches first, as each costs a set-up, and small ones last, so all end together."""
    least, most = sizes
    left, held = sum(task.size for task in tasks), 0
    batch: list[Task] = []
    for task in tasks:
        batch.append(task)
        held += task.size
        if held >= min(max(left / (2 * workers - 1), least), most):
            yield batch
            left, held, batch = left - held, 0, []
    if batch:
        yield batch


@contextlib.contextmanager
def original_errors() -> Iterator[None]:
    """Beam logs whatever interrupts a step, Ctrl-C and a full disk too, and raises another error
    in its place. Let those through as they were."""
    logger = logging.getLogger("apache_beam.runners.common")
    was_disabled, logger.disabled = logger.disabled, True
    try:
        yield
    except Exception as error:
        cause = error.__context__
        if isinstance(
            cause, KeyboardInterrupt | SystemExit | OSError | WattprintError | KafkaError
        ):
            raise cause from None
        raise
    finally:
        logger.disabled = was_disabled


def _run_batch(name: str, graph: Graph, flags: list[str], tasks: list[Any]) -> list[Any]:
    with original_errors():
        return run_batch(name, graph, flags, tasks)


def await_done(result: beam.runners.runner.PipelineResult) -> None:
    try:
        result.wait_until_finish()
    except RuntimeError as error:
        raise WattprintError(f"the job failed: {cause_in(str(error))}") from error
    if result.state != beam.runners.PipelineState.DONE:
        raise WattprintError(f"the job ended as {result.state}; see the runner's log")


def cause_in(trace: str) -> str:
    """The line of a runner's stack trace that gives the cause: Python's last, if it has one."""
    causes = re.findall(r"^(?:[\w.]+\.)?(\w*(?:Error|Exception): .*)", trace, re.MULTILINE)
    cause = causes[-1] if causes else trace.strip().partition("\n")[0]
    return cause.removeprefix("WattprintError: ")
