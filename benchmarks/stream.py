"""The stream's throughput, latency and memory, on simulated fleets and a real broker.

Throughput is in CPU time on one core, beside a bare kafka-python loop over the same messages.
"""

import argparse
import contextlib
import gc
import json
import struct
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import datetime
from multiprocessing import get_context
from pathlib import Path

import msgspec
import numpy as np
import psutil

from benchmarks.fleet import PowerFleet, WaveformFleet
from benchmarks.trained import default_models
from deploy import services
from testkit.topics import consumer_of, stream_command, topics
from wattprint.models import Starter, load_model, save_model
from wattprint.pipelines import stream

WARM_UP_S = 20
REAL_TIME_METERS = 15_000
"""Working through their history takes over two minutes."""
BROKER_SETTINGS = {"log.retention.check.interval.ms": "5000"}


def make_fleet(kafka, models, case, meters):
    if case != "power":
        return WaveformFleet(kafka, meters, case)
    fleet = PowerFleet(kafka, meters, load_model(models["power"]).context)
    fleet.send_history()
    return fleet


def throughput(brokers, models, case, meters, seconds, rounds=3):
    """Messages a second of the stream and of the bare loop, each the median of its rounds."""
    with topics(brokers) as kafka:
        fleet = make_fleet(kafka, models, case, meters)
        for turn in range(seconds * fleet.turns):
            fleet.send(*divmod(turn, fleet.turns))
        fleet.close()
        skipped = meters * (case == "power")
        total, model = skipped + meters * seconds, models["power" if skipped else "waveform"]
        rates = [
            [
                _on_one_core(_time_stream, kafka, model, skipped, total),
                _on_one_core(_time_bare, kafka, fleet.topic, skipped, total),
            ]
            for _ in range(rounds)
        ]
    return np.median(rates, axis=0).tolist()


def _on_one_core(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn"), _pin) as process:
        return process.submit(function, *arguments).result()


def _pin():
    process = psutil.Process()
    for thread in process.threads():
        psutil.Process(thread.id).cpu_affinity(process.cpu_affinity()[:1])
    gc.freeze()
    gc.set_threshold(500_000)  # as the stream does


def _time_stream(kafka, model, skipped, total):
    """From the first batch after the history, until all rows and the state are written."""
    stop, begun = threading.Event(), []

    def on_status(status):
        if status.messages > skipped and not begun:
            begun.extend([time.process_time(), status.messages])
        if status.messages == total:
            stop.set()

    with tempfile.TemporaryDirectory() as out:
        last = stream(kafka, model, out, on_status=on_status, stop=stop)
        rate = (total - begun[1]) / (time.process_time() - begun[0])
    assert not last.rejects
    assert last.estimates or last.events
    return rate


class _Reading(msgspec.Struct):
    time: float | list[float]
    mains: float | list[float]


def _decode_frame(value):
    code, _, _, *scales = struct.unpack_from("<Hqdff", value, 6)
    stored = np.frombuffer(value, "<i2" if code == 1 else "<f4", offset=40).reshape(2, -1)
    return stored * np.float32(scales)[:, None] if code == 1 else stored


def _time_bare(kafka, topic, skipped, total):
    decode = msgspec.json.Decoder(_Reading).decode if skipped else _decode_frame
    consumer = consumer_of(kafka, topic)
    count, begun = 0, None
    while count < total:
        for records in consumer.poll(100).values():
            for record in records:
                decode(record.value)
            count += len(records)
        if count > skipped and not begun:
            begun = time.process_time(), count
    return (total - begun[1]) / (time.process_time() - begun[0])


def run_live(brokers, models, loads, seconds, warm_up_s, flink=None):
    """Run the command under ``{case: (meters, messages a second)}``.

    Returns each case's latencies after the warm-up, and each second's resident bytes and
    processor seconds: of the command, or of Flink's TaskManager and Python workers.
    """
    with topics(brokers, frames_kept_s=180) as kafka, tempfile.TemporaryDirectory() as out:
        fleets = {
            case: make_fleet(kafka, models, case, meters) for case, (meters, _) in loads.items()
        }
        command = stream_command(kafka, models, out) + (flink.beam_args if flink else [])
        with psutil.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            try:
                if flink:
                    _await_history(kafka, fleets)
                    parents = [*flink.running("taskmanager"), *flink.running("workers")]
                    watched = [one for parent in parents for one in (parent, *parent.children())]
                else:
                    caught_up = f" 0 behind; {loads.get('power', [0])[0]:,} meter".encode()
                    assert any(caught_up in line for line in process.stderr)
                    watched = [process]
                sent, usage = _drive(fleets, loads, seconds, watched)
                time.sleep(3)
            finally:
                process.terminate()
            summary = process.communicate()[0].decode()
        assert not Path(out, "rejects").exists(), summary
        latencies = {
            case: _latencies(kafka, fleet, sent[case], warm_up_s) for case, fleet in fleets.items()
        }
    return latencies, *np.array(usage).T


def _await_history(kafka, fleets):
    """Wait until a job on a cluster reads, and has worked through the meters' history."""
    sent = []
    with contextlib.closing(consumer_of(kafka, kafka.topic("estimates"))) as consumer:
        while len(sent) < 6 or ("power" in fleets and not 0 < sent[-2] == sent[-1]):
            time.sleep(10)
            sent.append(sum(consumer.end_offsets(list(consumer.assignment())).values()))


def _drive(fleets, loads, seconds, watched):
    """Send each fleet's data on time. Meters take turns within each second."""
    sent, usage, started = {case: [] for case in fleets}, [], time.time()
    while (elapsed := time.time() - started) < seconds:
        for case, fleet in fleets.items():
            meters, rate = loads[case]
            due = len(sent[case]) * meters / fleet.turns / rate
            if due <= elapsed:
                fleet.send(*divmod(len(sent[case]), fleet.turns))
                # The time that it was due, so that a late sender hides no delay.
                sent[case].append(started + due)
        if len(usage) <= elapsed:
            each = [(one.memory_info().rss, sum(one.cpu_times()[:2])) for one in watched]
            usage.append(np.sum(each, axis=0))
        time.sleep(0.0005)
    for fleet in fleets.values():
        fleet.close()
    return sent, usage


def _latencies(kafka, fleet, sent, warm_up_s):
    power = isinstance(fleet, PowerFleet)
    consumer = consumer_of(kafka, kafka.topic("estimates" if power else "events"))
    latencies = []
    while polled := consumer.poll(2000, 100_000):
        for record in (record for records in polled.values() for record in records):
            result = json.loads(record.value)
            # An early estimate is timed by no reading of its own, so only final ones count.
            if result.get("change") == "running" or result.get("final") is False:
                continue
            time_s = datetime.fromisoformat(result["time"]).timestamp()
            turn = fleet.completing_turn(result["meter"], time_s)
            if 0 <= turn < len(sent) and sent[turn] >= sent[0] + warm_up_s:
                latencies.append(record.timestamp / 1000 - sent[turn])
    consumer.close()
    return np.array(latencies)


def show_live(brokers, models, loads, seconds, flink=None):
    """Returns the resident bytes at each second."""
    latencies, memory, busy = run_live(brokers, models, loads, seconds, WARM_UP_S, flink)
    for case, (meters, rate) in loads.items():
        median, p99, worst = np.percentile(latencies[case], [50, 99, 100])
        print(
            f"{case}: {meters:,} meters, {rate:,.0f} messages/s, {len(latencies[case]):,} results; "
            f"latency {median:.2f} s median, {p99:.2f} s at 99%, {worst:.2f} s at worst"
        )
    cores = np.diff(busy[WARM_UP_S:]).mean()
    print(f"  {cores:.2f} cores, {memory.max() / 1e6:,.0f} MB at most", flush=True)
    return memory


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parts = ["latency", "soak", "flink"]
    parser.add_argument("--skip", nargs="+", choices=parts, default=[])
    parser.add_argument("--latency-s", type=int, default=160)
    parser.add_argument("--soak-s", type=int, default=1200)
    chosen = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        folder, rates = Path(name), {}
        broker = services.Kafka(folder / "kafka", services.free_ports(2), BROKER_SETTINGS)
        setting = stack.enter_context(broker).brokers, default_models()
        for case in ("power", "int16", "float32"):
            size = (1000, 900) if case == "power" else (40, 120)
            rate, bare = throughput(*setting, case, *size)
            print(
                f"{case}: {rate:,.0f} meters a core, bare {bare:,.0f}: {rate / bare:.0%}",
                flush=True,
            )
            rates[case] = round(rate)
        save_model(Starter.shipped(), folder / "starter")
        rate, bare = throughput(setting[0], {"power": folder / "starter"}, "power", 200, 900)
        print(f"starter model: {rate:,.0f} meters a core: {rate / bare:.0%}", flush=True)

        power, waves = rates["power"] // 2, rates["int16"] // 2
        if "latency" not in chosen.skip:
            for load in (
                {"power": (1000, power)},
                {"power": (REAL_TIME_METERS, REAL_TIME_METERS)},
                {"int16": (waves, waves)},
            ):
                show_live(*setting, load, chosen.latency_s)
        if "soak" not in chosen.skip:
            loads = {"power": (1000, power // 2), "int16": (waves // 2, waves // 2)}
            memory = show_live(*setting, loads, chosen.soak_s)
            # The first fifth is the warm-up. Medians, as rows gather until each roll.
            fifths = [np.median(part) / 1e6 for part in np.array_split(memory, 5)]
            print(
                f"soak: {', '.join(f'{mb:,.0f}' for mb in fifths)} MB in each fifth; "
                f"{fifths[-1] / fifths[1] - 1:+.1%} from the second to the last"
            )
        if "flink" not in chosen.skip:
            flink = stack.enter_context(services.Flink(folder / "flink", services.free_ports(5)))
            print("On Flink:")
            for load in ({"power": (5000, 5000)}, {"int16": (20, 20)}):
                show_live(*setting, load, chosen.latency_s, flink)


if __name__ == "__main__":
    main()
