"""A stream from a real Mosquitto."""

import json
import logging
import subprocess
import time

import numpy as np
import pytest
from typer.testing import CliRunner

from deploy.services import free_ports
from testkit import mqtt_recovery
from testkit.mosquitto import Client
from testkit.results import read
from tests.brokers import IDLE, START, running, wait_for
from tests.live.receiver import Receiver
from wattprint.cli.app import app
from wattprint.io.readings import ReadingStore
from wattprint.pipelines import Mqtt, Reading, StreamOptions, stream
from wattprint.schemas import WattprintError
from wattprint.schemas.frames import encode_frame
from wattprint.schemas.site import Ratings, Site

SECRET = "s3cr3t/#@"


def run_of(first_s, count, **channels):
    times = list(range(first_s, first_s + 60 * count, 60))
    return json.dumps({"time": times} | {name: [w] * count for name, w in channels.items()})


def stored(out, meter):
    """The (seconds, watts) of all of a meter's readings."""
    store = ReadingStore(str(out))
    blocks = [block for day in store.days() for block in store.read(meter, day)]
    return sorted(pair for b in blocks for pair in zip(b.time_ns / 1e9, b.mains, strict=True))


def test_kills_and_a_broker_restart_lose_and_double_nothing(mosquitto, folders, tmp_path):
    _, alerts, _ = mqtt_recovery.survive_kills(tmp_path, folders["power"], kills=2)
    assert set(alerts.values()) == {1}


def test_only_a_message_with_a_time_is_taken_from_the_past(mosquitto, disaggregator, tmp_path):
    mqtt, started_s = Mqtt(mosquitto.address), time.time()
    with Client(mosquitto) as meter:
        meter.send("wattprint/power/a%2Fb", "1", retain=True)
        with running(mqtt, disaggregator, tmp_path) as seen:
            bad = ["unavailable", '{"mains": ', '{"watts": 5}', "[" * 100_000, " " * 600_000]
            meter.send("wattprint/power/a%2Fb", "2", *bad, '{"mains": 3}', retain=True)
            wait_for(lambda: (seen[-1].messages, seen[-1].rejects) == (2, 5))
        meter.send("wattprint/power/a%2Fb", "4", run_of(START, 1, mains=5))
    stream(mqtt, disaggregator, tmp_path, IDLE)
    (first, *live) = stored(tmp_path, "a/b")
    assert (first, [watts for _, watts in live]) == ((START, 5), [2, 3])
    assert started_s < live[0][0] < live[1][0] < time.time()
    rejects = read(tmp_path, "rejects").to_pylist()
    assert {row["source"] for row in rejects} == {"wattprint/power/a%2Fb"}
    assert (rejects[0]["input"], len(rejects)) == ("unavailable", 5)


def test_home_assistant_is_told_of_a_hazard_and_again_after_a_broker_restart(
    mosquitto, disaggregator, tmp_path
):
    now, state = int(time.time()) // 60 * 60, "wattprint/state/flat %2B4"
    site, options = Site(Ratings(max_charge_w=700)), StreamOptions(roll_s=1)
    with Receiver() as phone, Client(mosquitto, "#") as client:
        settings = {"site": site, "options": options, "notify": f"http://{phone.address}"}
        with running(Mqtt(mosquitto.address), disaggregator, tmp_path, **settings) as seen:
            client.send("wattprint/power/old", run_of(START, 20, battery=900))
            client.send("wattprint/power/flat %2B4", run_of(now - 9000, 100, mains=300, battery=0))
            client.send("wattprint/power/flat %2B4", run_of(now - 3000, 7, mains=1200, battery=800))
            wait_for(lambda: phone.taken and client.last.get(f"{state}/hazard") == "ON")
            wait_for(lambda: float(client.last[f"{state}/other/energy"]) > 0)
            mosquitto.stop()
            mosquitto.start()
            with Client(mosquitto, "#") as later:
                wait_for(lambda: later.last.get(f"{state}/watched") == "ON")
                assert (
                    later.last["wattprint/status"] == later.last[f"{state}/available"] == "online"
                )
                assert json.loads(later.last[f"{state}/hazard_details"])["hazard"] == "fast_charge"
                wait_for(lambda: seen[-1].connected)
                later.send(
                    "wattprint/power/flat %2B4", run_of(now - 2580, 70, mains=300, battery=0)
                )
                wait_for(lambda: later.last[f"{state}/hazard"] == "OFF")
    with Client(mosquitto, "#") as afterwards:
        wait_for(lambda: afterwards.last.keys() >= later.last.keys() - transient(later))
    last = afterwards.last
    assert last["wattprint/status"] == "offline"
    assert "ON" not in client.texts("wattprint/state/old/hazard")
    assert [body["meter"] for body in phone.bodies] == ["flat +4"]
    assert phone.bodies == [json.loads(text) for text in client.texts("wattprint/alerts/flat %2B4")]

    configs = [json.loads(text) for topic, text in last.items() if topic.endswith("/config")]
    assert len({config["unique_id"] for config in configs}) == len(configs)
    assert all(config["state_topic"] in last for config in configs)
    names = {config["name"] for config in configs if config["device"]["name"].endswith("+4")}
    assert {"Fridge power", "Fridge on", "Fridge energy", "Battery energy out", "Hazard"} < names
    assert float(last[f"{state}/other/power"]) > 0


def test_a_mapped_charger_without_limits_is_noted(mosquitto, disaggregator, tmp_path):
    tables = (f"[[plug]]\ntopic = '{name}'\nmeter = '{name}'\n" for name in ("bike", "scooter"))
    (path := tmp_path / "map.toml").write_text("".join(tables))
    notes, site = [], Site(meters={"bike": Ratings(max_charge_w=700), "Scooter": Ratings(500)})
    settings = {"on_note": notes.append, "site": site, "mapping": path}
    stream(Mqtt(mosquitto.address), disaggregator, tmp_path, IDLE, **settings)
    (note,) = (text for text in notes if "not watched" in text)
    assert '[meters."scooter"]' in note


def transient(client):
    return {t for t in client.last if t.startswith(("wattprint/power", "wattprint/estimates"))}


def test_waveforms_and_a_decoding_function(mosquitto, folders, home, tmp_path):
    def decode(key, value):
        return Reading(key.decode(), START if value[0] else None, value[1])

    waveform = home.waveform(home.busy_spell(8), 8)
    frames = [encode_frame(waveform.take(k, k + 6400)) for k in range(0, len(waveform), 6400)]
    mqtt = Mqtt(mosquitto.address, "home/nilm", discovery_prefix="")
    with Client(mosquitto, "#") as client:
        with running(mqtt, folders.values(), tmp_path, mapping=decode) as seen:
            client.send("home/nilm/waveforms/w", *frames)
            client.send("home/nilm/power/m", b"\1\7", b"\0\10", b"\1")
            wait_for(lambda: (seen[-1].messages, seen[-1].rejects) == (10, 1))
        stream(mqtt, folders.values(), tmp_path, IDLE)
        events = read(tmp_path, "events")
        wait_for(lambda: len(client.texts("home/nilm/events/w")) >= len(events) > 0)
    assert np.array(stored(tmp_path, "m"))[:, 1].tolist() == [7, 8]
    assert not [topic for topic in client.last if not topic.startswith("home/nilm/")]


def test_tls_with_a_password_and_a_clients_certificate(
    start_mosquitto, disaggregator, tmp_path, monkeypatch, caplog
):
    caplog.set_level(logging.DEBUG)
    key, certificate, passwords = (tmp_path / name for name in ("key", "crt", "passwords"))
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = "-addext", "subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), *names, "-keyout", key, "-out", certificate], check=True)
    subprocess.run(["mosquitto_passwd", "-c", "-b", passwords, "me", SECRET], check=True)
    broker = start_mosquitto(
        f"cafile {certificate}\ncertfile {certificate}\nkeyfile {key}\nrequire_certificate true",
        f"password_file {passwords}",
    )
    config = tmp_path / "mqtt.toml"
    trusting = f"username = 'me'\npassword = 'wrong'\nssl_cafile = '{certificate}'\n"
    complete = f"{trusting}ssl_certfile = '{certificate}'\nssl_keyfile = '{key}'"
    for address, text, cause in [
        (broker.address, "", "whether it needs TLS"),
        (f"mqtts://{broker.address}", "", "certificate verify failed"),
        (f"localhost:{broker.port}", complete, "Hostname mismatch"),
        (broker.address, trusting, "certificate"),
        (broker.address, complete, "check the user name and password"),
    ]:
        config.write_text(text)
        with pytest.raises(WattprintError, match=f"MQTT at .*{cause}"):
            stream(Mqtt(address, config_file=str(config)), disaggregator, tmp_path / "out")
    monkeypatch.setenv("WATTPRINT_MQTT_PASSWORD", SECRET)
    mqtt = Mqtt(broker.address, config_file=str(config))
    assert stream(mqtt, disaggregator, tmp_path / "out", IDLE).connected
    written = b"".join(path.read_bytes() for path in tmp_path.glob("out/**/*.*"))
    assert SECRET not in caplog.text + repr([mqtt, mqtt.login()]) + written.decode("latin-1")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "give either --mqtt or"),
        ("--mqtt 127.0.0.1:{port} --brokers 127.0.0.1:{port}", "give either --mqtt or"),
        (
            "--mqtt mqtt://me:s3cr3t@127.0.0.1:{port}",
            "MQTT at 127.0.0.1:{port}: Connection refused",
        ),
        ("--mqtt mqtt://me:s3cr3t/1@127.0.0.1:{port}", "--mqtt must be HOST"),
        ("--mqtt ws://127.0.0.1:{port}", "--mqtt must be HOST"),
        ("--mqtt 127.0.0.1:{port} --topic-prefix a/#", "--topic-prefix may hold only"),
        ("--mqtt 127.0.0.1:{port} --runner FlinkRunner", "a cluster needs Kafka"),
        ("--mqtt 127.0.0.1:{port} --mapping map.toml", "mains needs a topic or a preset"),
        ("--mqtt 127.0.0.1:{port} ntfys://s3cr3t", "ntfys://... is an option of neither"),
    ],
)
def test_mistakes_are_one_plain_line(words, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    (tmp_path / "map.toml").write_text("[mains]\nfield = 'w'")
    (port,) = free_ports(1)
    result = CliRunner().invoke(app, ["stream", "--out=out", *words.format(port=port).split()])
    assert (result.exit_code, "s3cr3t" in result.output) == (1, False)
    assert message.format(port=port) in result.stderr
