import threading
from types import SimpleNamespace

from wattprint.pipelines import Kafka, StreamOptions
from wattprint.pipelines.live import cluster
from wattprint.pipelines.stream import plan
from wattprint.runners import flink
from wattprint.schemas.site import Site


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
    monkeypatch.setattr(Kafka, "ensure_topics", lambda *_: {})
    monkeypatch.setattr(flink, "cancel", lambda *_: None)
    monkeypatch.setattr(cluster, "submit", lambda *_: SimpleNamespace(state="RUNNING"))
    job = plan(
        Kafka("127.0.0.1:9"), {"power": disaggregator}, str(tmp_path), StreamOptions(), Site()
    )
    flags = ["--runner=PortableRunner", "--job_name=j", "--flink_master=127.0.0.1:9"]
    cluster.run_on_cluster(job, flags, stop, notes.append)
    causes = [text.partition("which failed: ")[2] for text in notes[1:]]
    assert causes == ["OSError: disk full", "LostException: gone"]
