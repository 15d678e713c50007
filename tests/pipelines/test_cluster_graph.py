import threading
from types import SimpleNamespace

import apache_beam as beam

from wattprint.models import load_model, save_model
from wattprint.pipelines import Kafka, StreamOptions
from wattprint.pipelines.live import cluster, flink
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
    assert "CheckPackage" in check.unique_name
    assert len(dealer.outputs) == 1
    assert ["_BufferFn" in step.unique_name for step in consumers(dealer)] == [True]


def test_each_new_cause_of_a_restart_is_noted(disaggregator, tmp_path, monkeypatch):
    python = "java.lang.RuntimeException: Traceback\n  File x\nOSError: disk full\n\tat a.B(B.java)"
    traces, stop, notes = [None, python, python, "a.LostException: gone"], threading.Event(), []

    def answer(url):
        if url.endswith("overview"):
            return {"jobs": [{"name": "j", "state": "RESTARTING", "jid": "1"}]}
        trace = traces.pop(0)
        if not traces:
            stop.set()
        return {"exceptionHistory": {"entries": [{"stacktrace": trace}] if trace else []}}

    monkeypatch.setattr(flink, "_call", answer)
    monkeypatch.setattr(flink, "cancel", lambda *_: None)
    monkeypatch.setattr(cluster, "submit", lambda *_: SimpleNamespace(state="RUNNING"))
    job = plan(Kafka("127.0.0.1:9"), [disaggregator], str(tmp_path), StreamOptions())
    flags = ["--runner=PortableRunner", "--job_name=j", "--flink_master=127.0.0.1:9"]
    cluster.run_on_cluster(job, flags, stop, notes.append)
    causes = [text.partition("which failed: ")[2] for text in notes[1:]]
    assert causes == ["OSError: disk full", "LostException: gone"]
