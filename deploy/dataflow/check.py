"""Builds the stream's graph as Dataflow would get it, offline. It needs the gcp extra."""

import tempfile

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.dataflow.dataflow_runner import DataflowRunner

from wattprint.data import Home
from wattprint.data.simulator import Use
from wattprint.evaluation import fit_disaggregator
from wattprint.models import Bats, HarmonicIdentifier
from wattprint.pipelines import Kafka, StreamOptions
from wattprint.pipelines.live import cluster
from wattprint.pipelines.stream import plan
from wattprint.schemas.site import Site
from wattprint.signal.events import find_events

IMAGE = "wattprint-worker"


def main() -> None:
    home = Home()
    uses = [Use(name, 3 * k + 1, 3 * k + 2.5) for k, name in enumerate(["kettle", "fridge"] * 4)]
    events = find_events(home.waveform(uses, 25))
    models = [
        fit_disaggregator(Bats(n_atoms=2, rest_atoms=2), [home.power(1)]),
        HarmonicIdentifier().fit(events.signatures, events.watts > 1000),
    ]
    flags = ["--streaming", "--dry_run=true", "--no_auth", "--sdk_location=container"]
    options = PipelineOptions([*flags, f"--sdk_container_image={IMAGE}"])
    runner, pipeline = DataflowRunner(), beam.Pipeline("FnApiRunner", options)
    with tempfile.TemporaryDirectory() as out:
        job = plan(Kafka("kafka:9092"), {m.kind: m for m in models}, out, StreamOptions(), Site())
        cluster.build(job, pipeline, dict.fromkeys(job.topics.values(), ""))
    try:
        runner.run_pipeline(pipeline, options)
    except ValueError as error:
        # It is given no project, so it stops once the graph is made, before it calls anything.
        if "project" not in str(error):
            raise
    graph = runner.proto_pipeline
    (environment,) = graph.components.environments.values()
    assert IMAGE.encode() in environment.payload
    assert {name.split(":")[3] for name in graph.requirements} >= {"stateful", "splittable_dofn"}
    print(f"Dataflow's graph has {len(graph.components.transforms)} transforms.")


if __name__ == "__main__":
    main()
