"""Backfills and a stream on one results folder, against a real broker."""

import contextlib
import json
import shutil
from pathlib import Path

import kafka as client
import numpy as np
import pytest

from testkit.results import assert_same_rows, read
from testkit.topics import consumer_of
from tests import arrivals
from tests.arrivals import SITE, Reading, as_messages, assert_same_results, joint_backfill
from tests.brokers import IDLE, admin, running, send, wait_for
from wattprint.data import discover, load_power, simulator
from wattprint.evaluation import fit_disaggregator
from wattprint.models import Bats, TwinSVMIdentifier
from wattprint.pipelines import Kafka, StreamOptions, backfill, replay, stream
from wattprint.report import write_report


def send_readings(kafka, readings, partition=None):
    send(kafka, [(*message, partition) for message in as_messages(readings)])


def test_backfills_beside_a_running_stream_end_as_one_backfill(
    home, kafka, disaggregator, tmp_path
):
    rng, out, sent = np.random.default_rng(5), tmp_path / "out", 0
    readings = arrivals.fleet(home, rng)
    with running(kafka, disaggregator, out, site=SITE, options=StreamOptions(roll_s=1)) as seen:
        for number, part in enumerate(arrivals.deliveries(readings, rng, 9)):
            if number % 3:
                send_readings(kafka, part)
                sent += len(part)
                wait_for(lambda: seen[-1].messages == sent)  # noqa: B023
            else:
                backfill(
                    arrivals.write_file(part, tmp_path / f"{number}.csv"),
                    disaggregator,
                    out,
                    site=SITE,
                )
    assert not stream(kafka, disaggregator, out, IDLE, site=SITE).rejects
    assert_same_results(out, joint_backfill(readings, disaggregator, tmp_path))
    with contextlib.closing(consumer_of(kafka, kafka.topic("alerts"))) as consumer:
        ids = [json.loads(r.value)["id"] for part in consumer.poll(3000).values() for r in part]
    assert len(ids) == len(set(ids))


def test_rows_are_kept_when_the_state_and_the_old_messages_are_gone(home, kafka, tmp_path):
    readings, out = arrivals.of_series("m", home.power(2)), tmp_path / "out"
    send_readings(kafka, readings[:2000], 0)
    stream(kafka, [], out, IDLE, site=SITE)
    with admin(kafka) as brokers:
        brokers.delete_records({client.TopicPartition(kafka.topic("power"), 0): 1500})
    (out / "_stream/power.state").unlink()
    send_readings(kafka, readings[2000:], 0)
    stream(kafka, [], out, IDLE, site=SITE)
    assert_same_results(out, joint_backfill(readings, [], tmp_path))


def test_the_papers_pipeline_runs_live(home, signatures, kafka, tmp_path):
    models = [
        fit_disaggregator(Bats(n_atoms=4, rest_atoms=8, max_period=30), [home.power(2)]),
        TwinSVMIdentifier(iterations=1, fish=3).fit(*signatures.examples),
    ]
    simulator.write_power(home.power(1), tmp_path / "data/home.csv", appliances=False)
    simulator.write_waveform(home.waveform(home.busy_spell(30), 30), tmp_path / "data/wave.wav")
    backfill(tmp_path / "data", models, tmp_path / "backfill")
    replay(tmp_path / "data", kafka)
    assert stream(kafka, models, tmp_path / "live", IDLE).events
    assert_same_rows(tmp_path / "live", tmp_path / "backfill")


@pytest.fixture
def released(request, tmp_path):
    """What users stored with the first release."""
    folder = Path(request.config.getoption("--data")).parent / "released/e80073b"
    if not folder.is_dir():
        pytest.skip("the released samples are absent; they lie beside the folder of --data")
    shutil.copytree(folder, tmp_path / "released", copy_function=shutil.copyfile)
    for path in (tmp_path / "released").rglob("*"):
        path.chmod(0o755)
    return tmp_path / "released"


def released_readings(released):
    (series,) = load_power(discover(released / "input/home_mains.csv").power)
    times = (series.time_ns // 10**9).tolist()
    return [Reading("home_mains", *pair) for pair in zip(times, series.mains.tolist(), strict=True)]


def assert_same_watts(out, expected):
    """Rows from before the upgrade do not say which model made them."""
    found, wanted = read(out, "power"), read(expected, "power")
    assert found.drop_columns(["watts", "model"]) == wanted.drop_columns(["watts", "model"])
    np.testing.assert_allclose(found["watts"], wanted["watts"], rtol=0, atol=1e-6)


@pytest.mark.parametrize("method", ["stepnet", "starter", "bats", "fhmm"])
def test_released_results_open_and_go_on(released, tmp_path, method):
    out, model = released / "results" / method, released / "models" / method
    write_report(str(out))
    readings = released_readings(released)
    alerts = read(out, "alerts") if (out / "alerts").exists() else None
    later = [r._replace(time=r.time + 3 * 86_400) for r in readings[:300]]
    backfill(arrivals.write_file(later, tmp_path / "later.csv"), model, out)
    assert_same_watts(out, joint_backfill(readings + later, model, tmp_path, site=None))
    assert alerts is None or read(out, "alerts")[: len(alerts)] == alerts
    write_report(str(out))


@pytest.mark.parametrize("method", ["harmonics", "twin-svm"])
def test_released_events_are_what_a_backfill_gives_today(released, tmp_path, method):
    out = released / "results" / method
    shutil.copytree(out, tmp_path / "before")
    backfill(released / "input/home_waveform.wav", released / "models" / method, out)
    today, before = read(out, "events"), read(tmp_path / "before", "events")
    assert set(today["phase"].to_pylist()) == {"1"}
    labels = ["meter", "time", "change", "appliance"]
    assert today.select(labels).to_pylist() == before.select(labels).to_pylist()
    for name in "watts", "confidence":
        assert today[name].to_pylist() == pytest.approx(before[name].to_pylist(), abs=1e-6)


def test_a_released_stream_goes_on(released, broker, tmp_path):
    kafka, out, model = (
        Kafka(broker.brokers, "released"),
        released / "stream",
        released / "models/stepnet",
    )
    (meter,) = set(read(out, "power")["meter"].to_pylist())
    readings = [r._replace(meter=meter) for r in released_readings(released)]
    send_readings(kafka, readings[2160:])
    assert not stream(kafka, model, out, IDLE).rejects
    joint = joint_backfill(readings, model, tmp_path, site=None)
    assert_same_watts(out, joint)
    assert read(out, "alerts") == read(joint, "alerts")
