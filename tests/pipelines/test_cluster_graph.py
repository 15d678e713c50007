import apache_beam as beam

from wattprint.models import load_model, save_model
from wattprint.pipelines import Kafka, StreamOptions
from wattprint.pipelines.live import cluster
from wattprint.pipelines.stream import plan


def test_the_reader_feeds_one_collection_so_a_resumed_job_cannot_cross_the_branches(
    folders, tmp_path
):
    models = [load_model(folder) for folder in folders.values()]
    job = plan(Kafka("127.0.0.1:9"), models, str(tmp_path), StreamOptions())
    for model in models:
        save_model(model, job.model(model.kind))
    pipeline = beam.Pipeline("FnApiRunner")
    cluster.build(job, pipeline)
    steps = [
        t for t in pipeline.to_runner_api().components.transforms.values() if not t.subtransforms
    ]

    def consumers(step):
        return [other for other in steps if set(other.inputs.values()) & set(step.outputs.values())]

    (reader,) = (step for step in steps if "_ReadFn" in step.unique_name)
    (check,) = consumers(reader)
    (dealer,) = consumers(check)
    assert len(dealer.outputs) == 1
    assert ["_BufferFn" in step.unique_name for step in consumers(dealer)] == [True]
