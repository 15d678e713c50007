import pytest

from wattprint.data import ReadOptions
from wattprint.data.corrections import Correction, read_corrections
from wattprint.schemas import InputError
from wattprint.schemas.storage import LOCAL

BERLIN = ReadOptions(timezone="Europe/Berlin")
NOON = 1711796400


def read(tmp_path, text, options=BERLIN):
    (path := tmp_path / "marks.csv").write_text(text)
    return read_corrections(str(path), options, LOCAL)


@pytest.mark.parametrize(
    "text",
    [
        "start,end,appliance,on\n2024-03-30T11:00:00Z,2024-03-30T12:00:00Z,washer_dryer,1\n",
        "\ufeffON;Appliance;Start;End\r\n\r\nYes;Washer;30.03.2024 12:00;30.03.2024 13:00\r\n",
        f"My notes\n\nstart\tend\tappliance\ton\n{NOON}\t{NOON + 3600}\t washer \tTRUE\n\t\t\t\n",
    ],
)
def test_a_file_as_people_save_it(tmp_path, text):
    assert read(tmp_path, text) == [Correction("", NOON, NOON + 3600, "washer_dryer", True)]


def test_names_that_the_report_made_safe_for_a_spreadsheet(tmp_path):
    (row,) = read(tmp_path, f"meter,start,end,appliance,on\n'=a,{NOON},{NOON + 60},'+pump,0\n")
    assert (row.meter, row.appliance, row.on) == ("=a", "+pump", False)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (f"{NOON},{NOON},oven,1", "line 2: the end is not after the start"),
        (f"{NOON},soon,oven,1", "line 2: the time is not"),
        (f"{NOON},{NOON + 60},oven,maybe", "line 2: on must be 1 or 0"),
        (f"{NOON},{NOON + 60},Other,1", "line 2: the appliance needs a name"),
        ("2024-03-30 12:00,2024-03-30 13:00,oven,1", "line 2 .*add --timezone"),
    ],
)
def test_a_bad_row_is_named(tmp_path, row, message):
    with pytest.raises(InputError, match=f"marks.csv, {message}"):
        read(tmp_path, f"start,end,appliance,on\n{row}\n", ReadOptions())


def test_a_missing_column_is_named(tmp_path):
    with pytest.raises(InputError, match="has no column on"):
        read(tmp_path, f"start,end,appliance\n{NOON},{NOON + 60},oven\n")
