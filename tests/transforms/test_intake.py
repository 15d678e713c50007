"""Whatever a topic holds, the live rows are a backfill's over the messages that were taken."""

import base64
import json
import struct
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.helpers import heaters
from wattprint.schemas import InputError, PowerSeries, Reject
from wattprint.schemas.messages import Message, decode_frame, decode_readings, encode_frame
from wattprint.signal.events import find_events
from wattprint.signal.grid import to_grid
from wattprint.signal.windows import WaveformWindowing
from wattprint.transforms.intake import Branch, Intake
from wattprint.transforms.power import disaggregate

START = 1_303_132_980  # 2011
POWER = Branch("power", "power", 600, 60, 29)
WAVEFORM = Branch("waveform", "waveforms", 10)


def reading(time, mains=100.0):
    return json.dumps({"version": 1, "time": time, "mains": mains}).encode()


def feed(branch, keyed, rng=None, pause=0.0, flush=True):
    """With ``rng``, in random batches, with restarts, and silences at the rate ``pause``."""
    messages = [Message(0, offset, 0, *pair) for offset, pair in enumerate(keyed)]
    intake, found, wall = Intake(branch), [], 0
    while messages:
        count = rng.integers(1, 60) if rng else len(messages)
        batch, messages = messages[:count], messages[count:]
        for some in [batch] + [[]] * (20 if rng and rng.random() < pause else 0):
            found += intake.take(some, wall := wall + (0.1 if some else 10))
        if rng and rng.random() < 0.2:
            parts, intake = list(intake.save()), Intake(branch)
            for part in parts:
                intake.restore(part)
    found += intake.take([], wall, flush)
    rejects = {int(r.place.split()[3].strip(",")): r for r in found if isinstance(r, Reject)}
    return [item for item in found if not isinstance(item, Reject)], rejects, intake


def last_rows(windows, model):
    rows = {}
    for block in (disaggregate(window, model) for window in windows):
        watts = np.column_stack(list(block.appliances.values())).round(6).tolist()
        for code, index, row in zip(block.codes, block.index, watts, strict=True):
            rows[block.meters[code], index] = row
    return rows


def backfill_rows(keyed, model):
    rows = {}
    for key in {key for key, _ in keyed}:
        times, watts = np.array([r for k, v in keyed if k == key for r in decode_readings(v)]).T
        whole = PowerSeries("", 60, *to_grid(times.astype(np.int64) * 10**9, watts, 60))
        block = disaggregate(whole, model)
        watts = np.column_stack(list(block.appliances.values())).round(6).tolist()
        rows |= {(key.decode(), i): row for i, row in zip(block.index, watts, strict=True)}
    return rows


def fleet(home, rng, delay_s):
    """Three meters' readings with gaps of minutes and of days, repeated and out of order."""
    mains, sent = home.power(1, 20).mains, []
    for key in (b"a", b"b", "ü/..".encode()):
        steps = rng.choice([20, 200, 3000, 400_000], 900, p=[0.98, 0.012, 0.005, 0.003])
        for time, watts in zip((START + steps.cumsum()).tolist(), mains[900:], strict=False):
            for _ in range(1 + (rng.random() < 0.05)):
                sent.append((time + rng.uniform(0, delay_s), key, reading(time, watts)))
    return [(key, value) for _, key, value in sorted(sent)]


@settings(max_examples=10)
@given(st.integers(0, 9999))
def test_power_within_the_lateness_is_all_taken(home, disaggregator, seed):
    rng = np.random.default_rng(seed)
    keyed = fleet(home, rng, 599)
    windows, rejects, _ = feed(replace(POWER, context=disaggregator.context), keyed, rng, 0.1)
    assert not rejects
    assert last_rows(windows, disaggregator) == backfill_rows(keyed, disaggregator)


@settings(max_examples=10)
@given(st.integers(0, 9999), st.sampled_from([0, 120, 600]))
def test_power_in_disorder_is_taken_or_refused(home, disaggregator, seed, lateness_s):
    rng = np.random.default_rng(seed)
    keyed = fleet(home, rng, 900)
    for _ in range(20):
        keyed.insert(rng.integers(len(keyed)), keyed[rng.integers(len(keyed))])
    branch = replace(POWER, lateness_s=lateness_s, context=disaggregator.context)
    windows, rejects, _ = feed(branch, keyed, rng, 0.1)
    taken = [pair for offset, pair in enumerate(keyed) if offset not in rejects]
    assert rejects
    assert last_rows(windows, disaggregator) == backfill_rows(taken, disaggregator)
    assert rejects == feed(branch, keyed)[1]


def minutes(first, stop, key=b"m"):
    return [(key, reading(START + 60 * k)) for k in range(first, stop)]


def given_minutes(windows):
    return [int(i) - START // 60 for w in windows for i in w.index[w.own]]


def test_a_row_is_given_once_when_its_context_and_lateness_have_passed():
    windows, _, _ = feed(POWER, minutes(0, 100), np.random.default_rng(0), flush=False)
    assert given_minutes(windows) == list(range(100 - 1 - 29 - 10 - 1))


@pytest.mark.parametrize("wrong", [0, START + 1800, START + 86_400, 4e9])
def test_a_few_wrong_times_expire_nothing(wrong):
    strays = [(b"m", reading(wrong + 30 * k)) for k in range(3)]
    other = [(b"other", reading(wrong + 60 * k)) for k in range(200)]
    keyed = strays + minutes(0, 5) + strays + other + minutes(5, 200)
    windows, rejects, _ = feed(POWER, keyed, flush=False)
    assert not rejects
    assert set(given_minutes(windows)) >= set(range(159))


def seconds(times):
    return [(b"m", reading(START + time, time % 997)) for time in times]


RANDOM = np.random.default_rng(0).integers(10**6, 10**9, 1200).tolist()
METERS = {
    "two wild times": [*range(0, 9000, 10), 10**7, 2 * 10**7, *range(9000, 20_000, 10)],
    "a day ahead for a while": [
        *range(0, 9000, 10),
        *range(95_400, 96_300, 10),
        *range(9900, 20_000, 10),
    ],
    "jitter around the minute": [60 * k + 0.2 * (-1) ** k for k in range(1, 400)],
    "reports on change": [*range(0, 600, 10), *range(600, 20_000, 180), *range(20_000, 21_000, 10)],
    "a backlog, newest first": [
        *range(0, 9000, 60),
        *range(19_800, 9000, -60),
        *range(19_860, 30_000, 60),
    ],
    "a backlog among live readings": [
        *range(0, 9000, 60),
        *(
            t
            for k in range(18)
            for t in (19_800 + 60 * k, *range(9000 + 600 * k, 9600 + 600 * k, 60))
        ),
        *range(20_880, 30_000, 60),
    ],
}


@pytest.mark.parametrize("times", METERS.values(), ids=METERS)
def test_meters_as_they_really_behave_lose_nothing(disaggregator, times):
    branch = replace(POWER, context=disaggregator.context)
    windows, rejects, _ = feed(branch, keyed := seconds(times), np.random.default_rng(0))
    assert not rejects
    assert last_rows(windows, disaggregator) == backfill_rows(keyed, disaggregator)


def test_a_spell_of_random_times_leaves_few_rows_and_a_working_meter():
    windows, rejects, _ = feed(POWER, minutes(0, 100) + seconds(RANDOM) + minutes(100, 300))
    assert set(rejects) < set(range(100, 1301))
    assert len(given_minutes(windows)) < 320


def test_a_meter_that_uploads_now_and_then_is_not_silent():
    intake, given = Intake(POWER), []
    for wall in range(0, 30_000, 10):
        run = [START + time for time in range(wall - 300, wall, 60)]
        messages = [Message(0, 0, 0, b"m", reading(run, [1] * 5))] * (wall % 300 == 0)
        given += given_minutes(intake.take(messages, wall))
    assert len(given) == len(set(given)) + 5 > 450


def test_a_late_reading_is_refused_alone():
    run = reading([START + 600, START + 6000], [1.0, 2.0])
    _, rejects, _ = feed(POWER, [*minutes(0, 100), (b"m", reading(START + 30)), (b"m", run)])
    assert rejects[100].reason.startswith("too late")
    assert "1 of its 2 readings" in rejects[101].reason


def test_a_silent_meter_gives_its_tail_but_not_while_the_job_is_down():
    _, _, intake = feed(POWER, minutes(0, 20), flush=False)
    assert not list(intake.take([], 86_400))
    windows = [window for k in range(40) for window in intake.take([], 86_400 + 10 * k)]
    assert given_minutes(windows) == list(range(20))
    assert not intake.buffer.waiting


def test_coarse_readings_are_refused():
    _, rejects, _ = feed(POWER, minutes(0, 1500)[::15])
    assert len(rejects) == 90
    assert "too coarse" in rejects[99].reason


@pytest.mark.parametrize(
    "times",
    [
        lambda k: START + 20 * k,
        lambda k: START,
        lambda k: START + 20 * k + 10**8 * (k % 2),
        lambda k: START + k * 7919**3 % 10**8,
    ],
    ids=["steady", "stopped", "two clocks", "random"],
)
def test_a_meter_takes_bounded_memory(times):
    keyed = [(b"m", reading(times(k))) for k in range(30_000)]
    intake = Intake(POWER)
    for first in range(0, len(keyed), 100):
        batch = [Message(0, 0, 0, *pair) for pair in keyed[first : first + 100]]
        list(intake.take(batch, first))
    assert sum(map(len, intake.save())) < 120_000


def test_state_for_another_grid_is_refused():
    (part,) = feed(POWER, minutes(0, 5))[2].save()
    with pytest.raises(InputError, match="intervals of 60 s"):
        Intake(replace(POWER, interval_s=300)).restore(part)


def test_times_may_be_spelled_out():
    assert decode_readings(reading("2011-04-18T15:23:00+02:00", 5)) == [(START, 5)]
    assert decode_readings(reading([9, "1970-01-01T00:00:01.5Z"], [1, 2])) == [(1.5, 2), (9, 1)]


@pytest.mark.parametrize(
    ("key", "value", "reason"),
    [
        (None, reading(1), "no key"),
        (b"\xff", reading(1), "not UTF-8"),
        (b"m" * 2000, reading(1), "too large"),
        (b"m", None, "malformed"),
        (b"m", b"\xff\x00", "malformed"),
        (b"m", b'{"x":' + b"[" * 100_000, "malformed"),
        (b"m", b'{"version":1,"time":1}', "mains"),
        (b"m", b'{"version":2,"time":1,"mains":1}', "unknown version"),
        (b"m", b'{"version":1,"time":1,"mains":1e999}', "not a finite"),
        (b"m", reading(1, float("nan")), "not a finite"),
        (b"m", reading([1, 2], [1, None]), "not a finite"),
        (b"m", reading([1, 2], [1]), "2 times for 1"),
        (b"m", reading([], []), "0 times"),
        (b"m", reading(START * 1000), "Unix seconds"),
        (b"m", reading("2024-01-01T00:00:00"), "with a zone"),
        (b"m", reading("0001-01-01T00:00:00+01:00"), "1970"),
        (b"m", reading([1] * 200_000, [1] * 200_000), "oversized"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_power_message_is_a_reject(key, value, reason):
    windows, rejects, _ = feed(POWER, [(key, value), *minutes(0, 3)])
    assert reason in rejects[0].reason
    assert rejects[0].input[:20] == (value or b"")[:20].decode(errors="backslashreplace")[:20]
    assert given_minutes(windows) == [0, 1, 2]


def frame(samples, code=1, version=1, start_ns=0, rate=6400.0, scales=(1, 1), count=None):
    """From the documented layout."""
    head = b"WPWF", version, code, start_ns, rate, *scales, count or len(samples[0]), 0
    kind = {2: "<f4", 3: "<i4"}.get(code, "<i2")
    return struct.pack("<4sHHqdffII", *head) + np.array(samples, kind).tobytes()


@pytest.mark.parametrize("code", [1, 2, 3])
def test_a_frame_is_read_as_documented(code):
    block = decode_frame("m", frame([[2, -32768], [8, 4]], code, start_ns=7, scales=(0.5, -2)))
    assert (block.voltage.tolist(), block.current.tolist()) == ([1, -16384], [-16, -8])
    assert (block.start_ns, block.sample_rate) == (7, 6400)


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (b"WPWF", "header"),
        (reading(1) * 5, "header"),
        (frame([[1], [1]], version=2), "unknown version"),
        (frame([[1], [1]], code=9), "sample type"),
        (frame([[1], [1]], count=2**32 - 1), "cannot hold"),
        (frame([[], []]), "cannot hold"),
        (frame([[1], [1]], start_ns=-1), "1970"),
        (frame([[1], [1]], rate=float("nan")), "sample rate"),
        (frame([[1], [np.nan]], code=2), "not a finite"),
        (frame([[0], [0]], scales=(1, np.inf)), "not a finite"),
        (frame(np.zeros((2, 300_000))), "oversized"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_frame_is_a_reject(value, reason):
    (reject,) = feed(WAVEFORM, [(b"m", value)])[1].values()
    assert reason in reject.reason
    assert base64.b64decode(reject.input) == value[: 1 << 20]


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
    windows, rejects, _ = feed(WAVEFORM, [(b"m", encode_frame(block)) for block in sent], rng)
    assert delay_s > WAVEFORM.lateness_s or not rejects
    taken = [block for offset, block in enumerate(sent) if offset not in rejects]
    assert event_rows(windows) == event_rows(WaveformWindowing(60).join(0, taken))


def test_a_whole_window_does_not_wait_and_drifting_clocks_leave_no_holes():
    whole = heaters([(0, 100), (14.5, 900)], 19)
    blocks = [whole.take(6400 * k, 6400 * (k + 1)) for k in range(19)]
    blocks = [replace(b, start_ns=b.start_ns + 300_000 * (k % 2)) for k, b in enumerate(blocks)]
    windows, rejects, _ = feed(WAVEFORM, [(b"m", encode_frame(b)) for b in blocks], flush=False)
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
    windows, rejects, _ = feed(WAVEFORM, [(b"m", encode_frame(block)) for block in blocks])
    assert not rejects
    assert [row[0] for _, row in sorted(event_rows(windows).items())] == ["running", "on"]


def test_a_new_sample_rate_is_refused_until_it_is_clear_of_the_old():
    blocks = [replace(heaters([], 1, 6400 + 1600 * (k > 9)), start_ns=k * 10**9) for k in range(20)]
    _, rejects, _ = feed(WAVEFORM, [(b"m", encode_frame(block)) for block in blocks])
    assert list(rejects) == [10, 11, 12, 13, 14]


def test_waveforms_that_resume_after_silence_give_the_same_events(busy):
    keyed = [(b"m", encode_frame(busy.take(k, k + 200))) for k in range(0, len(busy), 200)]
    windows, rejects, intake = feed(WAVEFORM, keyed, np.random.default_rng(0), pause=0.3)
    assert not rejects
    assert event_rows(windows) == event_rows([busy])
    for second in range(0, 2000, 10):
        assert not list(intake.take([], 10**6 + second))
    assert sum(map(len, intake.save())) < 2000


def test_a_stopped_waveform_clock_is_named():
    keyed = [(b"m", encode_frame(heaters([(0, watts)], 1))) for watts in (100, 100, 200)]
    assert [("stopped" in r.reason, k) for k, r in feed(WAVEFORM, keyed)[1].items()] == [(True, 2)]
