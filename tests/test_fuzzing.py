"""Damaged files, messages and models give a result or a plain error, and nothing else.

WATTPRINT_FUZZ_ROUNDS=100 makes the run a hundred times as long.
"""

import contextlib
import gzip
import io
import itertools
import json
import os
import shutil
import zipfile
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.data.test_formats import green_button, nem12, workbook, zipped
from tests.helpers import heaters
from tests.nilmtk_file import write_nilmtk
from tests.power_files import table
from wattprint.data import Home, ReadOptions, discover, load_power, read_waveform
from wattprint.data.power import ReadingBlock, read_power_file
from wattprint.data.survey import survey_power
from wattprint.evaluation import fit_disaggregator
from wattprint.models import METHODS, load_model, save_model
from wattprint.models.saving.folder import checksum
from wattprint.schemas import InputError, ModelError, frames, messages, result_messages
from wattprint.schemas.records import LAST_S, MAX_VALUE
from wattprint.schemas.storage import LOCAL

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

ROUNDS = int(os.environ.get("WATTPRINT_FUZZ_ROUNDS", "1"))
PIECES = [
    *(b"\0", b"\xff\xff\xff\x7f", b"\n", b"\r", b",", b";", b'"', b"-", b".", b" ", b"[", b"{"),
    *(b"1e999", b"1e300", b"9" * 25, b"NaN", b"null", b"unknown", b"kWh", b"time", b"meter"),
    *(b"\x00\x00\x80\x7f", "é".encode()),
]
ODD = [0, -1, 7, 10**9, 10**30, 1e-300, 1e300, "", "x", None, True, [], [1, 2], {"a": 1}]
NAMES = [
    *["mains", "battery", "meter", "entity_id", "state", "value", "unit", "series", "date", ""],
    *["Import kWh", "Export kWh", "L1 W", "L2 W", "Solar W", "Load W", "Grid kW", "oven", "soc"],
    *["end", "hour", "kWh", "Net kWh", "Production W", "Type", "device id"],
]
TIMES = ["{}0", "17000{}0000", "2024-10-27 0{}:00", "19{}0-01-01T00:00Z", "1{}/01/2024", "0{}:30"]
TIMES += ["2024-0{}", "2024102{}", "2024-03-0{0} to 2024-04-0{0}"]
CELLS = ["0", "1", "2.5", "-300", "900", "1e9", "", "unknown", "grid_power", "kWh", "3 kW", "a"]
CELLS += ["65535", "export", "2024-10-28"]
TEXTS = {
    "plain": "meter," + table("time,mains,oven", *["1.5,2"] * 9).replace("\n2", "\na,2"),
    "counter": table("time,Import kWh,Export kWh", *(f"{900 + k},7" for k in range(9)), minutes=9),
    "local": "UOM;kWh\nDatum;Zeit;Verbrauch\n"
    + "".join(f"27.10.2024;0{k}:00;0,{9 - k % 3}\n" for k in (0, 1, 2, 2, 3, 4)),
    "log": "".join(
        f"sensor.{name}_power,{100 * k},13/03/2024 1:0{k}:30 PM\n"
        for name in ("grid", "battery")
        for k in range(5)
    ),
    "nem12": nem12(("4000000001", "E1", "kWh", 60, 0.5), ("4000000001", "B1", "Wh", 30, 7)),
    "days": "Date,"
    + ",".join(f"{k}:00 kWh" for k in range(24))
    + "".join(f"\n2024-10-2{day}," + "2,1," * 12 for day in (6, 7)),
    "hours": "Fecha;Hora;kWh\n" + "".join(f"27/10/2024;{k + 1};{3 - k % 3}\n" for k in range(25)),
    "bills": "Period,kWh\n" + "".join(f"1.{k}.2024 - 28.{k}.2024,{90 - k}\n" for k in range(1, 6)),
    "scope": "Source,CH1,CH2\nSecond,Volt,Volt\n" + "".join(f"0.00{k}0,{k},1\n" for k in range(9)),
}


def damaged(content, count):
    random = np.random.default_rng(0)
    for _ in range(count * ROUNDS):
        data = bytearray(content)
        for _ in range(random.integers(1, 4)):
            at, other = random.integers(0, len(data) + 1, 2)
            piece = [PIECES[random.integers(len(PIECES))], random.bytes(1), data[other:][:40], b""]
            piece = piece[random.integers(4)]
            data[at : at + random.choice([0, 1, len(piece), len(piece), 30])] = piece
        yield bytes(data)


def sample(name, folder):
    if name == "a.h5":
        return write_nilmtk(folder / name).read_bytes()
    if name == "a.parquet":
        buffer = io.BytesIO()
        pq.write_table(
            pa.table({"time": [0, 60], "mains": [1.0, 2.0], "meter": ["a", "b"]}), buffer
        )
        return buffer.getvalue()
    if name.endswith(".xlsx"):
        return workbook()
    if name.endswith(".zip"):
        return zipped({"a.csv": TEXTS["plain"], "b.csv": TEXTS["counter"]})
    if name.endswith(".xml"):
        return green_button((1, 72, 0, 900, [5, 1, 3]), (19, 72, -3, 900, [0, 700, 0])).encode()
    text = TEXTS[name.partition(".")[0]].encode()
    return gzip.compress(text, mtime=0) if name.endswith(".gz") else text


def read_all(path):
    options = ReadOptions(timezone="Europe/Berlin")
    dataset = discover(path, options=options)
    for recording in dataset.recordings:
        list(read_waveform(recording, options))
    for file in dataset.power:
        for block in read_power_file(file, appliances=True):
            if isinstance(block, ReadingBlock):
                assert 0 <= block.time_ns.min() <= block.time_ns.max() < (LAST_S + 86_400) * 10**9
                assert not any(np.isinf(watts).any() for watts in block.watts.values())


@pytest.mark.parametrize(
    "name",
    [*(f"{n}.csv" for n in TEXTS), "log.csv.gz", "a.parquet", "a.h5", "a.xlsx", "a.zip", "a.xml"],
)
def test_readers(tmp_path, name):
    content, path, refusals = sample(name, tmp_path), tmp_path / name, []
    path.write_bytes(content)
    read_all(path)
    for data in damaged(content, 25):
        path.write_bytes(data)
        try:
            read_all(path)
        except InputError as error:
            refusals.append(str(error))
    assert all(name in refusal for refusal in refusals)


def test_the_parts_of_a_workbook(tmp_path):
    """Damage to the file as a whole seldom gets past the zip format's checksums."""
    with zipfile.ZipFile(io.BytesIO(workbook())) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    refusals = []
    for name, content in members.items():
        for data in damaged(content, 15 if "sheet" in name else 1):
            (tmp_path / "a.xlsx").write_bytes(zipped(members | {name: data}))
            try:
                read_all(tmp_path / "a.xlsx")
            except InputError as error:
                refusals.append(str(error))
    assert refusals
    assert all("a.xlsx" in refusal for refusal in refusals)


@settings(max_examples=60 * ROUNDS)
@given(
    names=st.lists(st.sampled_from(NAMES), min_size=1, max_size=4),
    times=st.sampled_from(TIMES),
    rows=st.lists(st.tuples(st.integers(0, 9), *[st.sampled_from(CELLS)] * 4), max_size=12),
    unit=st.sampled_from([None, "kW", "Wh"]),
    energy=st.sampled_from([None, "counter", "ending"]),
)
def test_any_mix_of_columns(tmp_path, names, times, rows, unit, energy):
    lines = [["time", *names], *([times.format(k), *cells[: len(names)]] for k, *cells in rows)]
    (tmp_path / "m.csv").write_text("\n".join(map(",".join, lines)))
    options = ReadOptions(timezone="Europe/Berlin", unit=unit, energy=energy)
    with contextlib.suppress(InputError):
        files = discover(tmp_path, options=options).power
        for series in load_power(files, on_reject=lambda reject: None):
            assert np.isfinite(series.mains).all()
        survey_power(files, LOCAL)


def test_message_decoders():
    outcomes = Counter()
    readings = b'{"version":1,"time":["2024-03-01T12:00:00Z",1709294460],"mains":[1.5,2]}'
    for data in damaged(readings, 3000):
        result_messages.decode_id(data)
        with contextlib.suppress(InputError):
            messages.decode_meter(data)
            mains, _, _ = messages.decode_readings(data)
            for seconds, watts, _ in itertools.batched(mains, 3, strict=True):
                assert (0 <= seconds < LAST_S, abs(watts) <= MAX_VALUE) == (True, True)
            outcomes["readings"] += 1
    for data in damaged(frames.encode_frame(heaters([(0, 500)], 0.001)), 3000):
        with contextlib.suppress(InputError):
            frame = frames.decode_frame("m", data)
            assert np.isfinite([frame.voltage, frame.current]).all()
            outcomes["frames"] += 1
    assert min(outcomes["readings"], outcomes["frames"]) > 0


def altered(description, arrays, random):
    """Changes that a checksum made afterwards would not show."""
    description, arrays = json.loads(json.dumps(description)), dict(arrays)
    settings, name = description["settings"], random.choice(sorted(arrays))
    value = ODD[random.integers(len(ODD))]
    match random.integers(5):
        case 0:
            settings[random.choice(sorted(settings))] = value
        case 1:
            description[random.choice(["appliances", "sampling", "scores", "method"])] = value
        case 2:
            array = np.atleast_1d(arrays[name])
            arrays[name] = [array[:0], array[1:], array[None], array.astype(str)][
                random.integers(4)
            ]
        case 3:
            arrays[name] = np.full_like(arrays[name], random.choice([np.nan, 0, -1, 1e30]))
        case 4:
            del arrays[name]
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    parts = (description[key] for key in ("method", "settings", "appliances"))
    description["checksum"] = checksum(*parts, buffer.getvalue())
    return json.dumps(description).encode(), buffer.getvalue()


@pytest.mark.parametrize("kind", ["power", "waveform", "fhmm"])
def test_model_loader(folders, tmp_path, kind):
    if kind in folders:
        shutil.copytree(folders[kind], tmp_path, dirs_exist_ok=True)
    else:
        save_model(fit_disaggregator(METHODS[kind](), [Home().power(1)]), tmp_path)
    text, content = ((tmp_path / name).read_bytes() for name in ("model.json", "arrays.npz"))
    description, arrays = json.loads(text), dict(np.load(io.BytesIO(content)))
    random, refused = np.random.default_rng(0), 0
    cases = [
        ((data, content) for data in damaged(text, 30)),
        ((text, data) for data in damaged(content, 3)),
        (altered(description, arrays, random) for _ in range(40 * ROUNDS)),
    ]
    for case in (case for group in cases for case in group):
        for name, data in zip(("model.json", "arrays.npz"), case, strict=True):
            (tmp_path / name).write_bytes(data)
        try:
            load_model(tmp_path)
        except ModelError:
            refused += 1
    assert refused > 40
