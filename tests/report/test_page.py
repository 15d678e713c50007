"""The page, in Chromium."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from testkit.results import read
from tests.report.pages import (
    PHONE,
    colour,
    fits_the_screen,
    open_meter,
    point,
    rows,
    shown_span,
    tile,
    tip,
    value,
)
from tests.report.results import (
    EXPORTED,
    START,
    alert,
    battery,
    by,
    energy_wh,
    events,
    power,
    put,
    put_meters,
    steady,
)
from wattprint.models.hazards import silence_notice
from wattprint.report import write_report
from wattprint.report.page import alerts as alert_lists
from wattprint.report.page import contents, writer
from wattprint.report.page import events as event_lists
from wattprint.schemas import Reject
from wattprint.schemas.alerts import BatteryStatus, Evidence, alerts_table
from wattprint.schemas.results import rejects_table
from wattprint.schemas.storage import LOCAL
from wattprint.schemas.trust import Skill, Trust, TrustGroup, write_trust


@pytest.fixture(scope="module")
def house(tmp_path_factory):
    folder = tmp_path_factory.mktemp("house")
    put(folder, "power", power("house", np.r_[0:1000, 1090:4320]))
    put(folder, "events", events("clamp", [1.5, 75.25]), events("clamp", [30], "lamp"))
    put(folder, "alerts", alert("house", "notice", 900), alert("house", "critical"))
    reasons = ["mains has no value"] * 3 + ["it is 5 s late", "it is 61 s late"]
    put(folder, "rejects", rejects_table([Reject("m.csv", "", r, time_ns=1000) for r in reasons]))
    return folder


def test_a_home_shows_both_meters_with_the_right_numbers(show, house):
    page = show(house, tariff=0.3, currency="€", timezone="Europe/Berlin")
    sections = page.locator("section").evaluate_all("all => all.map(each => each.id)")
    assert sections == ["alerts", "power", "energy", "findings", "events", "quality"]
    expected = energy_wh(read(house, "power"), zone="Europe/Berlin")
    totals = {name: wh / 1000 for name, wh in by(expected, 2).items()}
    exported = totals.pop(EXPORTED)

    def column(position):
        return {row[0].lower(): value(row[position]) for row in rows(page, ".appliances")}

    assert column(2) == pytest.approx(totals, abs=0.0051)
    assert column(3) == pytest.approx({n: 0.3 * kwh for n, kwh in totals.items()}, abs=0.0051)
    page.fill("#tariff", "2")
    assert column(3) == pytest.approx({n: 2 * kwh for n, kwh in totals.items()}, abs=0.0051)
    assert value(rows(page, ".appliances", "tfoot")[1][1]) == round(exported, 2)
    for row, day in zip(rows(page, "details.days"), sorted(by(expected, 1)), strict=True):
        assert row[0].removesuffix(" partial") == f"{day:%a} {day.day} {day:%b %Y}"
        each = [expected[("house", day, name)] for name in ("battery", "other", "fridge")]
        found = [1000 * value(cell) for cell in row[1:7]]
        sent = expected["house", day, EXPORTED]
        assert found == pytest.approx([sum(each), sent, 2 * sum(each), *each], abs=5.5)
    assert [row[7] for row in rows(page, "details.days")] == ["21.5", "23", "24", "2"]

    assert rows(page, ".gaps") == [["30 Mar 2024, 17:40", "1.5 h"]]
    expect(page.locator(".gaps")).to_contain_text(f"{4230 / 4320:.1%} of the time")
    expect(page.locator(".other")).to_contain_text(f"{totals['other'] / sum(totals.values()):.1%}")
    reasons = ["3mains has no value", "2it is 5 s late and the like"]
    expect(page.locator(".reason summary")).to_have_text(reasons)
    captions = ["Kettle1,950 Wat 0:01.5", "Lamp1,950 Wat 0:30.0", "Kettle1,950 Wat 1:15.3"]
    expect(page.locator(".event figcaption")).to_have_text(captions)
    page.locator("#events .chips").get_by_text("lamp").click()
    expect(page.locator(".event")).to_have_count(1)
    # A resistor's image is the rising diagonal.
    alpha = (
        "c => [[216, 72], [72, 72]].map(p => c.getContext('2d').getImageData(...p, 1, 1).data[3])"
    )
    assert page.locator("canvas.vi").evaluate(alpha) == [255, 0]


def test_the_stack_holds_the_readings_and_zooms_by_mouse_buttons_and_keys(show, house):
    page, whole = show(house), [START, START + 3 * 86400]
    assert shown_span(page) == whole
    assert not tip(page, "canvas.power", START + 1040 * 60)
    page.mouse.move(*point(page, "canvas.power", START + 3600))
    page.mouse.down()
    page.mouse.move(*point(page, "canvas.power", START + 7200), steps=3)
    page.mouse.up()
    assert shown_span(page) == pytest.approx([START + 3600, START + 7200], abs=300)

    table, green = read(house, "power"), [0x1F, 0xA6, 0x7D, 255]
    for minute in range(70, 110, 4):
        watts = {row["appliance"]: row["watts"] for row in table[3 * minute :][:3].to_pylist()}
        at = START + 60 * minute
        found = {
            name.lower(): value(text) for name, text in tip(page, "canvas.power", at + 30).items()
        }
        assert found == pytest.approx(watts | {"mains": sum(watts.values())}, abs=1.5)
        if abs(watts["battery"]) > 100:
            assert colour(page, "canvas.power", at + 10, watts["battery"] / 2) == green

    start, stop = shown_span(page)
    page.mouse.wheel(0, -200)
    assert 0 < np.diff(shown_span(page))[0] < 0.7 * (stop - start)
    page.get_by_role("button", name="Day", exact=True).click()
    page.get_by_label("Later").click()
    page.get_by_label("Zoom in").click()
    assert shown_span(page) == [START + 18 * 3600, START + 30 * 3600]
    page.press("canvas.power", "0")
    assert shown_span(page) == whole
    page.mouse.move(*point(page, "canvas.power", START + 86400))
    coarse = page.inner_text("#tip .title")
    page.mouse.wheel(0, -1000)
    expect(page.locator("#tip:visible .title")).not_to_have_text(coarse)
    followed = tip(page, ".evidence", START + 610 * 60 + 30)
    assert list(followed) == ["Mains"]
    mains = sum(table["watts"][3 * 610 :][:3].to_pylist())
    assert value(followed["Mains"]) == pytest.approx(mains, abs=1.5)
    page.get_by_text("Show on the timeline").first.click()
    assert shown_span(page) == [START + 450 * 60, START + 720 * 60]


def test_a_phone_pinches_and_pans(show, house):
    page = show(house, PHONE, tariff=1)
    assert fits_the_screen(page)
    sizes = """all => all.filter(e => e.checkVisibility()).map(e => e.getBoundingClientRect())
        .map(box => Math.min(box.width, box.height))"""
    assert min(page.locator("a, button, input, summary").evaluate_all(sizes)) >= 44
    x, y = point(page, "canvas.power", START + 129_600, 400)
    touch = page.context.new_cdp_session(page)

    def gesture(*moves):
        for kind, xs in zip(
            ["Start", *["Move"] * (len(moves) - 1), "End"], [*moves, []], strict=True
        ):
            points = [{"x": x + dx, "y": y, "id": k} for k, dx in enumerate(xs)]
            touch.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
        return shown_span(page)

    start, stop = gesture([-30, 30], [-60, 60], [-90, 90])
    assert [start, stop] == pytest.approx([START + 86400, START + 2 * 86400], abs=3600)
    later = gesture([50], [0], [-50])
    assert later[0] - start == later[1] - stop > 6 * 3600


def test_long_names_can_be_read_on_a_phone(show, tmp_path):
    names = [f"Riverside Court, north building, flat {number}" for number in range(3)]
    put(tmp_path, "power", *(power(name, range(9)) for name in names))
    page = show(tmp_path, PHONE)
    is_whole = "e => e.scrollWidth <= e.clientWidth && e.getBoundingClientRect().right < innerWidth"
    assert page.locator("#meters .name").evaluate_all(f"all => all.map({is_whole})") == [True] * 3
    with page.expect_download() as saved:
        page.get_by_text("Save as CSV").click()
    assert names[0] in saved.value.path().read_text()


def test_a_running_jobs_page_loads_itself_again(show, tmp_path):
    put(tmp_path, "power", power("m", range(60)))
    page = show(tmp_path, refresh_s=1)
    put(tmp_path, "alerts", alert("m"))
    write_report(tmp_path)
    expect(page.locator(".alert")).to_have_count(1, timeout=20_000)


def test_rows_are_drawn_at_their_own_length_and_filled_ones_are_pale(show, tmp_path):
    put(tmp_path, "power", steady("m", range(30, 1380, 60), 3600, other=500))
    put(tmp_path, "power", steady("m", range(1440, 2160), fridge=100, other=50))
    put(tmp_path, "power", steady("m", range(2160, 2850), filled=True, fridge=100, other=50))
    page = show(tmp_path, timezone="Asia/Kolkata")
    assert tile(page, "quality")[1:] == ["74.5%", "1.1% missing, 24.5% filled in"]
    expect(page.locator(".gaps")).to_contain_text("1 gap, with 30 min missing.11.5 h filled in")
    expect(page.locator(".why")).to_have_text(
        "For 49.5% of the time, readings are up to 1 h apart. That is too coarse for the model, "
        "so all of their power is under Other. Use the starter model, or train one with --interval."
    )
    assert tip(page, "canvas.power", START + 80 * 60) == {"Other": "500 W", "Mains": "500 W"}
    expect(page.locator("#tip .title")).to_have_text("30 Mar 2024, 06:00 \N{EN DASH} 07:00")
    assert not tip(page, "canvas.power", START + 1425 * 60)
    assert "Filled in" not in tip(page, "canvas.power", START + 1800 * 60)
    assert tip(page, "canvas.power", START + 2500 * 60)["Filled in"] == "100%"
    read, filled = (colour(page, "canvas.power", START + 60 * at, 125) for at in (1800, 2500))
    assert sum(filled) > sum(read) + 100


def test_a_notice_of_silence_has_no_curve_and_no_limit(show, tmp_path):
    notice = silence_notice(BatteryStatus("b", True, START * 10**9))
    put(tmp_path, "alerts", alerts_table([notice]))
    page = show(tmp_path)
    expect(page.locator(".alert h3")).to_have_text("noticeReadings stopped")
    expect(page.locator(".alert .words")).to_contain_text("would not have been seen")
    expect(page.locator(".alert .words")).not_to_contain_text(re.compile("Limit|false"))


def test_alerts_show_their_limits_and_what_followed(show, tmp_path):
    drain = Evidence(START + 28800, 60, [-1000.0] * 90 + [-4500.0] * 30, [200.0] * 120)
    wear = {"hazard": "efficiency_loss", "unit": "%", "observed": 71.5, "limit": 80.0}
    broken = alert("b", "notice", 5).set_column(10, "evidence", [["{"]])
    fast = alert("b", "critical", hazard="fast_discharge", evidence=drain, measured=True)
    put(tmp_path, "alerts", alert("b", **wear), broken, fast)
    put(tmp_path, "battery", battery("b", range(0, 1440, 5)))
    page = show(tmp_path)
    expect(page.locator("#alerts .lead")).to_contain_text(
        "do not replace a battery's own protection"
    )
    titles = ["criticalDischarging too fast", "warningFalling round-trip efficiency"]
    expect(page.locator(".alert h3")).to_have_text([*titles, "noticeCharging too fast"])
    expect(page.locator(".against").nth(1)).to_have_text("Observed71.5%Lowest allowed80%")
    expect(page.locator(".alert").last).to_contain_text("no curve that can be read")
    red, green, _, alpha = colour(page, ".evidence", START + 33000, -3000)
    assert alpha > 200
    assert red > 3 * green
    assert tip(page, ".evidence", START + 35500) == {"Battery": "−4,500 W", "Mains": "200 W"}
    assert tip(page, ".evidence", START + 37000) == {"Battery": "700 W"}
    assert tip(page, "canvas.power", START + 5000) == {"Measured battery": "700 W"}
    expect(page.locator("#energy")).to_have_count(0)


@pytest.mark.parametrize(
    ("result", "table", "words"),
    [
        ("power", power("m", range(99), names=["Battery"]), "not known whether anything"),
        ("battery", battery("m", [0]), "not known whether anything was checked"),
        ("power", power("m", [0], names=["other"]), "Nothing is being checked"),
        ("events", events("m", [START]).drop_columns("trajectory"), "Nothing is being"),
        ("rejects", rejects_table([Reject("t", "", "bad", time_ns=1000)]), "Nothing is being"),
    ],
    ids=["estimated", "measured", "no battery", "events", "rejects"],
)
def test_any_one_folder_makes_a_page_that_promises_nothing(show, tmp_path, result, table, words):
    put(tmp_path, result, table)
    expect(show(tmp_path).locator("#alerts .calm")).to_contain_text(words)


def test_each_estimate_has_its_own_models_trust_and_unexplained_export_lowers_it(show, tmp_path):
    for meter, model, other_w in ("old", "a", 9), ("new", "b", 9), ("sunny", "b", -900):
        table = steady(meter, range(60), fridge=90, kettle=0.01, other=other_w)
        put(tmp_path, "power", table.set_column(5, "model", [[model] * len(table)]))
    kettle = Trust("kettle", Skill(0.9, 0.9, 10, 0.9))
    groups = [
        TrustGroup(None, [Trust("fridge", Skill(right, right, 0, right, 5, right)), kettle], model)
        for model, right in [("a", 0.6), ("b", 0.9)]
    ]
    write_trust(groups, f"{tmp_path}/trust.json", LOCAL)
    page = show(tmp_path)
    assert rows(page, ".trust")[0][:2] == ["Fridge", "rough"]
    open_meter(page, "new")
    assert rows(page, ".trust") == [
        ["Fridge", "good", "90% right, 90% found in 5 real homes"],
        ["Kettle", "doubtful", "only a trace"],
    ]
    page.go_back()
    open_meter(page, "sunny")
    assert rows(page, ".trust")[0][:2] == ["Fridge", "doubtful"]


def test_names_stay_text(show, tmp_path):
    names = ["</script><b id=x>", "<!--<script>", "__proto__", "constructor", "$data & #a=%41+"]
    names += ["\u202eשלם", "", "W" * 5000 + "a" + "W" * 5000, "W" * 5000 + "b" + "W" * 5000]
    for name in names:
        put(tmp_path, "power", power(name, range(30), names=[*names, "other"]))
        put(tmp_path, "events", events(name, [START], name))
        put(
            tmp_path,
            "alerts",
            alert(name, message=name, unit=name).set_column(2, "hazard", [[name]]),
        )
        put(tmp_path, "rejects", rejects_table([Reject(name, name, name, name, 1000)]))
    page = show(tmp_path, PHONE, tariff=1, currency=names[0])
    for selector in "#meters", ".appliances":
        shown = {row[0] for row in rows(page, selector)} - {"Other"}
        assert shown > {*names[:3], *names[4:6]}
        assert len(shown) == len(names)
    assert rows(page, ".appliances")[0][3].endswith(names[0])
    assert fits_the_screen(page)
    for name in [*names[:6], max(shown, key=len)]:
        open_meter(page, name)
        expect(page.locator(".event")).to_have_count(1)
        expect(page.locator(".message")).to_contain_text(name[:50])
        assert fits_the_screen(page)
        page.go_back()
    expect(page.locator("#x")).to_have_count(0)


def test_a_homes_waveforms_do_not_count_twice_and_their_notes_are_shown(show, tmp_path):
    put(tmp_path, "power", steady("home", range(60), other=1000), power("clamp", [1], start=0))
    put(tmp_path, "events", events("clamp", [61]))
    put_meters(tmp_path, notes={"clamp": ["the clamp was taken to be reversed"]})
    page = show(tmp_path)
    assert (page.inner_text("h1"), tile(page, "energy")[1]) == ("home", "1.00 kWh")
    expect(page.locator(".assumptions li")).to_have_text(
        "clamp: the clamp was taken to be reversed"
    )


def test_a_stray_time_does_not_flatten_the_charts(show, tmp_path):
    put(tmp_path, "power", power("m", range(2880)), power("m", [1], start=0))
    page = show(tmp_path)
    assert shown_span(page) == [START, START + 2 * 86400]
    expect(page.locator("header .lead")).to_contain_text("30 Mar \N{EN DASH} 31 Mar 2024")
    expect(page.locator(".gaps")).to_contain_text("100% of the time")
    assert len(rows(page, "details.days")) == 3
    page.get_by_role("button", name="1 Jan 1970").click()
    assert shown_span(page) == [60, 120]


def test_a_fleet_is_ranked_and_says_what_it_cut(show, tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "_DATA_BYTES", 160_000)
    monkeypatch.setattr(contents, "_LISTED_METERS", 19)
    monkeypatch.setattr(alert_lists, "_LISTED", 6)
    monkeypatch.setattr(alert_lists, "_UNTHINNED", (1, 1, 1))
    monkeypatch.setattr(event_lists, "_LISTED", 10)
    put(tmp_path, "power", *(power(f"m{k:02}", range(1440)) for k in range(20)))
    put(tmp_path, "events", events("m01", START + np.arange(99)), events("m02", [START], "rare"))
    many = [alert("m03", minute=600 + k) for k in range(30)]
    put(tmp_path, "alerts", *many, alert("m19", "critical"), alert("m07", "notice"), alert("m05"))
    page = show(tmp_path)
    assert (tmp_path / "report.html").stat().st_size < 160_000 + 150_000
    expected = by(
        {k: wh for k, wh in energy_wh(read(tmp_path, "power")).items() if k[2] != EXPORTED}, 0
    )
    listed = rows(page, "#meters")
    assert [row[0] for row in listed[:5]] == ["m19", "m03", "m05", "m07", "m00"]
    for row in listed:
        assert value(row[3]) == pytest.approx(expected[row[0]] / 1000, abs=0.0051)
    total = rows(page, ".appliances", "tfoot")[0][1]
    assert value(total) == pytest.approx(expected.total() / 1000, abs=0.0051)
    for words in "6 of the 33 alerts", "first 19 of 20 meters", "10 of the 100 events":
        expect(page.locator(".cut", has_text=words)).to_be_visible()
    expect(page.locator(".event", has_text="rare")).to_have_count(1)

    open_meter(page, "m07")
    expect(page.locator(".alert")).to_contain_text("strongest reading of each 2 min")
    assert tip(page, ".evidence", START + 35500) == {"Battery": "4,500 W"}
    expect(page.locator("#power .cut")).to_have_count(0)
    page.go_back()
    page.get_by_label("Find a meter").fill("M04")
    open_meter(page, "m04")
    expect(page.locator("#power .cut")).to_contain_text("means over 5 min")

    page = show(tmp_path, meters=["m18"])
    expect(page.locator("h1")).to_have_text("m18")
    expect(page.locator(".cut")).to_have_count(0)
    assert len(rows(page, ".appliances")) == 3
