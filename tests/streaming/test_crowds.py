"""Many meters that come and go at once."""

from testkit.results import read
from tests.feeding import START, LivePower, minutes, reading
from wattprint.streaming import power


def test_a_crowd_of_passing_ids_holds_up_no_meter_and_leaves_memory(
    disaggregator, tmp_path, monkeypatch
):
    monkeypatch.setattr(power, "_LOADED_AT_ONCE", 20)
    monkeypatch.setattr(power, "_FLUSHED_A_SECOND", 2)
    live = LivePower(tmp_path, disaggregator).send(minutes(0, 100))
    before = len(live.given)
    live.send([(b"id%d" % k, reading(START)) for k in range(50)] + minutes(100, 101))
    assert len(live.given) == before + 1
    assert sum(meter.is_loaded for meter in live.power.meters.values()) == 21

    given = []
    for _ in range(25):
        before = len(live.given)
        given.append(live.send(seconds=10).given[before:].count(START * 10**9))
    assert (max(given), sum(given)) == (10, 50)
    live.commit().wait(4000)
    assert list(live.power.meters) == ["m"]
    live.send([(b"id7", reading(START + 60))]).finish()
    assert len(read(tmp_path, "power").group_by(["meter", "time"]).aggregate([])) == 101 + 51
