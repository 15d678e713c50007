"""A drill in which a stream from MQTT is killed, and must still end with a backfill's results."""

import json
import random
import subprocess
import sys
import time
from collections import Counter

import numpy as np

from testkit.mosquitto import Client, Mosquitto
from testkit.results import assert_same_rows, read
from wattprint.data import Home
from wattprint.pipelines import backfill

MAPPING = """
time = "t.ms"
[mains]
topic = "meter/json"
field = "power.kw"
unit = "kW"
[plug]
topic = "plug/json"
field = "w"
meter = "bike"
"""
STEP_S = 20


def survive_kills(folder, model, kills, seed=0):
    """A home and a charger that is often too fast send all the while. The broker restarts once.

    Returns the number of messages, how often each alert was sent, and the totals' updates.
    """
    rng, out = random.Random(seed), folder / "stream"
    messages = _write_files(folder, hours=4 * (kills + 1))
    backfill(folder / "data", model, folder / "backfill", site=folder / "site.toml")
    shares = np.array_split(np.arange(len(messages)), 2 * kills)
    with (
        Mosquitto(folder / "broker", "persistence true", "max_queued_messages 0") as broker,
        Client(broker, "wattprint/#") as client,
    ):

        def send_share(seconds):
            for k in (share := shares.pop(0)):
                client.send(*messages[k])
                time.sleep(seconds / len(share))

        command = [sys.executable, "-m", "wattprint", "stream", f"--mqtt={broker.address}"]
        command += [f"--out={out}", f"--model={model}", f"--mapping={folder}/meters.toml"]
        command += [f"--site={folder}/site.toml", "--roll=1"]
        for turn in range(kills):
            with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
                try:
                    # Some are killed while they start, and take in what the broker has kept.
                    awaited = b"listening" if turn % 5 == 4 else b"messages/s"
                    assert any(awaited in line for line in process.stderr)
                    if turn == kills // 2:
                        broker.stop()
                        broker.start()
                    send_share(rng.uniform(0, 4))
                    assert process.poll() is None, process.stderr.read()
                finally:
                    process.kill()
            send_share(0)
        subprocess.run([*command, "--until-idle=1"], check=True, capture_output=True)

    assert_same_rows(out, folder / "backfill", ["power", "battery", "alerts"])
    assert not (out / "rejects").exists()
    sent = Counter(json.loads(text)["id"] for text in client.texts("wattprint/alerts/bike"))
    assert len(sent) >= len(read(out, "alerts")) > 0
    return len(messages), sent, check_totals(client, out)


def check_totals(client, out, meter="home"):
    """Each total has only risen, and counted each stored row once. Returns how many were sent."""
    rows = read(out, "power").to_pandas().query("meter == @meter")
    kwh = (rows.watts.clip(lower=0) * rows.interval_s / 3.6e6).groupby(rows.appliance).sum()
    saved = json.loads((out / "_stream/mqtt/homes.json").read_text())["meters"][meter]["energy"]
    updates = 0
    for name, expected in kwh.items():
        totals = list(map(float, client.texts(f"wattprint/state/{meter}/{name}/energy")))
        assert totals == sorted(totals), name
        total = saved[name]["used"]
        assert abs(total["counted"] - expected) < 1e-9, (name, total, expected)
        assert abs(totals[-1] - total["shown"]) < 1e-4, (name, total, totals[-1])
        updates += len(totals)
    return updates


def _write_files(folder, hours):
    """Write the settings and the files to backfill, and return each (topic, payload) in order."""
    power = Home(1).power(-(-hours // 24), STEP_S).take(slice(hours * 3600 // STEP_S))
    times, mains = (power.time_ns // 10**9).tolist(), power.mains.round().tolist()
    plug = [900 * (k % 360 < 60) for k in range(len(times))]
    (folder / "data").mkdir(parents=True)
    for name, column, values in ("home", "mains", mains), ("bike", "battery", plug):
        rows = (f"{t},{watts}" for t, watts in zip(times, values, strict=True))
        (folder / f"data/{name}.csv").write_text("\n".join([f"time,{column}", *rows]))
    (folder / "meters.toml").write_text(MAPPING)
    (folder / "site.toml").write_text("[meters.bike]\nmax_charge_w = 700\n")
    return [
        (topic, json.dumps(body | {"t": {"ms": 1000 * t}}))
        for t, watts, charge in zip(times, mains, plug, strict=True)
        for topic, body in [
            ("meter/json", {"power": {"kw": watts / 1000}}),
            ("plug/json", {"w": charge}),
        ]
    ]
