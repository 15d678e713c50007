"""Messages are read as documented, and bad ones become rejects."""

import base64
import struct

import numpy as np
import pytest

from tests.feeding import START, LivePower, feed_frames, minutes, reading
from wattprint.schemas.frames import decode_frame
from wattprint.schemas.messages import decode_readings


def test_times_may_be_spelled_out():
    assert decode_readings(reading("2011-04-18T15:23:00+02:00", 5)) == ([START, 5, 0], {}, "")
    assert decode_readings(reading([9, "1970-01-01T00:00:01.5Z"], [1, 2]))[0] == [
        9,
        1,
        0,
        1.5,
        2,
        0,
    ]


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
        (b"m", reading([1, 2], [None, None]), "2 of its 2 readings had no value"),
        (b"m", reading(1, battery="low"), "battery is not a finite number"),
        (b"m", reading([1], [1], battery=[1, 2]), "2 values of battery"),
        (b"m", reading([1, 2], [1]), "2 times for 1"),
        (b"m", reading([], []), "0 times"),
        (b"m", reading(START * 1000), "Unix seconds"),
        (b"m", reading("2024-01-01T00:00:00"), "with a zone"),
        (b"m", reading("0001-01-01T00:00:00+01:00"), "1970"),
        (b"m", reading([1] * 200_000, [1] * 200_000), "oversized"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_power_message_is_a_reject(disaggregator, tmp_path, key, value, reason):
    live = LivePower(tmp_path, disaggregator).send([(key, value), *minutes(0, 3)], flush=True)
    (reject,) = live.rejects
    assert reason in reject.reason
    assert reject.input[:20] == (value or b"")[:20].decode(errors="backslashreplace")[:20]
    assert live.given_minutes() == [0, 1, 2]


def test_one_null_in_a_run_costs_only_that_reading(disaggregator, tmp_path):
    run = reading([START + 60 * k for k in range(60)], [None if k == 59 else k for k in range(60)])
    live = LivePower(tmp_path, disaggregator).send([(b"m", run)], flush=True)
    assert live.given_minutes() == list(range(59))
    assert [reject.reason[:20] for reject in live.rejects] == ["1 of its 60 readings"]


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
        (frame([[1], [1]], version=3), "unknown version"),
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
    (reject,) = feed_frames([(b"m", value)])[1].values()
    assert reason in reject.reason
    assert base64.b64decode(reject.input) == value[: 1 << 20]
