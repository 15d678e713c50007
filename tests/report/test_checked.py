"""The page says what was checked, measured and missing, in both browsers."""

import pyarrow as pa

from tests.report.pages import open_meter, rows, tile
from tests.report.results import START, alert, battery, put, put_batteries, steady
from wattprint.schemas.alerts import ADVICE
from wattprint.schemas.site import Ratings, Site

HOURLY = range(0, 1440, 60)


def test_each_battery_is_watched_or_not_in_the_tiles_and_the_table(visit, tmp_path):
    put(tmp_path, "battery", battery("dead", range(0, 1440, 5)), battery("stuck", [4315], 0.0))
    put(tmp_path, "battery", battery("good", range(2880, 4320, 5)), battery("new", [4315]))
    put(tmp_path, "power", steady("flat", HOURLY, 3600, battery=0, other=90))
    put_batteries(
        tmp_path,
        4320,
        dead=("readings stopped", 1440, True),
        stuck=("no charge seen", 4320, True),
        new=("no limits", 4320, True),
        good=("", 4320, True),
        flat=("no charge seen", 1440, False),
    )
    tab = visit(tmp_path, site=Site(meters={"good": Ratings(), "unheard": Ratings()}))
    assert "30 Mar \N{EN DASH} 1 Apr 2024" in tab.text("header .lead")
    assert tile(tab, "alerts") == ["Alerts", "0", "none for the 1 watched"]
    assert tile(tab, "batteries") == ["Batteries watched", "1 of 4", "3 not watched"]
    assert [row[:3] for row in rows(tab, "#meters")] == [
        ["dead", "not checked", "Not watched: readings stoppedlast reading 31 Mar 2024, 00:00"],
        ["new", "not checked", "Not watched: no limitslast reading 2 Apr 2024, 00:00"],
        ["stuck", "not checked", "Not watched: no charge seenlast reading 2 Apr 2024, 00:00"],
        ["unheardno readings", "not checked", "no battery data"],
        ["flat", "not checked", "no battery seen"],
        ["good", "none", "Watcheduntil 2 Apr 2024, 00:00"],
    ]
    open_meter(tab, "dead")
    assert tile(tab, "alerts")[1:] == ["\N{EN DASH}", "not checked"]
    assert tile(tab, "batteries") == ["Battery", "Not watched", "readings stopped"]
    assert tile(tab, "quality")[1:] == ["33.3%", "66.7% missing"]
    assert "took in 16.80 kWh and gave out 0.00 kWh" in tab.text(".flows")
    tab.back()
    open_meter(tab, "good")
    assert tile(tab, "batteries") == ["Battery", "Watched", "until 2 Apr 2024, 00:00"]

    tab.run("() => { location.hash = 'meter=<b>attic' }")
    tab.settle()
    assert "This page has no meter named <b>attic." in tab.text("main")
    assert not tab.texts(".tile")


def test_coarse_meters_and_unexplained_export_say_why_appliances_are_missing(visit, tmp_path):
    put(tmp_path, "power", steady("a", range(60), fridge=90, other=-900))
    put(tmp_path, "power", steady("b", HOURLY, 3600, always_on=90, other=9))
    put(tmp_path, "power", steady("c", range(0, 60, 15), 900, other=9))
    tab = visit(tmp_path)
    assert [row[6] for row in rows(tab, "#meters")] == ["1 min", "1 h", "15 mintoo coarse"]
    reasons = {
        "a": "Solar panels hide appliances",
        "b": "Readings are 1 h apart. Short uses blur",
        "c": "train one with --interval 900.",
    }
    for meter, reason in reasons.items():
        open_meter(tab, meter)
        assert reason in tab.text(".why")
        tab.back()


def test_an_episode_has_one_card_and_the_furthest_past_its_limit_comes_first(visit, tmp_path):
    since_ns = (START + 600) * 10**9
    # The first release wrote a second row when an episode turned critical.
    released = [
        alert("a", level, at, since_ns=since_ns)
        for level, at in [("warning", 60), ("critical", 1500)]
    ]
    put(tmp_path, "alerts", pa.concat_tables(released).select(range(11)))
    story = {"message": "Since 2024-03-30 23:30 UTC, it is hot.", "peak_w": 9e3, "total_wh": 75.0}
    ended = alert("b", "critical", observed=9000.0, end_ns=(START + 39600) * 10**9, **story)
    put(tmp_path, "alerts", ended, alert("b", "warning", 2000, **story))
    tab = visit(tmp_path, timezone="Europe/Berlin")
    assert tile(tab, "alerts")[1] == "3"
    assert [row[0] for row in rows(tab, "#meters")] == ["b", "a"]
    assert tab.texts(".alert .where") == [
        "b · 30 Mar 2024, 11:00 · ended 30 Mar 2024, 12:00 · peak 9,000 W · 75 Wh in all",
        "a · 31 Mar 2024, 03:00",
        "b · 31 Mar 2024, 11:20 · still going at the last reading · peak 9,000 W · 75 Wh in all",
    ]
    assert tab.texts(".message")[0] == "Since 31 Mar 2024, 00:30, it is hot."
    assert tab.texts(".advice") == [ADVICE["fast_charge"]] * 3
