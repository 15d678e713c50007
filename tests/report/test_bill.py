"""The bill and the findings, against sums that are worked out minute by minute."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from tests.report.pages import rows, tile, value
from tests.report.results import START, curves, put, put_meters, steady
from wattprint.report import write_report
from wattprint.schemas import InputError
from wattprint.schemas.storage import LOCAL
from wattprint.schemas.trust import Skill, Trust, TrustGroup, write_trust

BERLIN = ZoneInfo("Europe/Berlin")
AUTUMN = 1_729_807_200  # Friday 25 October 2024 in Berlin, two days before the clocks go back
TIME_OF_USE = """
[tariff]
currency = "€"
price = 0.3217
feed_in = 0.08
standing_charge = 0.4731
[[tariff.periods]]
from = "23:30"
to = "05:30"
price = 0.0875
[[tariff.periods]]
from = "16:00"
to = "19:00"
days = "weekdays"
price = 0.4519
feed_in = 0.29
"""


def time_of_use(time):
    clock = f"{time:%H:%M}"
    if "16:00" <= clock < "19:00" and time.weekday() < 5:
        return 0.4519, 0.29
    return 0.0875 if clock >= "23:30" or clock < "05:30" else 0.3217, 0.08


def spot(time):
    """Return prices that can be negative, and that differ in each hour, even a repeated one."""
    hour = int(time.timestamp()) // 3600
    return (hour * 7919 % 500 - 100) / 1000, (hour * 104729 % 200 - 50) / 1000


def site(folder, text):
    (folder / "site.toml").write_text(text)
    return folder / "site.toml"


def put_spot_prices(folder, start, hours):
    times = (datetime.fromtimestamp(start + 3600 * hour, BERLIN) for hour in range(hours))
    lines = [f"{t:%d.%m.%Y %H:%M};{1000 * spot(t)[0]:.0f};{100 * spot(t)[1]:.1f}" for t in times]
    (folder / "spot.csv").write_text("\n".join(["Zeit;Preis [€/MWh];Einspeisung [ct/kWh]", *lines]))
    text = '[tariff]\nprices = "spot.csv"\ncurrency = "€"\nstanding_charge = 0.4731'
    return site(folder, text)


def minute_by_minute(watts, start, interval_s, prices):
    """Return each appliance's cost, what export earned, and each local date's bill."""
    costs, bills = Counter(), Counter()
    for k in range(len(watts["other"])):
        begin = datetime.fromtimestamp(start + k * interval_s, UTC)
        kwh = {name: row[k] / 60_000 for name, row in watts.items()}
        exported = max(-sum(kwh.values()), 0)
        kwh["solar"] += exported
        for minute in range(interval_s // 60):
            price, feed_in = prices((begin + timedelta(minutes=minute)).astimezone(BERLIN))
            costs.update({name: price * amount for name, amount in kwh.items()})
            costs["exported"] -= feed_in * exported
            bills[begin.astimezone(BERLIN).date()] += price * sum(kwh.values()) - feed_in * exported
    return costs, [bill + 0.4731 for bill in bills.values()]


@pytest.mark.parametrize(
    ("start", "interval_s", "prices"),
    [(START - 86400, 3600, time_of_use), (AUTUMN, 300, spot)],
    ids=["periods in spring", "hourly prices in autumn"],
)
def test_the_bill_is_right_to_the_cent_across_a_clock_change(
    visit, tmp_path, start, interval_s, prices
):
    noise = np.random.default_rng(0).uniform(0, 4000, (3, 4 * 86400 // interval_s))
    watts = {"washer_dryer": noise[0], "other": noise[1], "solar": -2 * noise[2]}
    put(tmp_path, "power", curves("m", interval_s, start, **watts))
    put_meters(tmp_path, zones={"m": "Europe/Berlin"})
    path = put_spot_prices(tmp_path, start, 96) if prices is spot else site(tmp_path, TIME_OF_USE)
    costs, bills = minute_by_minute(watts, start, interval_s, prices)
    tab = visit(tmp_path, site=path, timezone=None)

    def cents(part):
        return {row[0]: value(row[-1]) for row in rows(tab, ".appliances", part)}

    titles = {"Washer and dryer": "washer_dryer", "Other": "other", "Solar used at home": "solar"}
    assert cents("tbody") == {title: round(costs[name], 2) for title, name in titles.items()}
    assert cents("tfoot") == {
        "Imported": round(costs.total() - costs["exported"], 2),
        "Exported": round(costs["exported"], 2),
        f"Standing charge, {len(bills)} days": round(0.4731 * len(bills), 2),
        "Bill": round(sum(bills), 2),
    }
    assert [value(row[3]) for row in rows(tab, "details.days")] == [
        round(bill, 2) for bill in bills
    ]
    assert f"generated {2 * noise[2].sum() * interval_s / 3.6e6:.2f} kWh" in tab.text(".supply")
    assert not tab.texts(".unpriced")
    tab.type("#tariff", "1")
    assert cents("tbody")["Other"] == round(noise[1].sum() * interval_s / 3.6e6, 2)


def test_a_solar_homes_prices_take_either_decimal_sign_and_survive_a_reload(visit, tmp_path):
    put(tmp_path, "power", steady("m", range(600), fridge=100, other=3630))
    put(tmp_path, "power", steady("m", range(600, 1200), fridge=0, other=-4090))
    tab = visit(tmp_path, currency="€")
    assert tab.run("() => navigator.language") == "de-DE"
    tab.type("#tariff", "0,32")
    assert tile(tab, "energy") == ["Imported", "37.30 kWh", "40.90 kWh exported\nbill €11.94"]
    assert "earns nothing" in tab.text("#energy")
    tab.type("#feedIn", "0.08")
    tab.reload()
    assert "earns nothing" not in tab.text("#energy")
    assert [row[2:] for row in rows(tab, ".appliances")] == [["36.30", "€11.62"], ["1.00", "€0.32"]]
    totals = ["Imported37.30€11.94", "Exported40.90−€3.27", "Bill€8.66"]
    assert tab.texts(".appliances tfoot tr") == totals
    tab.type("#tariff", "1,000")
    assert tab.run("() => document.querySelector('.invalid[role]:not(:empty)').checkVisibility()")
    assert tile(tab, "energy")[2].endswith("no price set")
    assert tile(visit(tmp_path, tariff=1), "energy")[2].endswith("bill 34.03")


def test_hours_with_no_price_make_the_bill_incomplete(show, tmp_path):
    put(tmp_path, "power", steady("m", range(0, 1440, 60), 3600, other=1000))
    page = show(tmp_path, site=put_spot_prices(tmp_path, START, 18), timezone="Europe/Berlin")
    assert tile(page, "energy")[2].endswith(", incomplete")
    assert "no price for the time of 6.00 kWh imported" in page.inner_text(".unpriced")


@pytest.mark.parametrize("zones", [{}, {"m": "+13:45"}])
def test_prices_by_local_time_need_a_zone(tmp_path, zones):
    put(tmp_path, "power", steady("m", [0], other=1))
    put_meters(tmp_path, zones=zones)
    with pytest.raises(InputError, match=r"timezone = .* under \[tariff\]"):
        write_report(tmp_path, site=site(tmp_path, TIME_OF_USE))


@pytest.mark.parametrize("is_creeping", [True, False])
def test_findings_follow_from_the_numbers_and_carry_their_trust(show, tmp_path, is_creeping):
    start, hours = 1_704_067_200, np.arange(60 * 24)  # January and February 2024, in UTC
    wobble = np.random.default_rng(0).uniform(-8, 8, 60).repeat(24)
    watts = {
        "always_on": np.full(len(hours), 100.0),
        "fridge": 40 + wobble + 20 * is_creeping * (hours >= 40 * 24),
        "dishwasher": 1000.0 * (hours % 24 == 12),
        "washer_dryer": 1000.0 * (hours % 24 == 12),
        "car_charger": 7000.0 * (hours % 24 == 1),
        "oven": 3000.0 * ((hours % 24 == 12) & (hours >= 31 * 24)),
    }
    put(tmp_path, "power", curves("m", 3600, start, **watts))
    skills = {"dishwasher": 0.9, "washer_dryer": 0.1, "fridge": 0.75}
    trust = [Trust(name, Skill(r, r, 0, r, 5, r)) for name, r in skills.items()]
    write_trust([TrustGroup(None, trust)], f"{tmp_path}/trust.json", LOCAL)
    page = show(tmp_path, site=site(tmp_path, TIME_OF_USE))
    found = {
        card.locator("h3").text_content(): card.text_content()
        for card in page.locator(".finding").all()
    }

    minutes = [datetime.fromtimestamp(start + 60 * k, UTC) for k in range(60 * 1440)]
    yearly = 876 * np.mean([time_of_use(minute)[0] for minute in minutes])
    assert f"100 W. That is 876 kWh a year, which costs €{yearly:.0f}." in found.pop("Standby")
    moving = found.pop("Dishwasher could run at cheaper hours")
    assert f"from 00:00, it would have cost €{60 * 0.0875:.2f}" in moving
    assert f"saves €{365 * (0.3217 - 0.0875):.0f} a year" in moving
    assert "Trust: good" in moving
    january, february = (part.mean() * 0.024 for part in np.split(sum(watts.values()), [31 * 24]))
    month = found.pop("Feb 2024 against Jan 2024")
    assert f"{february:.2f} kWh a day against {january:.2f}" in month
    assert "Oven, with 3.00 kWh a day" in month
    assert list(found) == ["Fridge uses more than it did"] * is_creeping
