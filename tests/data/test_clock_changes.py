from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from tests.power_files import readings
from wattprint.data import delimited

CHANGES = [
    ("Europe/Berlin", 1729990800),
    ("Europe/Berlin", 1711846800),
    ("America/Los_Angeles", 1667725200),
    ("Australia/Adelaide", 1712421000),
]
ORDERS = {
    "as written": lambda rows: rows,
    "newest first": lambda rows: rows[::-1],
    "sorted by local time": lambda rows: sorted(rows, key=lambda row: row[:16]),
    "each row twice": lambda rows: [row for row in rows for _ in range(2)],
    "the file twice": lambda rows: rows + rows,
}


def around(zone, change_s, step_s, value=lambda k: k):
    seconds = range(change_s - 4 * 3600, change_s + 4 * 3600, step_s)
    local = [f"{datetime.fromtimestamp(s, ZoneInfo(zone)):%F %R}" for s in seconds]
    utc = [f"{datetime.fromtimestamp(s, ZoneInfo('UTC')):%F %R}" for s in seconds]
    return [f"{time},{value(k)}" for k, time in enumerate(local)], utc


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("step_s", [60, 900, 3600])
@pytest.mark.parametrize(("zone", "change_s"), CHANGES)
def test_both_changes_come_out_right(tmp_path, monkeypatch, zone, change_s, step_s, order):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 1500)
    rows, utc = around(zone, change_s, step_s)
    content = "\n".join(["time,mains", *ORDERS[order](rows)])
    found, rejects = readings(tmp_path / "m.csv", content, timezone=zone)
    assert (sorted(set(found["mains"])), rejects) == ([(t, k) for k, t in enumerate(utc)], [])


def ends_in_old_time(zone, change_s, step_s):
    """Each interval's end, on the clock that held while it ran; and its start in UTC."""
    rows, utc = around(zone, change_s, step_s, lambda k: k % 7)
    step = timedelta(seconds=step_s)
    return [f"{datetime.fromisoformat(row[:16]) + step:%F %R}{row[16:]}" for row in rows], utc


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("step_s", [900, 3600])
@pytest.mark.parametrize(("zone", "change_s"), [CHANGES[0], *CHANGES[2:]])
def test_ends_may_be_in_the_old_time(tmp_path, monkeypatch, zone, change_s, step_s, order):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 60)
    rows, utc = ends_in_old_time(zone, change_s, step_s)
    content = "\n".join(["End,Wh", *ORDERS[order](rows)])
    found, rejects = readings(tmp_path / "m.csv", content, timezone=zone, energy="ending")
    assert (found["mains"], rejects) == (
        [(t, k % 7 * 3600 / step_s) for k, t in enumerate(utc)],
        [],
    )


def test_shuffled_ends_in_the_old_time_are_refused_not_merged(tmp_path):
    rows, _ = ends_in_old_time(*CHANGES[0], 300)
    content = "\n".join(["End,mains", *np.random.default_rng(0).permutation(rows)])
    _, rejects = readings(tmp_path / "m.csv", content, timezone="Europe/Berlin")
    assert sum(" 03:00" in reject.input for reject in rejects) == 2


def test_each_meter_has_its_own_two_passes(tmp_path):
    rows, utc = around(*CHANGES[0], 900)
    content = "\n".join(["meter,time,mains", *(f"{m},{row}" for row in rows for m in "ab")])
    found, _ = readings(tmp_path / "m.csv", content, timezone="Europe/Berlin")
    assert found["mains"] == [(time, k) for k, time in enumerate(utc) for _ in "ab"]


@pytest.mark.parametrize(("zone", "change_s"), CHANGES[:2])
def test_a_counter_runs_on_through_a_change(tmp_path, zone, change_s):
    rows, utc = around(zone, change_s, 900, lambda k: 800 + k / 4)
    found, _ = readings(tmp_path / "m.csv", "\n".join(["time,kWh", *rows]), timezone=zone)
    assert found["mains"] == [(time, 1000) for time in utc[:-1]]


def test_shuffled_rows_of_the_repeated_hour_are_refused_not_guessed(tmp_path):
    rows, _ = around(*CHANGES[0], 300)
    content = "\n".join(["time,mains", *np.random.default_rng(0).permutation(rows)])
    found, rejects = readings(tmp_path / "m.csv", content, timezone="Europe/Berlin")
    assert len(found["mains"]) == len(rows) - 24
    assert sorted(r.input for r in rejects) == sorted(row for row in rows if " 02:" in row)
    assert "came twice" in rejects[0].reason


@pytest.mark.parametrize(
    "kept", [slice(0, 14), slice(18, None), slice(14, 19), slice(18, 21), slice(20, 22)]
)
def test_a_file_may_start_or_end_in_the_repeated_hour(tmp_path, kept):
    rows, utc = around(*CHANGES[0], 900)
    content = "\n".join(["time,mains", *rows[kept]])
    found, _ = readings(tmp_path / "m.csv", content, timezone="Europe/Berlin")
    assert [time for time, _ in found["mains"]] == utc[kept]


def test_a_time_that_never_came_is_refused(tmp_path):
    content = "time,mains\n2024-03-31 01:59,1\n2024-03-31 02:30,2\n"
    _, (reject,) = readings(tmp_path / "m.csv", content, timezone="Europe/Berlin")
    assert (reject.place, "never came" in reject.reason) == ("line 3", True)
