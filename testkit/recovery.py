"""Drills in which a stream is killed, and must still end with a backfill's results."""

import contextlib
import json
import random
import shutil
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import wattprint
from deploy import services, worker
from testkit.results import assert_same_rows, read
from testkit.topics import consumer_of, scrape, stream_command, topics
from wattprint.data import Home, simulator
from wattprint.io.kafka.writer import TopicWriter
from wattprint.pipelines import backfill, replay
from wattprint.runners.package import write_wheel

HOMES, DAYS, SECONDS, BAD = 3, 2, 40, 40
RESULTS = "power", "events", "battery", "alerts"


class Trial:
    """Files, their backfill, and a check of a stream against it."""

    def __init__(self, folder, models):
        self.folder, self.models, self.out = folder, models, folder / "stream"
        for seed in range(HOMES):
            home = Home(seed)
            power = home.power(DAYS, 20).take(np.r_[:3000, 3010:5000, 6000 : DAYS * 4320])
            simulator.write_power(power, folder / "power" / f"{seed}.csv", appliances=False)
            waveform = home.waveform(home.busy_spell(SECONDS), SECONDS)
            simulator.write_waveform(waveform, folder / "waveforms" / f"wave_{seed}.wav")
        self._add_batteries()
        self.data = [folder / "power", folder / "waveforms"]
        backfill(self.data, models.values(), folder / "backfill", site=self.site)

    def _add_batteries(self):
        """A charger that sticks, seen through mains, and a measured one that is often too fast."""
        self.site = self.folder / "site.toml"
        self.site.write_text("[battery]\ncapacity_wh = 1500\nmax_charge_w = 500\n")
        stuck = simulator.stick_charger(Home(HOMES).power(DAYS), 8)
        simulator.write_power(stuck, self.folder / "power/stuck.csv", appliances=False)
        rows = [f"{60 * k},{900 * (k % 120 < 20) * (-1) ** (k // 120)}" for k in stuck.index]
        (self.folder / "power/measured.csv").write_text("\n".join(["time,battery", *rows]))

    def command(self, kafka):
        return [*stream_command(kafka, self.models, self.out), f"--site={self.site}"]

    @contextlib.contextmanager
    def feeding(self, kafka, seconds):
        """Publish the files, and some bad messages, over about this long."""

        def spoil():
            writer = TopicWriter(kafka.settings(), 120)
            for number in range(BAD):
                writer.send(kafka.topic("power"), "0", b"bad %d" % number)
                time.sleep(seconds / BAD)
            writer.flush()
            writer.close()

        with ThreadPoolExecutor(3) as threads:
            jobs = [
                threads.submit(replay, self.data[0], kafka, DAYS * 86_400 / seconds),
                threads.submit(replay, self.data[1], kafka, HOMES * SECONDS / seconds),
                threads.submit(spoil),
            ]
            yield
            for job in jobs:
                job.result()

    def check(self, kafka):
        """Returns how often each result was sent to its topic."""
        assert_same_rows(self.out, self.folder / "backfill", RESULTS)
        alerts = read(self.out, "alerts")
        assert {"stuck", "measured"} <= set(alerts["meter"].to_pylist())
        sent_alerts = Counter(
            sent_ids(kafka, "alerts")
        )  # An alert that turns critical has two ids.
        assert set(sent_alerts.values()) == {1}
        assert len(alerts) <= len(sent_alerts) <= 2 * len(alerts)
        rejected = read(self.out, "rejects")["input"].to_pylist()
        assert sorted(rejected) == sorted(f"bad {number}" for number in range(BAD))
        sent = Counter([*sent_ids(kafka, "estimates"), *sent_ids(kafka, "events")])
        power, events = read(self.out, "power"), read(self.out, "events")
        assert len(sent) == len(power.group_by(["meter", "time"]).aggregate([])) + len(events)
        return sent


def sent_ids(kafka, role):
    """The id in each message of a topic of results, but for early estimates."""
    with contextlib.closing(consumer_of(kafka, kafka.topic(role))) as consumer:
        count, sent = sum(consumer.end_offsets(list(consumer.assignment())).values()), []
        while len(sent) < count:
            polled = consumer.poll(100, 100_000).values()
            sent += [json.loads(record.value) for records in polled for record in records]
    return [message["id"] for message in sent if message.get("final", True)]


def survive_kills(trial, broker, kills, seed=0):
    rng = random.Random(seed)
    with topics(broker.brokers) as kafka:
        command = [*trial.command(kafka), "--roll=1"]
        with trial.feeding(kafka, 5 * kills + 5):
            for turn in range(kills):
                with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
                    try:
                        if turn % 5 != 4:  # Some are killed while they start.
                            assert b"messages/s" in process.stderr.readline()
                        if turn == kills // 2:
                            broker.stop(kill=True)
                            broker.start()
                        time.sleep(rng.uniform(0, 3))
                        assert process.poll() is None, process.stderr.read()
                    finally:
                        process.kill()
        subprocess.run([*command, "--until-idle=1"], check=True, capture_output=True)
        return trial.check(kafka)


def survive_on_flink(trial, broker, flink):
    """The TaskManager is killed. Later the job is stopped, and goes on as a new one."""

    def await_(condition):
        deadline = time.monotonic() + 400
        while not condition():
            assert time.monotonic() < deadline
            assert process.poll() is None
            time.sleep(0.5)

    def await_checkpoint():
        taken = flink.checkpoints()["completed"]
        await_(lambda: flink.checkpoints()["completed"] >= taken + 2)

    with topics(broker.brokers) as kafka:
        command = [*trial.command(kafka), *flink.beam_args]
        command += ["--roll=2", "--checkpointing_interval=2000"]
        command += [f"--metrics-port={(port := services.free_ports(1)[0])}"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            try:
                await_(lambda: any(j["state"] == "RUNNING" for j in flink.ask("overview")["jobs"]))
                with trial.feeding(kafka, 60):
                    await_(lambda: all((trial.out / name).exists() for name in ("power", "events")))
                    await_checkpoint()
                    await_(lambda: scrape(port).get("wattprint_estimates_total"))
                    assert scrape(port).keys() >= {
                        "wattprint_lag_messages",
                        "wattprint_restarts_total",
                    }
                    flink.stop("taskmanager", kill=True)
                    flink.start()
                    await_(lambda: flink.checkpoints()["restored"])
                    await_checkpoint()
                    process.terminate()
                    savepoint = process.communicate(timeout=120)[1].split()[-1]
            finally:
                process.terminate()
        assert process.returncode == 0
        # Only checkpoints end its bundles, so one is sure to fall on the final flush.
        command += ["--checkpointing_interval=500", "--max_bundle_time_mills=3600000"]
        subprocess.run([*command, savepoint, "--until-idle=2"], check=True, timeout=400)
        assert all(job["state"] != "RUNNING" for job in flink.ask("overview")["jobs"])
        sent = trial.check(kafka)
    # Had the job started over, each meter's first estimate would have gone out again.
    assert 1 in [sent[f"{seed}/2024-01-01T00:00:00Z"] for seed in range(HOMES)]
    return sent


def warm_workers(flink):
    """Unpack this wattprint's wheel as a worker would, and add the loops that are compiled here.

    Each worker would otherwise spend a minute on compiling them.
    """
    package = Path(wattprint.__file__).parent
    with contextlib.chdir(flink.folder):
        unpacked = worker.unpack(Path(write_wheel(".")).read_bytes()) / "wattprint"
    for path in package.rglob("*.nb[ic]"):
        (copy := unpacked / path.relative_to(package)).parent.mkdir(exist_ok=True)
        shutil.copy(path, copy)


def backfill_on_flink(trial, flink):
    command = [sys.executable, "-m", "wattprint", "backfill", *trial.data, *flink.beam_args]
    command += [f"--out={trial.folder}/flink", *(f"--model={m}" for m in trial.models.values())]
    subprocess.run([*command, f"--site={trial.site}"], check=True, capture_output=True)
    assert_same_rows(trial.folder / "flink", trial.folder / "backfill", RESULTS)
