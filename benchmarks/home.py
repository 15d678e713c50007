"""One simulated home that sends over MQTT at 1 Hz, as on an always-on machine. It needs Linux.

``cost`` runs the command for 21 minutes of real time, after a day and a half of readings. The
meter's clock is then at noon, when the day's files have their average size. ``kills`` kills the
command 20 times, and compares its results with a backfill's.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from benchmarks.harness import by_name, check, run_parts
from deploy.services import free_ports
from testkit.mosquitto import Client, Mosquitto
from testkit.mqtt_recovery import survive_kills
from wattprint.data import Home
from wattprint.models import Starter, save_model

HISTORY_S, WARM_UP_S, MEASURED_S = 36 * 3600, 60, 1200
MAPPING = "[mains]\npreset = 'shelly-3em'\ndevice = 'meter'"


def cost():
    home = Home().power(2, 1)
    jitter_s = np.random.default_rng(0).uniform(0, 0.2, len(home.index))
    times, watts = (home.index + jitter_s).round(2).tolist(), home.mains.round(3).tolist()
    with (
        tempfile.TemporaryDirectory() as name,
        Mosquitto(Path(name, "broker")) as broker,
        Client(broker) as meter,
    ):
        Path(name, "meters.toml").write_text(MAPPING)
        command = [sys.executable, "-m", "wattprint", "stream", f"--mqtt={broker.address}"]
        command += [f"--out={name}/live", f"--mapping={name}/meters.toml"]
        command += [f"--notify=ntfy://127.0.0.1:{free_ports(1)[0]}/alerts?mode=private"]
        subprocess.run([*command, "--until-idle=0"], check=True, capture_output=True)
        hours = (slice(first, first + 3600) for first in range(0, HISTORY_S, 3600))
        runs = [json.dumps({"time": times[hour], "mains": watts[hour]}) for hour in hours]
        meter.send("wattprint/power/home", *runs[:-2])
        subprocess.run([*command, "--until-idle=0"], check=True, capture_output=True)
        # That run gave all its rows as it ended. These hours fill the look-ahead again.
        meter.send("wattprint/power/home", *runs[-2:])

        with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            try:
                started_s, peak = time.monotonic(), 0
                for second in range(WARM_UP_S + MEASURED_S):
                    if second == WARM_UP_S:
                        before = _used(process)
                    row = HISTORY_S + second
                    params = {"ts": times[row], "em:0": {"id": 0, "total_act_power": watts[row]}}
                    meter.send("meter/events/rpc", json.dumps({"params": params}))
                    time.sleep(max(started_s + second + 1 - time.monotonic(), 0))
                    memory = process.memory_info()
                    peak = np.maximum(peak, [memory.rss, memory.rss - memory.shared])
                cpu_s, written = (_used(process) - before) / MEASURED_S
            finally:
                process.terminate()
            print(process.communicate()[0].decode().partition(", in")[0])
    return all(
        [
            check("% of a core", 100 * cpu_s, most=2),
            check("peak resident MB", peak[0] / 1e6, most=400),
            check("of that, not the libraries' own files", peak[1] / 1e6),
            check("MB written a day", written * 86_400 / 1e6, most=200),
        ]
    )


def _used(process):
    """The CPU seconds so far, and the bytes that were given to the disk."""
    return np.array([sum(process.cpu_times()[:2]), process.io_counters().write_bytes])


def kills():
    with tempfile.TemporaryDirectory() as name:
        save_model(Starter.shipped(), model := Path(name, "model"))
        messages, alerts, totals = survive_kills(Path(name), model, kills=20)
    repeated = sum(count > 1 for count in alerts.values())
    print(f"{messages:,} messages through 20 kills: the backfill's rows and alerts, each once")
    print(f"{repeated} of {len(alerts)} alerts were sent again; none of {totals:,} totals fell")


if __name__ == "__main__":
    sys.exit(run_parts(__doc__, by_name(cost, kills)))
