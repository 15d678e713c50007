"""Writing simulated data as the files that a user would have."""

import csv
from pathlib import Path

import numpy as np
import pyarrow as pa
import soundfile
from pyarrow import csv as arrow_csv

from wattprint.data.simulator.home import Home, Use
from wattprint.schemas import PowerSeries, Waveform


def write_power(series: PowerSeries, path: Path, appliances: bool = True) -> None:
    """Write the time and the watts of mains as CSV, and those of the appliances if asked."""
    columns = {"mains": series.mains, **(series.appliances if appliances else {})}
    time = pa.array(series.index * series.interval_s, pa.timestamp("s", "UTC"))
    table = pa.table({"time": time} | {name: watts.round(2) for name, watts in columns.items()})
    path.parent.mkdir(parents=True, exist_ok=True)
    arrow_csv.write_csv(table, path)


def write_waveform(waveform: Waveform, path: Path) -> None:
    """Write a floating-point WAV file, with channels of volts and amperes for each phase."""
    path.parent.mkdir(parents=True, exist_ok=True)
    frames = np.stack([waveform.voltage, waveform.current], axis=-2).reshape(-1, len(waveform)).T
    soundfile.write(path, frames, round(waveform.sample_rate), "FLOAT")


def write_recordings(home: Home, folder: Path, takes: int = 8) -> Path:
    """Write ``takes`` recordings of each appliance switching on alone, in four groups.

    Returns:
        The path of the CSV file that lists the recordings.
    """
    rows = [("file", "appliance", "group")]
    for number, name in enumerate(home.loads):
        for take in range(takes):
            waveform = home.waveform([Use(name, 0.5, np.inf)], 2, take=1000 * (number + 1) + take)
            write_waveform(waveform, folder / name / f"{take}.wav")
            rows.append((f"{name}/{take}.wav", name, f"day_{take % 4}"))
    with open(folder / "recordings.csv", "w", newline="") as file:
        csv.writer(file).writerows(rows)
    return folder / "recordings.csv"
