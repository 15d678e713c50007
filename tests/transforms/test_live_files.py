import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import read, snapshot
from wattprint.data.simulator import write_power
from wattprint.pipelines import backfill
from wattprint.schemas import PowerSeries, Reject
from wattprint.schemas.results import power_table, rejects_table
from wattprint.transforms import live_files
from wattprint.transforms.live_files import LiveFiles


def table(meter, hours, watts, names=("a", "other")):
    hours = np.array(sorted(hours))
    columns = {name: np.full(len(hours), float(watts)) for name in names}
    return power_table(PowerSeries(meter, 3600, hours, columns[names[0]], columns))


BLOCK = st.tuples(st.sampled_from("xyz"), st.sets(st.integers(15, 35), min_size=1, max_size=5))


@given(st.lists(st.tuples(st.lists(BLOCK, min_size=1), st.booleans()), min_size=1), st.booleans())
def test_each_key_keeps_its_last_rows(rolls, top_up):
    with tempfile.TemporaryDirectory() as out, pytest.MonkeyPatch.context() as patch:
        patch.setattr(live_files, "_SMALL_BYTES", top_up << 20)
        patch.setattr(live_files, "_GROUP_ROWS", 4)
        files, expected, watts = LiveFiles(out, "power"), {}, 0
        for blocks, restart in rolls:
            files, tables = LiveFiles(out, "power") if restart else files, []
            for meter, hours in blocks:
                tables.append(table(meter, hours, watts := watts + 1))
                expected |= {(meter, hour): watts for hour in hours}
            files.write(tables)
        rows = read(out, "power").to_pylist()
    found = [((row["meter"], row["time"].timestamp() / 3600), row["watts"]) for row in rows]
    assert found == sorted(2 * list(expected.items()))


def test_many_small_rolls_leave_one_file_a_day_and_repeats_change_nothing(tmp_path):
    files = LiveFiles(str(tmp_path), "power")
    for hour in range(48):
        files.write([table("m", [hour], 1)])
    before = snapshot(tmp_path)
    assert len(before) == 2
    LiveFiles(str(tmp_path), "power").write([table("m", range(48), 1)])
    assert snapshot(tmp_path) == before


def test_rows_replace_those_of_a_backfill_or_of_other_shards(home, disaggregator, tmp_path):
    power, out = home.power(1), tmp_path / "out"
    write_power(power, tmp_path / "m.csv", appliances=False)
    backfill(tmp_path / "m.csv", disaggregator, out)
    noon = power.index[720] // 60
    LiveFiles(str(out), "power", 1, 4).write([table("m", [noon, noon + 24], 1)])
    LiveFiles(str(out), "power", 0, 8).write([table("m", [noon, noon + 24], -7)])
    rows = read(out, "power")
    assert len(rows) == 1439 * 9 + 4
    assert rows["watts"].to_pylist().count(-7) == 4


def test_rejects_are_kept_once(tmp_path):
    rejects = [Reject("topic", f"offset {k}", "bad", time_ns=k // 2 * 1000) for k in range(6)]
    for some in (rejects[1:4], rejects):
        LiveFiles(str(tmp_path), "rejects").write([rejects_table(some)])
    assert sorted(read(tmp_path, "rejects")["place"].to_pylist()) == [r.place for r in rejects]
    assert not list(Path(tmp_path).rglob("*.part"))
