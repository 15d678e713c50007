from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from wattprint.data.prices import read_prices
from wattprint.schemas import InputError
from wattprint.schemas.site import Tariff
from wattprint.schemas.storage import LOCAL

FIRST = datetime(2024, 10, 26, 12, tzinfo=UTC)  # Europe's clocks go back 13 hours later.
PRICES = np.random.default_rng(0).integers(-50, 400, 30) / 1000


def read(tmp_path, text, **settings):
    (path := tmp_path / "prices.csv").write_text(text)
    return read_prices(Tariff(prices=str(path), **settings), "Europe/Berlin", LOCAL)


def comma(value):
    return f"{value:.2f}".replace(".", ",")


@pytest.mark.parametrize(
    ("header", "row", "settings"),
    [
        ("time,price", lambda at, end, p: f"{at.isoformat()},{p}", {}),
        (
            "Börsenpreise\nDatum;Preis [ct/kWh]",
            lambda at, end, p: f"{at:%d.%m.%Y %H:%M};{comma(100 * p)}",
            {},
        ),
        (
            "Start,Area,Day-ahead Price (EUR/MWh)",
            lambda at, end, p: f"{at:%F %R},DE,{1000 * p:.1f}",
            {},
        ),
        (
            "value_exc_vat,value_inc_vat,valid_from,valid_to",
            lambda at, end, p: f"9,{100 * p:.2f},{at.astimezone(UTC):%FT%TZ},{end:%FT%TZ}",
            {"price_column": "Value inc VAT", "price_unit": "p/kWh"},
        ),
    ],
)
def test_prices_as_suppliers_save_them_across_a_repeated_hour(tmp_path, header, row, settings):
    starts = [FIRST + timedelta(hours=k) for k in range(len(PRICES))]
    lines = [
        row(start.astimezone(ZoneInfo("Europe/Berlin")), start + timedelta(hours=1), price)
        for start, price in zip(starts, PRICES, strict=True)
    ]
    found = read(tmp_path, "\n".join([header, *lines]), **settings)
    assert found.start_s.tolist() == [start.timestamp() for start in starts]
    assert set(found.stop_s - found.start_s) == {3600}
    assert found.price == pytest.approx(PRICES)
    assert np.isnan(found.feed_in).all()


def test_a_blank_stays_unpriced_and_only_import_is_taxed(tmp_path):
    rows = [f"2024-06-01 {hour:02}:00,{',' if hour == 4 else '0.1,0.05'}" for hour in range(9)]
    found = read(tmp_path, "\n".join(["time,price,feed_in", *rows]), markup=0.1, vat=0.5)
    assert (found.stop_s - found.start_s).tolist() == [3600] * 8
    assert (found.price, found.feed_in) == (pytest.approx([0.3] * 8), pytest.approx([0.05] * 8))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,price\n2024-06-01 00:00,24.5\n2024-06-01 01:00,22", "names no unit.*price_unit"),
        ("time,a,b\n2024-06-01 00:00,1,2\n2024-06-01 01:00,1,2", "which of 'a', 'b'"),
        ("time,price\n2024-06-01 00:00,1\n2024-06-01 00:00,2", "two different prices"),
        ("time,price\n2024-06-01 00:00,1\n2024-06-01 01:00,1\n2024-06-01 02:00,x", "line 4"),
        ("time,price\n01/02/2024 00:00,1\n01/02/2024 01:00,1", "day_first = true or false"),
        ("time,price,sell\n2024-06-01 00:00,€0.1,1\n2024-06-01 01:00,€0.2,1", "plain numbers"),
        ("time,price\n2024-06-01 00:00,1", "a single price"),
    ],
)
def test_a_doubt_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=rf"prices\.csv.*{message}"):
        read(tmp_path, text)
