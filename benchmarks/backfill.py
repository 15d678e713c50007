"""The backfill command on simulated archives, small and large, beside direct Python calls.

    python -m benchmarks.backfill [--scale N] [NAME...]

Each archive is run at its base size and at ten times that. The baseline reads the same files
and calls the same estimators in one warm process, and writes nothing.
"""

import argparse
import contextlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import soundfile
from pyarrow import csv
from threadpoolctl import threadpool_limits

from wattprint.data import Home, ReadOptions, discover, load_power, load_signatures, simulator
from wattprint.data.waveforms import recording_windows
from wattprint.evaluation import fit_disaggregator
from wattprint.models import HarmonicIdentifier, StepNet, save_model
from wattprint.signal.events import find_events


def power_files(folder, count):
    """Meters of two weeks at one minute, a file each."""
    for seed in range(30 * count):
        simulator.write_power(Home(seed).power(14), folder / f"{seed}.csv", appliances=False)


def power_fleet(folder, count):
    """The same meters in one file, in order of time."""
    homes = [Home(seed).power(14) for seed in range(30 * count)]
    columns = {
        "time": pa.array(np.repeat(homes[0].index * 60, len(homes)), pa.timestamp("s", "UTC")),
        "meter": np.tile([home.meter for home in homes], len(homes[0].index)),
        "mains": np.column_stack([home.mains for home in homes]).ravel().round(2),
    }
    csv.write_csv(pa.table(columns), folder / "fleet.csv")


def power_seconds(folder, count):
    """One meter at one second, 30 days."""
    simulator.write_power(Home().power(30 * count, 1), folder / "meter.csv", appliances=False)


def waveform_files(folder, count):
    """180 tables of two seconds at 30 kHz, like a tenth of PLAID."""
    home = Home(0, 120, 60)
    for take in range(180 * count):
        name = list(home.loads)[take % len(home.loads)]
        waveform = home.waveform([simulator.Use(name, 0.3, np.inf)], 2, 30_000, take)
        columns = {"voltage": waveform.voltage.round(2), "current": waveform.current.round(2)}
        csv.write_csv(pa.table(columns), folder / f"{take}.csv")


def waveform_long(folder, count):
    """One WAV file of 25 minutes at 30 kHz, with an event every four seconds."""
    home = Home()
    waveform = home.waveform(home.busy_spell(300), 300, 30_000)
    frames = np.column_stack([waveform.voltage, waveform.current])
    with soundfile.SoundFile(folder / "meter.wav", "w", 30_000, 2, "FLOAT", format="RF64") as audio:
        for _ in range(5 * count):
            audio.write(frames)


ARCHIVES = [power_files, power_fleet, power_seconds, waveform_files, waveform_long]


def run_command(*arguments):
    """Seconds, and the peak memory of the command with its helpers in MB."""
    start, peak = time.perf_counter(), 0
    command = [sys.executable, "-m", "wattprint", "backfill", *map(str, arguments)]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    while process.poll() is None:
        try:
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        except psutil.NoSuchProcess:
            continue
        with contextlib.suppress(psutil.TimeoutExpired):
            process.wait(0.25)
    if process.returncode:
        sys.exit(process.stderr.read().decode())
    return time.perf_counter() - start, peak / 1e6


def run_directly(folder, disaggregator, identifier):
    start, dataset = time.perf_counter(), discover(folder)
    with threadpool_limits(1, "blas"):
        for series in load_power(dataset.power) if dataset.power else []:
            disaggregator.predict(series.mains, series.index)
        for recording in dataset.recordings:
            for window in recording_windows(recording, ReadOptions(sample_rate=30_000)):
                identifier.predict(find_events(window).signatures)
    return time.perf_counter() - start


def main(root, names, scale):
    disaggregator = fit_disaggregator(StepNet(), [Home(1000).power(14)])
    found = load_signatures(discover(simulator.write_recordings(Home(), root / "train")).recordings)
    identifier = HarmonicIdentifier().fit(found.cycles, found.appliance)
    save_model(disaggregator, root / "power")
    save_model(identifier, root / "waveform")
    print("archive          size      MB  direct, s  one core, s  all cores, s  peak MB")
    for archive in ARCHIVES:
        for count in (1, scale) if not names or archive.__name__ in names else ():
            with tempfile.TemporaryDirectory(dir=root) as scratch:
                data = Path(scratch, "data")
                data.mkdir()
                archive(data, count)
                size = sum(file.stat().st_size for file in data.iterdir()) / 1e6
                direct_s = run_directly(data, disaggregator, identifier)
                common = data, "--sample-rate=30000", "--model", root / "power", "--model"
                common += root / "waveform", "--out"
                one_s, _ = run_command(*common, f"{scratch}/one", "--direct_num_workers=1")
                all_s, peak = run_command(*common, f"{scratch}/all")
            print(
                f"{archive.__name__:15}{count:5}x{size:8.0f}{direct_s:11.1f}{one_s:13.1f}"
                f"{all_s:14.1f}{peak:9.0f}",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--scale", type=int, default=10)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), arguments.names, arguments.scale)
