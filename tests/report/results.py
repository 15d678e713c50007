"""Results folders made by hand, and totals worked out from them row by row."""

import uuid
from collections import Counter, defaultdict
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from wattprint.io.commit import FolderWriter
from wattprint.io.parquet import partition, stage_table
from wattprint.io.storage import STORAGE
from wattprint.schemas import PowerSeries
from wattprint.schemas.alerts import Alert, Evidence, alerts_table
from wattprint.schemas.json_files import write_json
from wattprint.schemas.meters import BatteryRecord, MetersFile
from wattprint.schemas.results import EVENTS, POWER, pack_trajectories, power_table
from wattprint.schemas.site import Ratings

START = 1_711_756_800  # 2024-03-30, the day before Europe's clocks go forward
TIME = pa.timestamp("us", "UTC")
EXPORTED = "Exported"


def put(folder, result, *tables):
    """Write rows as a job does, with one file for each day."""
    for file in stage_table(pa.concat_tables(tables), result, f"{folder}/_staging"):
        STORAGE.replace(
            file.path, f"{folder}/{partition(result, file.day)}/{uuid.uuid4().hex}.parquet"
        )


def put_format1(folder, *tables):
    """Write rows of power as the first release did, with no interval."""
    table = pa.concat_tables(tables).select(["meter", "time", "appliance", "watts"])
    days = table["time"].cast(pa.int64()).to_numpy() // (86400 * 10**6)
    for day in np.unique(days).tolist():
        place = folder / partition("power", day)
        place.mkdir(parents=True, exist_ok=True)
        rows = table.filter(days == day).replace_schema_metadata({"wattprint.format_version": "1"})
        pq.write_table(rows, place / f"{uuid.uuid4().hex}.parquet")


def time(minute):
    return datetime.fromtimestamp(START + 60 * minute, UTC)


def put_meters(folder, **content):
    write_json(MetersFile(**content), f"{folder}/meters.json", STORAGE)


def put_batteries(folder, latest_minute, **records):
    """Write meters.json. Each record is a reason, a last minute, and whether it is measured."""
    batteries = {
        name: BatteryRecord(not reason, reason, time(minute), measured, Ratings(), time(minute))
        for name, (reason, minute, measured) in records.items()
    }
    put_meters(folder, batteries=batteries, latest=time(latest_minute))


def top_up(folder, result, table):
    """Write rows as a stream does: into the day's small file, if there is one."""
    writer = FolderWriter(str(folder), (0, 1))
    writer.add_only(list(stage_table(table, result, writer.staging)))


def power(meter, steps, interval_s=60, names=("fridge", "battery", "other"), start=START):
    """Return rows of noise, in which all but the first appliance are negative at times."""
    index = start // interval_s + np.asarray(steps)
    rng = np.random.default_rng([len(index), *meter.encode()[:8]])
    watts = {name: rng.uniform(-300 * bool(k), 900, len(index)) for k, name in enumerate(names)}
    return power_table(PowerSeries(meter, interval_s, index, sum(watts.values()), watts))


def steady(meter, minutes, interval_s=60, filled=False, **watts):
    """Return rows that start at these minutes, in which each appliance has a constant power."""
    rows = [
        (meter, (START + 60 * int(minute)) * 10**6, name, float(value), interval_s, "", filled)
        for minute in minutes
        for name, value in watts.items()
    ]
    return pa.Table.from_pylist([dict(zip(POWER.names, row, strict=True)) for row in rows], POWER)


def curves(meter, interval_s, start=START, **watts):
    """Return rows with no gap, from an array of watts for each appliance."""
    mains = sum(watts.values())
    index = start // interval_s + np.arange(len(mains))
    return power_table(PowerSeries(meter, interval_s, index, mains, watts))


def battery(meter, minutes, watts=700.0):
    times = pa.array((START + 60 * np.asarray(minutes)) * 1_000_000, TIME)
    return pa.table({"meter": [meter] * len(times), "time": times, "watts": [watts] * len(times)})


def events(meter, seconds, appliance="kettle"):
    count, wave = len(seconds), np.sin(np.arange(128) / 128 * 2 * np.pi)
    paths = pack_trajectories(np.tile([325 * wave, 12 * wave], (count, 1, 1)))
    columns = [[meter] * count, (np.asarray(seconds) * 1e6).astype(int), ["on"] * count]
    columns += [[appliance] * count, [0.9] * count, [1950.0] * count, paths]
    return pa.table(columns, pa.schema(list(EVENTS)[: len(columns)]))


def alert(meter, severity="warning", minute=600, **changes):
    time = START + 60 * minute
    fields = {
        "hazard": "fast_charge",
        "observed": 4500.0,
        "limit": 3000.0,
        "message": "It charged at 4,500 W.",
        "unit": "W",
        "since_ns": (time - 1800) * 10**9,
        "measured": False,
        "evidence": Evidence(time - 7200, 60, [0.0] * 80 + [None] * 10 + [4500.0] * 30),
    }
    return alerts_table([Alert(meter, time * 10**9, severity=severity, **fields | changes)])


def energy_wh(*tables, zone="UTC"):
    """Sum rows of power by meter, local date and appliance.

    What went to the grid is taken out of the negative appliances, and put under ``EXPORTED``.
    """
    intervals, total = defaultdict(dict), Counter()
    for row in (row for table in tables for row in table.to_pylist()):
        wh = row["watts"] * row["interval_s"] / 3600
        intervals[row["meter"], row["time"]][row["appliance"]] = wh
    for (meter, time), appliances in intervals.items():
        day = time.astimezone(ZoneInfo(zone)).date()
        exported = max(-sum(appliances.values()), 0)
        given_back = -sum(wh for wh in appliances.values() if wh < 0)
        for name, wh in appliances.items():
            total[meter, day, name] += wh * (1 - exported / given_back) if wh < 0 else wh
        if exported:
            total[meter, day, EXPORTED] += exported
    return total


def by(totals, *positions):
    """Sum totals over all parts of their keys but those at these positions."""
    result = Counter()
    for key, value in totals.items():
        kept = tuple(key[position] for position in positions)
        result[kept if len(kept) > 1 else kept[0]] += value
    return result
