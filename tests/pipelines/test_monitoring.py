"""What an operator sees of a local stream on topics of their own."""

import socket

import psutil
import pytest
from typer.testing import CliRunner

from deploy import services
from testkit.recovery import sent_ids
from testkit.topics import scrape
from tests.brokers import intervals, minutes, running, send, wait_for
from wattprint.cli.app import app
from wattprint.pipelines import Kafka, StreamOptions, stream
from wattprint.schemas import WattprintError


def group_offsets(kafka, group):
    with kafka.admin() as brokers:
        return sum(place.offset for place in brokers.list_group_offsets(group)[group].values())


def test_prometheus_and_lag_monitors_see_a_running_stream(kafka, folders, tmp_path, monkeypatch):
    monkeypatch.setattr("wattprint.io.kafka.group._COMMIT_S", 0.2)
    (port,) = services.free_ports(1)
    with running(kafka, folders["power"], tmp_path, options=StreamOptions(metrics_port=port)):
        send(kafka, [*minutes(range(100)), (b"m", b"bad", None)])
        wait_for(lambda: scrape(port)["wattprint_estimates_total"])
        wait_for(lambda: scrape(port)["wattprint_messages_total"] == 101)
        wait_for(lambda: group_offsets(kafka, f"{kafka.topic_prefix}.stream") == 101)
        found = scrape(port)
        listening = [c.laddr for c in psutil.Process().net_connections() if c.status == "LISTEN"]
    names = "rejects_total", "meters", "connected", "lag_messages"
    assert [found[f"wattprint_{name}"] for name in names] == [1, 1, 1, 0]
    assert [address.ip for address in listening if address.port == port] == ["127.0.0.1"]


def test_a_port_in_use_is_named(kafka, folders, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        options = StreamOptions(0, metrics_port=taken.getsockname()[1])
        with pytest.raises(WattprintError, match="--metrics-port: cannot listen"):
            stream(kafka, folders["power"], tmp_path, options)


def test_topics_and_the_group_can_have_any_names(kafka, folders, tmp_path, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("signal.alarm", lambda *_: None)
    name = kafka.topic_prefix
    theirs = Kafka(kafka.brokers, name, topics={"power": f"{name}-in", "estimates": f"{name}-out"})
    send(theirs, minutes(range(50)))
    words = ["stream", f"--brokers={kafka.brokers}", f"--topic-prefix={name}", "--until-idle=0"]
    words += [f"--topic=Power={name}-in", f"--topic=estimates={name}-out", f"--out={tmp_path}"]
    words += [f"--consumer-group={name}-group", f"--model={folders['power']}"]
    assert CliRunner().invoke(app, words, catch_exceptions=False).exit_code == 0
    assert intervals(tmp_path) == len(set(sent_ids(theirs, "estimates"))) == 50
    assert group_offsets(kafka, f"{name}-group") == 50
