"""Pushing alerts, to receivers on loopback."""

import base64
import email.policy
import json
import logging
import socketserver
import time

import apache_beam as beam
import pytest
from typer.testing import CliRunner

from deploy.services import free_ports
from testkit.results import read
from tests.brokers import IDLE, send, wait_for
from tests.live.receiver import Receiver
from wattprint.cli.app import app
from wattprint.io.notify import courier, receivers
from wattprint.io.notify.outbox import Outbox
from wattprint.pipelines import StreamOptions, stream
from wattprint.pipelines.live import cluster
from wattprint.schemas.alerts import Alert, Evidence
from wattprint.schemas.site import Ratings, Site

SECRET = "s3cr3t"


@pytest.fixture
def receiver(monkeypatch):
    monkeypatch.setattr(receivers, "TIMEOUT_S", 0.5)
    for name in ("_LOOK_S", "_FIRST_RETRY_S", "_LONGEST_RETRY_S"):
        monkeypatch.setattr(courier, name, 0.02)
    with Receiver() as running:
        yield running


def alert(meter="bike", age_s=0, lasted_s=300):
    time_ns = int(time.time() - age_s) * 10**9
    found = "fast_charge", "warning", 900, 700, "Too fast.", "W", time_ns - lasted_s * 10**9
    return Alert(meter, time_ns, *found, True, Evidence(0, 60, []))


def pushing(out, *urls):
    return courier.pushing(str(out), receivers.open_receivers(urls))


def test_an_alert_is_pushed_once_to_a_receiver_that_refuses_hangs_and_recovers(
    receiver, tmp_path, caplog
):
    caplog.set_level(logging.DEBUG)
    url, raised = f"http://me:{SECRET}%40@{receiver.address}/hook/{SECRET}?a=ü", alert()
    receiver.answer = 503
    with Receiver() as other, pushing(tmp_path, url, f"http://{other.address}"):
        Outbox(str(tmp_path)).post(raised)
        for answer in (302, "hang", 200):
            asked = receiver.asked
            wait_for(lambda: receiver.asked > asked + 1)  # noqa: B023
            receiver.answer = answer
        assert len(other.taken) == 1
    with pushing(tmp_path, url):
        Outbox(str(tmp_path)).post(raised)

    ((path, headers, _),) = receiver.taken
    assert path == f"/hook/{SECRET}?a=%C3%BC"
    assert base64.b64decode(headers["Authorization"].split()[1]) == f"me:{SECRET}@".encode()
    assert (receiver.bodies[0]["meter"], receiver.bodies[0]["observed"]) == ("bike", 900)
    for text in ("status 503", "status 302", "did not answer", "works again"):
        assert text in caplog.text
    assert SECRET not in caplog.text
    assert not [p for p in tmp_path.rglob("*.*") if SECRET in p.name + p.read_text()]


@pytest.mark.usefixtures("receiver")
def test_an_alert_waits_across_runs_for_a_receiver_that_is_down(tmp_path, caplog):
    (port,) = free_ports(1)
    with pushing(tmp_path, url := f"http://127.0.0.1:{port}"):
        Outbox(str(tmp_path)).post(alert())
    assert "Connection refused" in caplog.text
    assert "alerts still wait" in caplog.text
    with Receiver(port) as later, pushing(tmp_path, url):
        pass
    assert len(later.taken) == 1


def test_history_wakes_nobody_but_an_outage_hides_nothing(receiver, tmp_path, monkeypatch):
    outbox, url, now = Outbox(str(tmp_path)), f"http://{receiver.address}", time.time()
    with pushing(tmp_path, url):
        for age_h in (0.2, 2, 12, 9000):
            outbox.post(alert(f"first run, {age_h} h", age_h * 3600))
    monkeypatch.setattr(time, "time", lambda: now + 20 * 3600)
    with pushing(tmp_path, url):
        for age_h in (2, 12):
            outbox.post(alert(f"next day, {age_h} h", age_h * 3600))
    assert [body["meter"] for body in receiver.bodies] == ["first run, 0.2 h", "next day, 2 h"]


def test_an_alert_that_a_late_reading_moves_is_no_news(receiver, tmp_path):
    for age_s in (700, 640, 0):
        Outbox(str(tmp_path)).post(alert(age_s=age_s))
    with pushing(tmp_path, f"http://{receiver.address}"):
        pass
    assert len(receiver.taken) == 2


def test_ntfy_gets_a_title_and_the_message(receiver, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    receiver.answer = 500
    Outbox(str(tmp_path)).post(alert("flat\r\n4"))
    with pushing(tmp_path, f"ntfy://{receiver.address}/{SECRET}?mode=private"):
        wait_for(lambda: receiver.asked)
        receiver.answer = 200
    (body,) = receiver.bodies
    assert (body["topic"], body["title"]) == (SECRET, "WARNING flat  4: Charging too fast")
    assert body["message"].startswith("Too fast.")
    assert SECRET not in caplog.text


def test_an_e_mail_goes_out_with_a_meters_name_as_mere_text(tmp_path):
    class Smtp(socketserver.StreamRequestHandler):
        def handle(self):
            self.wfile.write(b"220 ready\r\n")
            for line in self.rfile:
                if line.upper().startswith(b"DATA"):
                    self.wfile.write(b"354 go on\r\n")
                    mails.append(b"".join(iter(self.rfile.readline, b".\r\n")))
                self.wfile.write(b"250 ok\r\n")

    mails = []
    Outbox(str(tmp_path)).post(alert("a\r\nBcc: x@example.org"))
    with socketserver.TCPServer(("127.0.0.1", 0), Smtp) as server:
        address = "{}:{}".format(*server.server_address)
        with pushing(tmp_path, f"mailto://{address}?from=w@example.org&to=me@example.org"):
            server.handle_request()
    mail = email.message_from_bytes(*mails, policy=email.policy.default)
    assert (mail["To"], mail["Bcc"]) == ("me@example.org", None)
    assert mail["Subject"].endswith("Bcc: x@example.org: Charging too fast")


def test_the_command_sends_a_test_and_names_no_secret(receiver):
    def run(*words, **settings):
        return CliRunner().invoke(app, ["notify", *words], catch_exceptions=False, **settings)

    url = f"http://{receiver.address}/{SECRET}"
    assert run(env={"WATTPRINT_NOTIFY": f"{url} json://{receiver.address}"}).exit_code == 0
    assert receiver.bodies[0]["hazard"] == "test"
    assert "This is a test" in receiver.bodies[1]["message"]
    receiver.answer = 404
    for word, cause in [
        (url, "status 404"),
        (SECRET, "is not a URL"),
        (f"nope://{SECRET}", "not a URL that Apprise knows"),
        (f"http://127.0.0.1:{SECRET}", "no valid host and port"),
    ]:
        result = run(word)
        assert (result.exit_code, SECRET in result.output) == (1, False)
        assert cause in result.output


def test_a_stream_from_kafka_pushes_what_is_new_once(kafka, receiver, tmp_path):
    now, site = int(time.time()), Site(Ratings(max_charge_w=700))
    for meter, end in (b"today", now), (b"last week", now - 7 * 86_400):
        run = {"version": 1, "time": list(range(end - 600, end, 60)), "battery": [900] * 10}
        send(kafka, [(meter, json.dumps(run).encode(), None)])
    for _ in range(2):
        stream(kafka, [], tmp_path, IDLE, site=site, notify=f"http://{receiver.address}")
        (tmp_path / "_stream/power.state").unlink()  # As after a crash before the first roll.
    assert set(read(tmp_path, "alerts")["meter"].to_pylist()) == {"today", "last week"}
    assert [body["meter"] for body in receiver.bodies] == ["today"]


def test_a_clusters_graph_holds_no_url(kafka, receiver, disaggregator, tmp_path, monkeypatch):
    def submit(job, flags, stop, note):
        cluster.build(
            job, pipeline := beam.Pipeline("FnApiRunner", argv=[]), {job.topics["power"]: ""}
        )
        seen.extend([pipeline.to_runner_api().SerializeToString(), repr([job, flags]).encode()])
        job.announce(alert())

    seen, url = [], f"http://{receiver.address}/{SECRET}"
    monkeypatch.setitem(stream.__globals__, "run_on_cluster", submit)
    options, flags = StreamOptions(until_idle_s=0), ["--runner=FlinkRunner"]
    stream(kafka, disaggregator, tmp_path, options, flags, notify=[url])
    assert b"PostAlerts" in seen[0]
    assert not [part for part in seen if SECRET.encode() in part]
    assert len(receiver.taken) == 1
