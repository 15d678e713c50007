"""A live row gets a first estimate at once, and its final one when its look-ahead is complete."""

import numpy as np

from testkit.results import read
from tests.feeding import START, LivePower, minutes
from wattprint.models import Starter


def early_minutes(live):
    return [
        int(time_ns // 10**9 - START) // 60 for block in live.early for time_ns in block.time_ns
    ]


def test_each_row_is_estimated_within_a_minute_of_its_end_and_stored_only_when_final(tmp_path):
    live = LivePower(tmp_path, Starter.shipped()).send(minutes(0, 200))
    for minute in range(200, 210):
        live.wait(60).send(minutes(minute, minute + 1))
        assert early_minutes(live)[-1] == minute - 1
    assert np.diff(early_minutes(live)).tolist() == [1] * (len(early_minutes(live)) - 1)
    assert early_minutes(live)[0] <= live.given_minutes()[-1] < 130
    stored = read(live.commit().out, "power")["time"].unique()
    assert len(stored) == len(live.given)


def test_a_meter_that_catches_up_gets_early_rows_only_now_and_then(tmp_path):
    live = LivePower(tmp_path, Starter.shipped()).send_each(minutes(0, 300), 10)
    assert len(live.early) == 1
    assert early_minutes(live.wait(30))[-1] == 298
