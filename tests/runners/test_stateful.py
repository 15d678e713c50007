"""The stateful DoFns that a cluster runs, on Beam's own local runners."""

import apache_beam as beam
import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.testing.test_stream import TestStream as Stream

from testkit.results import assert_same_rows, read
from tests.arrivals import SITE, as_messages, assert_same_results, joint_backfill, of_series
from tests.feeding import batch_of
from tests.transforms.test_chunking import run
from wattprint.data.simulator import stick_charger, write_waveform
from wattprint.io.shared_model import SharedModel
from wattprint.io.sinks import RollResults
from wattprint.models import Disaggregator
from wattprint.pipelines import backfill
from wattprint.pipelines.graph import AnalysePower, IdentifyAppliances
from wattprint.runners import stateful
from wattprint.schemas.frames import encode_frame
from wattprint.streaming.step import LiveSettings
from wattprint.transforms.sources import DecodeReadings


class Summing(stateful.Step):
    def __init__(self, shard):
        self.shard, self.total = shard, 0

    def take(self, number, wall_s, flush):
        self.total += number or 0
        return [(self.shard, self.total)] * flush

    def save(self):
        yield str(self.total).encode()

    def restore(self, part):
        self.total = int(part)


@pytest.mark.parametrize("is_cached", [True, False])
def test_a_step_is_rebuilt_from_its_snapshot_and_log(monkeypatch, is_cached):
    monkeypatch.setattr(stateful, "_MAX_LOG_ENTRIES", 7)
    if not is_cached:
        monkeypatch.setattr(stateful._StepCache, "pop", lambda *_: None)

    @beam.ptransform_fn
    def Sums(numbers):
        step = stateful.Stateful("sums", Summing, lambda n: [(n % 2, n)], {tuple: "sums"})
        return (numbers | step)["sums"]

    assert sorted(run(beam.Create(range(101)), Sums())) == [(0, 2550), (1, 2500)]


def test_the_live_graph_gives_a_backfills_results(home, disaggregator, identifier, tmp_path):
    stuck, wave = stick_charger(home.power(2), 9), home.waveform(home.busy_spell(20), 20)
    readings = of_series("a", stuck) + of_series("b", stuck, with_battery=True)
    messages = [*as_messages(readings), (b"a", b"bad")]
    frames = [(b"w", encode_frame(wave.take(k, k + 6400))) for k in range(0, len(wave), 6400)]
    out, live = str(tmp_path / "out"), LiveSettings(shards=2)
    source = Stream()
    for first in range(0, len(messages), 1500):
        source.add_elements([batch_of(messages[first : first + 1500], first)], tag="power")
    source.add_elements([batch_of(frames)], tag="frames")
    source.advance_watermark_to_infinity("power").advance_watermark_to_infinity("frames")
    with beam.Pipeline("BundleBasedDirectRunner", PipelineOptions(["--streaming"])) as pipeline:
        batches = pipeline | source
        decoded, rejects = batches["power"] | DecodeReadings()
        power = decoded | AnalysePower(disaggregator, SITE, out, live)
        events = batches["frames"] | IdentifyAppliances(identifier, live=live)
        records = [rejects, *power.values(), *events.values()] | beam.Flatten()
        records | RollResults(out, 60, 2, SharedModel(disaggregator, Disaggregator), print)

    joint = joint_backfill(readings, disaggregator, tmp_path)
    write_waveform(wave, tmp_path / "w.wav")
    backfill(tmp_path / "w.wav", identifier, joint)
    assert_same_results(tmp_path / "out", joint)
    assert_same_rows(out, joint, ["events"])
    assert read(out, "rejects")["input"].to_pylist() == ["bad"]
