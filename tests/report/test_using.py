"""Finding one's way on the page, and taking things away from it, in both browsers."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.report.pages import open_meter, rows, saved_rows, shown_span, tip_rows
from tests.report.results import START, curves, put, steady

NAMES = ["Zoë's  Café", "\N{FULLWIDTH LATIN CAPITAL LETTER A}nnex", "=1+1", "007", "Mar 4", 'a;"b"']
FLATS = [f"Riverside Court, flat {number}" for number in range(30)]


@pytest.fixture
def fleet(tmp_path):
    meters = [*NAMES, *FLATS]
    put(
        tmp_path,
        "power",
        *(steady(name, [0], 3600, other=100.5 + k) for k, name in enumerate(meters)),
    )
    owners = {"ebike_charger": ["007", FLATS[3]], "heat_pump": FLATS[:20]}
    judged = [
        {"meter": meter, "appliance": name, "probability": 0.9 if meter in listed else 0.2}
        for name, listed in owners.items()
        for meter in [*meters, "not in these results"]
    ]
    (tmp_path / "ownership").mkdir()
    pq.write_table(pa.Table.from_pylist(judged), tmp_path / "ownership/part.parquet")
    return tmp_path


def names(tab):
    return [row[0] for row in rows(tab, "#meters")]


def test_a_fleet_is_searched_filtered_and_saved_with_its_names_as_text(visit, fleet):
    tab = visit(fleet, tariff=2)
    table = saved_rows(tab, "Save as CSV", ";")
    saved = {row[0]: dict(zip(table[0], row, strict=True)) for row in table[1:]}
    assert saved.keys() == {*NAMES[:2], "'=1+1", "'007", "'Mar 4", 'a;"b"', *FLATS}
    assert saved["'007"]["Owns"] == "E-bike charger"
    assert (saved["'007"]["kWh"], saved["'007"]["Bill"]) == ("0,1035", "0,207")
    assert (saved["'007"]["Worst alert"], saved["'007"]["Alerts, critical"]) == ("not checked", "")
    for typed, name in (" zoe's cafe ", NAMES[0]), ("annex", NAMES[1]):
        tab.type("[type=search]", typed)
        assert names(tab) == [name]
    tab.type("[type=search]", "")
    assert tab.texts(".owners button") == [
        "All homes",
        "Heat pump20 of 36",
        "E-bike charger2 of 36",
    ]
    tab.click(".owners button", "E-bike")
    assert names(tab) == ["007", FLATS[3]]


def test_sorting_keeps_the_focus_and_back_returns_to_the_same_place(visit, fleet):
    tab = visit(fleet)
    tab.click(".owners button", "Heat pump")
    tab.type("[type=search]", "flat")
    tab.click("#meters th button", "kWh")
    assert names(tab)[0] == FLATS[19]
    tab.press("Enter")
    tab.click("#meters .more button")
    assert names(tab) == FLATS[:20]
    tab.run("() => document.querySelector('#meters tr:nth-child(17)').scrollIntoView()")
    tab.settle()
    before = tab.run("() => scrollY")
    open_meter(tab, FLATS[18])
    assert tab.run("() => scrollY") == 0 < before
    tab.back()
    assert (names(tab), tab.run("() => scrollY")) == (FLATS[:20], before)
    assert tab.run("() => document.activeElement.textContent") == FLATS[18]


def test_keys_read_the_chart_a_date_is_found_and_marks_are_saved(visit, tmp_path):
    hours = np.arange(60.0)
    put(tmp_path, "power", curves("m", 3600, washer_dryer=10 * hours + 10, other=0 * hours + 5))
    tab = visit(tmp_path, timezone="Europe/Berlin")
    dates = ["Sat 30 Mar 2024 partial", "Sun 31 Mar 2024", "Mon 1 Apr 2024 partial"]
    assert [row[0] for row in rows(tab, "details.days")] == dates
    choose = """(selector, value) => {
      const field = Object.assign(document.querySelector(selector), { value });
      for (const kind of ["input", "change"]) field.dispatchEvent(new Event(kind));
    }"""
    tab.run(choose, "[type=date]", "2024-03-31")
    assert shown_span(tab) == [START + 23 * 3600, START + 46 * 3600]

    tab.run("() => document.querySelector('canvas.power').focus()")
    tab.press("ArrowRight", "ArrowRight")
    assert tip_rows(tab) == {"Washer and dryer": "250 W", "Other": "5 W", "Mains": "255 W"}
    tab.press("+", "End", "ArrowRight")
    assert tip_rows(tab)["Washer and dryer"] == "360 W"

    tab.click(".marks summary")
    tab.click(".marks button", "It was on")
    assert "Choose a stretch first" in tab.text(".marks")
    for start, stop, verdict in ("01:00", "06:00", "It was on"), ("03:30", "04:00", "It was not"):
        tab.run(choose, ".marks label:first-child input", f"2024-03-31T{start}")
        tab.run(choose, ".marks label:nth-child(2) input", f"2024-03-31T{stop}")
        tab.click(".marks button", verdict)
    span = shown_span(tab)
    tab.reload()
    assert shown_span(tab) == span
    tab.click(".marks summary")
    assert saved_rows(tab, "Save 3 marks", ",") == [
        ["start", "end", "appliance", "on"],
        ["2024-03-31T01:00:00+01:00", "2024-03-31T03:30:00+02:00", "washer_dryer", "1"],
        ["2024-03-31T03:30:00+02:00", "2024-03-31T04:00:00+02:00", "washer_dryer", "0"],
        ["2024-03-31T04:00:00+02:00", "2024-03-31T06:00:00+02:00", "washer_dryer", "1"],
    ]
