"""The presets, on messages in the forms that their makers document."""

import json
import threading
import time

import pytest

from wattprint.io.mapping import load_mapping
from wattprint.io.mapping.file import presets
from wattprint.io.mqtt.inbox import Inbox
from wattprint.io.mqtt.source import MqttSource

TS = 1_730_000_000.25


class Devices:
    """Gives each message to the connections that subscribe to it, as a broker would."""

    def __init__(self, folder, text):
        (folder / "map.toml").write_text(text)
        self.inbox = Inbox(folder / "inbox", threading.Event())
        self.source = MqttSource({"power": self.inbox}, "power", load_mapping(folder / "map.toml"))

    def send(self, *messages):
        for topic, body in messages:
            for is_timed in (True, False):
                self.source.receive(is_timed, topic, json.dumps(body).encode())
        batch = self.inbox.read("power")
        self.reasons = [reject.reason for reject in batch.lost]
        bodies = [json.loads(message.value) for message in batch.messages]
        self.times = [body.pop("time") for body in bodies if body.pop("version")]
        return [(m.key.decode(), body) for m, body in zip(batch.messages, bodies, strict=True)]


def shelly(component, ts=TS, **status):
    params = {"ts": ts, component: {"id": 0} | status}
    return "d/events/rpc", {"src": "d", "method": "NotifyStatus", "params": params}


TELEGRAM = {"electricity_currently_delivered": "0.400", "electricity_currently_returned": "0.100"}
SAMPLES = {
    "shelly-3em": [shelly("em:0", a_act_power=100, total_act_power=300)],
    "shelly-em": [shelly("em1:1", act_power=7), shelly("em1:0", act_power=300)],
    "shelly-pm": [shelly("pm1:0", apower=300)],
    "shelly-switch": [shelly("mqtt", 1.61, connected=True), shelly("switch:0", apower=300)],
    "shelly-gen1-3em": [(f"shellies/d/emeter/{k}/power", w) for k, w in enumerate([90, -40, 250])],
    "shelly-gen1-em": [("shellies/d/emeter/0/power", 300)],
    "shelly-gen1-switch": [("shellies/d/relay/0/power", 300)],
    "tasmota": [
        ("tele/d/SENSOR", {"Time": "2018-01-17T18:59:50", "ENERGY": {"Power": [100, 200]}})
    ],
    "dsmr": [("d/json", {"timestamp": "2024-10-27T03:33:20.250Z"} | TELEGRAM)],
    "dsmr-split": [(f"d/reading/{name}", float(kw)) for name, kw in TELEGRAM.items()],
    "esphome": [("d/sensor/power/state", 300.0)],
}


@pytest.mark.parametrize("preset", presets())
def test_each_preset_reads_its_devices_messages(preset, tmp_path):
    devices = Devices(tmp_path, f"[mains]\npreset = '{preset}'\ndevice = 'd'")
    assert devices.send(*SAMPLES[preset]) == [("home", {"mains": pytest.approx(300)})]
    assert not devices.reasons
    expected = TS if "time" in presets()[preset] else time.time()
    assert devices.times == [pytest.approx(expected, abs=5 * (expected != TS))]


def test_a_plug_that_reports_only_changes_keeps_its_power_until_messages_are_missed(tmp_path):
    devices = Devices(tmp_path, "[plug]\npreset = 'shelly-switch'\ndevice = 'd'")
    energy = shelly("switch:0", TS + 60, aenergy={"total": 5})
    assert devices.send(shelly("switch:0", apower=250), energy) == [("d", {"battery": 250})] * 2
    assert devices.times == [TS, TS + 60]
    devices.source.forget(is_timed=True)
    assert not devices.send(energy)


def test_solar_plugs_and_the_meter_in_the_topic(tmp_path):
    text = "[solar]\ntopic = 'pv'\ninvert = true\n[[plug]]\ntopic = 'p'\nappliance = 'fridge'\n"
    devices = Devices(tmp_path, f"{text}[[plug]]\ntopic = 'bikes/{{meter}}/w'")
    assert devices.send(("pv", -900), ("p", 80), ("bikes/red/w", 250), ("bikes/red/v", 230)) == [
        ("home", {"solar": 900}),
        ("home", {"appliances": {"fridge": 80}}),
        ("red", {"battery": 250}),
    ]


def test_a_sum_stops_when_one_of_its_parts_does(tmp_path, monkeypatch, caplog):
    devices, now_s = Devices(tmp_path, "[mains]\ntopic = ['a', 'b', 'c']"), time.time()
    assert not devices.send(("a", 1), ("b", 2))
    devices.source._notes_due_s = [0]
    devices.source.note_silence()
    assert "no reading has come from c;" in caplog.text
    assert devices.send(("c", 0)) == [("home", {"mains": 3})]
    monkeypatch.setattr(time, "time", lambda: now_s + 3600)
    assert not devices.send(("a", 5))
    assert devices.reasons == ["b, which is part of mains, has stopped coming"]
    assert devices.send(("b", 2)) == [("home", {"mains": 7})]
