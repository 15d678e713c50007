"""The graph that a cluster runs, on a runner that moves, reorders and repeats its bundles."""

import contextlib
import itertools
import json
import pickle
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import apache_beam as beam
import msgspec
import numpy as np
import pytest
from apache_beam.coders import BytesCoder
from apache_beam.transforms.userstate import BagStateSpec

from testkit import recovery
from testkit.results import assert_same_rows, read
from tests.arrivals import SITE, as_messages, assert_same_results, joint_backfill, of_series
from tests.brokers import IDLE, intervals, minutes, send, wait_for
from tests.runners.unruly import WORKERS, Cell, UnrulyRunner
from wattprint.data.simulator import stick_charger, write_waveform
from wattprint.io.kafka import source
from wattprint.io.kafka.connection import ROLES
from wattprint.io.kafka.writer import TopicWriter
from wattprint.pipelines import StreamOptions, backfill, stream
from wattprint.pipelines.live import cluster
from wattprint.pipelines.stream import plan
from wattprint.runners import hosting, step_log
from wattprint.runners.event_time import from_ms
from wattprint.runners.hosting import Hosting
from wattprint.runners.stateful import Stateful
from wattprint.runners.step import Step
from wattprint.schemas.frames import encode_frame
from wattprint.schemas.json_files import read_json
from wattprint.schemas.storage import LOCAL
from wattprint.streaming.saves import MANIFEST, Manifest

CALLS = Counter()


class Listing(Step):
    """Gives all its numbers at the end, in the order that it took them."""

    def __init__(self, shard):
        self.numbers = []

    def take(self, number, wall_s, flush):
        CALLS["take"] += 1
        self.numbers += [number] * (number is not None)
        return [self.numbers] * flush

    def save(self):
        yield json.dumps(self.numbers).encode()

    def restore(self, part):
        self.numbers = json.loads(part)


@pytest.mark.parametrize("keeps_order", [False, True])
def test_a_step_takes_each_element_once_and_in_order(monkeypatch, tmp_path, keeps_order):
    monkeypatch.setattr(step_log, "_MAX_LOG_ENTRIES", 60)
    pipeline = beam.Pipeline("FnApiRunner")
    numbers = pipeline | beam.Create(range(400), reshuffle=False)
    numbers |= beam.Map(lambda n: beam.window.TimestampedValue(n, from_ms(300 * n)))
    with Hosting(2, keeps_order, 1000).applied():
        lists = numbers | Stateful("lists", Listing, lambda n: [(n, n)], {list: "lists"})
    lists["lists"] | beam.Map(lambda found: (tmp_path / str(found[0])).write_text(str(found)))
    (runner := UnrulyRunner(pipeline, 0, keeps_order)).run()
    for shard in (0, 1):
        assert (tmp_path / str(shard)).read_text() == str(list(range(shard, 400, 2)))
    assert [len(cache.steps) for cache in runner.caches] == [2] * WORKERS
    assert runner.counts["failed"] > 50


def test_a_shard_that_alternates_between_workers_repeats_only_what_it_missed(monkeypatch):
    CALLS.clear()
    caches, head, state = [step_log._StepCache(), step_log._StepCache()], step_log.LogHead(), {}
    bags = [Cell(state, BagStateSpec(name, BytesCoder())) for name in ("snapshot", "log")]
    for number in range(80):
        monkeypatch.setattr(step_log, "_CACHE", caches[number % 2])
        logged = step_log.LoggedStep("shard", lambda: Listing(0), tuple, head, *bags)
        logged.take(pickle.dumps(number), False)
        logged.close()
    assert logged.step.numbers == list(range(80))
    assert CALLS["take"] == 80 + 79


def cluster_job(kafka, models, out, readers, seed, keeps_order=False, idle_s=None):
    topic_ids = kafka.ensure_topics([kafka.topic(role) for role in ROLES])
    options = StreamOptions(idle_s, roll_s=1, readers=readers)
    pipeline = beam.Pipeline("FnApiRunner")
    cluster.build(plan(kafka, models, str(out), options, SITE), pipeline, topic_ids, keeps_order)
    return UnrulyRunner(pipeline, seed, keeps_order)


def sent_ids(kafka, role):
    return Counter(recovery.sent_ids(kafka, role))


def saved_messages(out):
    manifest = read_json(f"{out}/{MANIFEST}", Manifest, LOCAL) or Manifest()
    return sum(sum(place.offsets.values()) for place in manifest.branches.values())


@pytest.mark.parametrize("keeps_order", [False, True])
def test_a_killed_job_and_its_successor_give_a_backfills_results(
    home, disaggregator, identifier, kafka, tmp_path, monkeypatch, keeps_order
):
    stuck, wave = stick_charger(home.power(2), 9), home.waveform(home.busy_spell(24), 24)
    readings = sorted(
        of_series("a", stuck) + of_series("b", stuck, with_battery=True), key=lambda r: r.time
    )
    # Each part ends with wrong readings, which the next corrects.
    cuts = np.linspace(0, len(readings), 13).astype(int)
    parts = [
        readings[a:b] + [r._replace(mains=r.mains + 900) for r in readings[b : b + 100]]
        for a, b in itertools.pairwise(cuts)
    ]
    frames = [encode_frame(wave.take(k, k + 6400)) for k in range(0, len(wave), 6400)]
    models, out = {"power": disaggregator, "waveform": identifier}, tmp_path / "out"
    monkeypatch.setattr(hosting, "_TICK_MS", 200)
    opened, usual = [], source.MonitoredReader
    monkeypatch.setattr(source, "MonitoredReader", lambda *a: opened.append(a) or usual(*a))

    def feed(numbers):
        for k in numbers:
            send(kafka, [(*message, None) for message in as_messages(parts[k])])
            with contextlib.closing(TopicWriter(kafka.settings(), 60)) as writer:
                for frame in np.array_split(np.array(frames, object), 12)[k]:
                    writer.send(kafka.topic("waveforms"), "w", frame)
                writer.flush()

    first = cluster_job(kafka, models, out, 2, 1, keeps_order)
    with ThreadPoolExecutor(1) as feeder:
        feeder.submit(feed, range(4))
        feeder.submit(wait_for, (out / "power").exists)
        feeder.submit(feed, range(4, 12))
        first.run(is_killed=lambda: saved_messages(out) > sum(map(len, parts[:5])))
    assert len(opened) == 2
    early = sent_ids(kafka, "estimates")
    cluster_job(kafka, models, out, 1, 2, keeps_order, idle_s=0).run()

    joint = joint_backfill(readings, disaggregator, tmp_path)
    write_waveform(wave, tmp_path / "w.wav")
    backfill(tmp_path / "w.wav", identifier, joint)
    assert_same_results(out, joint)
    assert_same_rows(out, joint, ["events"])
    assert not (out / "rejects").exists()
    assert set(sent_ids(kafka, "alerts").values()) == {1}
    assert sent_ids(kafka, "estimates")[start := "a/2024-01-01T00:00:00Z"] == early[start] > 0
    assert saved_messages(out) == sum(map(len, parts)) + len(frames)


def test_a_cluster_goes_on_from_a_local_stream(disaggregator, kafka, tmp_path):
    send(kafka, minutes(range(300)))
    stream(kafka, disaggregator, tmp_path, IDLE)
    send(kafka, [*minutes(range(300, 400)), (b"m", b"bad", None)])
    cluster_job(kafka, {"power": disaggregator}, tmp_path, 1, 0, idle_s=0).run()
    assert intervals(tmp_path) == 400
    assert min(sent_ids(kafka, "estimates").items())[1] == 1
    assert read(tmp_path, "rejects")["input"].to_pylist() == ["bad"]


def test_a_restriction_has_the_size_of_its_backlog(kafka, monkeypatch):
    send(kafka, [(b"m", bytes(9999), 0)] * 900)
    monkeypatch.setattr(source, "_READ_S", 0)
    pipeline = beam.Pipeline("FnApiRunner")
    pipeline | source.ReadKafka(kafka, {kafka.topic("power"): {}}, 1, 1000)
    runner, sizes = UnrulyRunner(pipeline, 0), {}

    def has_read_all():
        restriction = runner.nodes[-1].states[0].get("restriction", b"{}")
        offsets = msgspec.json.decode(restriction).get("offsets", {}).get(kafka.topic("power"), {})
        sizes[offsets.get("0", 0)] = source._Provider().restriction_size(0, restriction)
        return 900 in sizes

    runner.run(has_read_all)
    del sizes[0]
    assert len(sizes) > 1
    assert sizes == {offset: (900 - offset) * 10_000 for offset in sizes}
