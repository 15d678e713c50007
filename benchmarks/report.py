"""Times the report command on simulated results, beside only reading the files with pyarrow.

    python -m benchmarks.report [--keep FOLDER] [NAME...]

The estimates are the simulator's appliances with noise of 3% while they run, which packs worse
than clean curves. Both sides run as a process of their own, so both pay for starting Python.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.processes import run_command, run_python
from wattprint.data import Home
from wattprint.schemas.alerts import SEVERITIES, Alert, Evidence, alerts_table
from wattprint.schemas.records import DAY_S, SECOND_NS
from wattprint.schemas.results import EVENTS, REJECTS, pack_trajectories, power_table

START_S = 1_704_067_200
HOMES = 25
TARIFF = """
[tariff]
timezone = "Europe/Berlin"
price = 0.32
feed_in = 0.08
periods = [{from = "23:30", to = "05:30", price = 0.09}, {days = "weekends", feed_in = 0.02}]
"""
ONLY_READ = """
import glob, sys, pyarrow.parquet as pq
for path in glob.glob(sys.argv[1] + "/*/date=*/*.parquet"):
    names = [n for n in pq.read_schema(path).names if n in ("meter", "appliance", "reason")]
    for batch in pq.ParquetFile(path, read_dictionary=names).iter_batches(1 << 18):
        pass
"""


def write(table, folder, result, day, name):
    """Write rows as a job does, into the partition of the day that is ``day`` after the start."""
    place = folder / result / f"date={np.datetime64(START_S // DAY_S + day, 'D')}"
    place.mkdir(parents=True, exist_ok=True)
    repeated = [n for n in table.column_names if n not in ("watts", "trajectory", "evidence")]
    table = table.unify_dictionaries().combine_chunks()
    options = {"compression": "zstd", "use_dictionary": repeated, "store_schema": False}
    pq.write_table(table, place / f"{name}.parquet", **options)


def write_power(folder, meters, days, rng):
    """Write the rows of ``power/``, with up to 80 meters in a file."""
    homes = [Home(seed).power(days) for seed in range(min(meters, HOMES))]
    for day in range(days):
        for first in range(0, meters, 80):
            tables = []
            for meter in range(first, min(first + 80, meters)):
                home = homes[meter % HOMES].take(slice(day * 1440, (day + 1) * 1440))
                watts = {n: w * rng.normal(1, 0.03, 1440) for n, w in home.appliances.items()}
                watts["other"] = home.mains - sum(watts.values())
                tables.append(power_table(replace(home, meter=f"home-{meter}", appliances=watts)))
            write(pa.concat_tables(tables), folder, "power", day, first)


def write_troubles(folder, meters, rng, alerts=5000, rows=1_000_000):
    """Add alerts with 720 points of evidence, ``rows`` events and rejects, and a time in 1970."""
    listed = []
    for k in range(alerts):
        end_s = START_S + DAY_S + 60 * k
        battery = np.where(np.arange(720) > 600, rng.normal(4500, 60, 720), 0).round(1)
        mains = (battery + rng.lognormal(5, 0.5, 720)).round(1)
        evidence = Evidence(end_s - 720 * 60, 60, battery.tolist(), mains.tolist())
        facts = "fast_charge", SEVERITIES[k % 3], 4500.0, 3000.0, "Charged at 4,500 W.", "W"
        end_ns, since_ns = end_s * SECOND_NS, (end_s - 7200) * SECOND_NS
        listed.append(Alert(f"home-{k % meters}", end_ns, *facts, since_ns, False, evidence))
    write(alerts_table(listed), folder, "alerts", 1, 0)
    phase, count = np.arange(128) / 128 * 2 * np.pi, rows // 20
    for part in range(20):
        time_us = (START_S + part * count // 10 + np.arange(count) // 10) * 1_000_000
        current = np.sin(phase - rng.random((count, 1))) + rng.normal(0, 0.01, (count, 128))
        cycles = np.stack([np.broadcast_to(325 * np.sin(phase), current.shape), current], axis=1)
        columns = [[f"home-{k % meters}" for k in range(count)], time_us, ["on"] * count]
        columns += [rng.choice(["fridge", "kettle", "light"], count), *rng.random((2, count))]
        columns.append(pack_trajectories(cycles))
        write(pa.table(columns, pa.schema(list(EVENTS)[: len(columns)])), folder, "events", 0, part)
        reasons = [f"it came {part * count + k} s too late" for k in range(count)]
        columns = [["topic"] * count, [f"offset {k}" for k in range(count)], reasons]
        write(pa.table([*columns, ["{}"] * count, time_us], REJECTS), folder, "rejects", 0, part)
    stray = pq.read_table(next(folder.glob("power/*/0.parquet")), partitioning=None)[:9]
    stray = stray.set_column(1, "time", pa.array([0] * 9, stray["time"].type))
    write(stray, folder, "power", -START_S // DAY_S, 0)


# Each case has its number of meters, its number of days, and whether troubles are added.
CASES = {
    "year": (1, 365, False),
    "fleet": (1000, 7, False),
    "troubled_year": (1, 365, True),
    "troubled_fleet": (1000, 7, True),
}


def simulate(folder, meters, days, troubled):
    rng = np.random.default_rng(0)
    write_power(folder, meters, days, rng)
    if troubled:
        write_troubles(folder, meters, rng)


def main(root, names):
    print(
        "results         M rows  read, s  CPU s  report, s  CPU s  peak MB  page MB  by time, CPU s"
    )
    for name in names or CASES:
        folder = root / name
        if not folder.exists():
            simulate(folder, *CASES[name])
        rows = sum(pq.read_metadata(path).num_rows for path in folder.glob("*/*/*.parquet"))
        read_s, _, read_cpu_s = run_python("-c", ONLY_READ, folder)
        wall_s, peak, cpu_s = run_command("report", folder)
        page = (folder / "report.html").stat().st_size / 1e6
        (site := root / "site.toml").write_text(TARIFF)
        timed_cpu_s = run_command("report", folder, "--site", site)[2]
        print(
            f"{name:15}{rows / 1e6:7.1f}{read_s:9.1f}{read_cpu_s:7.1f}{wall_s:11.1f}{cpu_s:7.1f}"
            f"{peak:9.0f}{page:9.2f}{timed_cpu_s:16.1f}",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=", ".join(CASES))
    parser.add_argument("--keep", type=Path, help="make the results here, or reuse them")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(arguments.keep or Path(scratch), arguments.names)
