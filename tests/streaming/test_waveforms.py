"""Live events are a backfill's over the frames that were taken."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.feeding import feed_frames
from tests.helpers import heaters
from wattprint.schemas.frames import encode_frame
from wattprint.signal.events import find_events
from wattprint.signal.windows import WaveformWindowing


def event_rows(windows):
    found = map(find_events, windows)
    return {
        time: (change, round(watts, 3))
        for events in found
        for time, change, watts in zip(events.time_ns, events.change, events.watts, strict=True)
    }


@pytest.fixture(scope="module")
def busy(home):
    return home.waveform(home.busy_spell(50), 50, 2000)


@settings(max_examples=15)
@given(st.integers(0, 9999), st.sampled_from([100, 2000, 5001]), st.sampled_from([0, 7, 25]))
def test_waveforms_give_the_events_of_the_frames_taken(busy, seed, size, delay_s):
    rng = np.random.default_rng(seed)
    blocks = [busy.take(k, k + size) for k in range(0, len(busy), size)]
    sent = [block for block in blocks for _ in range(rng.choice(3, p=[0.02, 0.88, 0.1]))]
    sent.sort(key=lambda block: block.start_ns / 1e9 + rng.uniform(0, delay_s))
    windows, rejects, _ = feed_frames([(b"m", encode_frame(block)) for block in sent], rng)
    assert delay_s > 10 or not rejects
    taken = [block for offset, block in enumerate(sent) if offset not in rejects]
    assert event_rows(windows) == event_rows(WaveformWindowing(60).join(0, taken))


def test_a_whole_window_does_not_wait_and_drifting_clocks_leave_no_holes():
    whole = heaters([(0, 100), (14.5, 900)], 22)
    blocks = [whole.take(6400 * k, 6400 * (k + 1)) for k in range(22)]
    blocks = [replace(b, start_ns=b.start_ns + 300_000 * (k % 2)) for k, b in enumerate(blocks)]
    windows, rejects, _ = feed_frames([(b"m", encode_frame(b)) for b in blocks], flush=False)
    assert not rejects
    assert [change for change, _ in event_rows(windows).values()].count("on") == 1


@pytest.mark.parametrize(
    "change",
    [
        lambda k, block: [replace(block, sample_rate=6400 + 0.01 * (-1) ** k)],
        lambda k, block: [block.take(0, 6395), block.take(6395, 6400)],
        lambda k, block: [replace(block, start_ns=block.start_ns - 10_000_000 * (k > 7))],
    ],
    ids=["a measured rate", "short frames", "a clock set back"],
)
def test_frames_as_firmware_sends_them_give_the_true_events(change):
    whole = heaters([(0, 100), (14.5, 900)], 30)
    blocks = [b for k in range(30) for b in change(k, whole.take(6400 * k, 6400 * (k + 1)))]
    windows, rejects, _ = feed_frames([(b"m", encode_frame(block)) for block in blocks])
    assert not rejects
    assert [row[0] for _, row in sorted(event_rows(windows).items())] == ["running", "on"]


def test_a_new_sample_rate_is_refused_until_it_is_clear_of_the_old():
    blocks = [replace(heaters([], 1, 6400 + 1600 * (k > 9)), start_ns=k * 10**9) for k in range(22)]
    _, rejects, _ = feed_frames([(b"m", encode_frame(block)) for block in blocks])
    assert list(rejects) == list(range(10, 20))


def test_waveforms_that_resume_after_silence_give_the_same_events(busy):
    keyed = [(b"m", encode_frame(busy.take(k, k + 200))) for k in range(0, len(busy), 200)]
    windows, rejects, step = feed_frames(keyed, np.random.default_rng(0), pause=0.3)
    assert not rejects
    assert event_rows(windows) == event_rows([busy])
    for second in range(0, 2000, 10):
        assert not list(step.take(None, 10**6 + second, False))
    assert sum(map(len, step.save())) < 2000


def test_a_detached_copy_keeps_its_state_and_shares_the_samples(busy):
    keyed = [(b"m", encode_frame(busy.take(k, k + 2000))) for k in range(0, 40_000, 2000)]
    step = feed_frames(keyed, flush=False)[2]
    before, detached = list(step.save()), step.detached()
    assert detached.meters["m"].frames[0][1] is step.meters["m"].frames[0][1]
    for second in range(0, 2000, 10):
        list(step.take(None, 10**6 + second, False))
    assert list(detached.save()) == before != list(step.save())


def test_a_stopped_waveform_clock_is_named():
    keyed = [(b"m", encode_frame(heaters([(0, watts)], 1))) for watts in (100, 100, 200)]
    assert [("stopped" in r.reason, k) for k, r in feed_frames(keyed)[1].items()] == [(True, 2)]
