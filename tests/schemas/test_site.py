from datetime import date

import pytest

from wattprint.schemas import InputError
from wattprint.schemas.inventory import KINDS, NamedLoad
from wattprint.schemas.site import Ratings, Tariff, load_site
from wattprint.schemas.site.tariff import Period


def site(tmp_path, text, encoding="utf-8"):
    (path := tmp_path / "site.toml").write_bytes(text.encode(encoding))
    return load_site(path)


def test_a_meter_overrides_only_what_it_names(tmp_path):
    found = site(
        tmp_path,
        """
        [battery]
        capacity_wh = 9500
        max_charge_w = 3600
        [meters."Flat 4"]
        max_discharge_w = 0
        [meters.shed.battery]
        capacity_wh = 750.5
        """,
    )
    assert found.ratings("other") == found.ratings("flat 4") == Ratings(9500, 3600)
    assert found.ratings("Flat 4") == Ratings(9500, 3600, 0)
    assert found.ratings("shed") == Ratings(750.5, 3600)


def test_it_may_be_typed_in_notepad(tmp_path):
    found = site(tmp_path, '[Battery]\r\nCapacity_Wh = "500"\r\n', "utf-8-sig")
    assert found.battery == Ratings(500)


def test_appliances_and_loads_as_users_type_them(tmp_path):
    found = site(
        tmp_path,
        """
        Appliances = ["Refrigerator", "Washing machine", "dish-washer", "Pool pump"]
        [loads."Pool pump"]
        Watts = 1100
        minutes = "240"
        [meters.flat.appliances]
        Kettle = true
        dishwasher = false
        """,
    )
    home, flat = found.inventory_of("home"), found.inventory_of("flat")
    assert set(home.appliances) == set(KINDS)
    assert {k for k in KINDS if home.appliances[k]} == {"fridge", "washer_dryer", "dishwasher"}
    assert {k for k in KINDS if flat.appliances[k]} == {"fridge", "washer_dryer", "kettle"}
    assert home.loads == flat.loads == {"Pool pump": NamedLoad(1100, 240)}
    assert not found.rates_batteries


def test_forbidding_charging_gives_no_meter_a_battery(tmp_path):
    found = site(tmp_path, "charging_allowed = false\n[meters.shed]\ncharging_allowed = true")
    assert (found.forbids_charging("flat"), found.forbids_charging("shed")) == (True, False)
    assert not found.rates_batteries
    assert site(tmp_path, "[battery]\ncharging_allowed = false").forbids_charging("flat")
    assert not site(tmp_path, "").forbids_charging("flat")


def test_a_tariff_as_users_type_it(tmp_path):
    found = site(
        tmp_path,
        """
        [tariff]
        price = "0,32"
        Feed-In = 0.08
        prices = "spot.csv"
        [[tariff.periods]]
        name = "Night"
        from = "11:30 PM"
        to = 05:30:00
        price = 0.09
        days = ["Weekends", "Monday"]
        [[tariff.periods]]
        from = 16
        to = "24:00"
        months = "Nov - Feb"
        since = 2024-04-01
        feed_in = -0.01
        """,
    )
    night = Period(0.09, None, 1410, 330, (0, 5, 6))
    winter = Period(None, -0.01, 960, 0, months=(0, 1, 10, 11), since=date(2024, 4, 1))
    assert found.tariff == Tariff(
        "", 0.32, 0.08, None, (night, winter), None, f"{tmp_path}/spot.csv"
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[battery]\ncapacity_kwh = 5", "'capacity_kwh', which is none of capacity_wh"),
        ("capacity_wh = 5", "limits go under"),
        ("[battery]\ncapacity_wh = -5", r"\[battery\].*> 0.*capacity_wh"),
        ("[battery]\ncapacity_wh = nan", "capacity_wh"),
        ("[battery]\ncapacity_wh = 1,5", "line 2"),
        ("[meters.a]\nmin_round_trip = 80", r'\[meters."a"\].*<= 1'),
        ("[[battery]]\ncapacity_wh = 5", "one table"),
        ('appliances = ["sauna"]', "'sauna', which is none of fridge"),
        ('appliances = "fridge"', "must be a list"),
        ('[battery]\nappliances = ["fridge"]', "above the heading"),
        ("[loads.pump]\nwatts = 500", "'pump'.*minutes"),
        ("[loads.Other]\nwatts = 500\nminutes = 5", "needs another name"),
        ('charging_allowed = "no"', "must be true or false"),
        ('[tariff]\nprice = "32p"', "price is '32p'; write a plain number"),
        ('[tariff]\nprice = "1,250"', "write a plain number"),
        ("[tariff]\nvat = 0.19", "vat applies only to a file of prices"),
        ("[tariff.periods]\nprice = 1", r"each headed \[\[tariff.periods"),
        ('[[tariff.periods]]\nprice = 1\nfrom = "7:00"', "number 1 needs both from and to"),
        ("[[tariff.periods]]\nprice = 1\nfrom = 7.25\nto = 9", "from is '7.25'; write a time"),
        ("[[tariff.periods]]\nprice = 1\ndays = [1, 2]", "write names in English"),
        ("[[tariff.periods]]\nfrom = 7\nto = 9", "needs a price"),
        ("meters = 3", "meters must be tables"),
        ("a = " + "[" * 5000, "recursion"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=f"site.toml: .*{message}"):
        site(tmp_path, text)


def test_an_absent_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"nowhere\.toml: cannot read"):
        load_site(tmp_path / "nowhere.toml")


def test_kilowatt_hours_are_not_taken_for_watt_hours(tmp_path):
    with pytest.raises(InputError, match=r"for 9\.5 kWh, write 9500"):
        site(tmp_path, "[battery]\ncapacity_wh = 9.5")
