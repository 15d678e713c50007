"""What a fleet costs, in CPU time: meters in real time, passing ids, and many small files.

The stream's steps are driven without a broker, by a clock that the benchmark moves. So reading from
Kafka and sending to it are left out here; ``benchmarks.stream`` has those.
"""

import gc
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from benchmarks.harness import by_name, check, run_parts
from benchmarks.processes import run_command
from benchmarks.trained import disaggregator
from wattprint.data import Home, simulator
from wattprint.history.windows import Sampling
from wattprint.models import Starter, load_model
from wattprint.schemas.messages import ReadingBatch
from wattprint.schemas.records import FleetSeries
from wattprint.streaming.power import PowerStep
from wattprint.streaming.step import LiveSettings
from wattprint.transforms.power import disaggregate

START_S = 1_704_110_400


class Fleet:
    """A stream's step for power, with the model after it."""

    def __init__(self, model, out, early=True):
        self.model, self.now_s, self.rows = model, START_S, 0
        self.step = PowerStep(Sampling.of(model), out, LiveSettings(early=early), 0)

    def second(self, readings):
        """Pass one second with these readings, and return the CPU time that it took."""
        started, self.now_s = time.process_time(), self.now_s + 1
        for part in (
            self.step.take(ReadingBatch(readings), self.now_s, False),
            self.step.maintain(False),
        ):
            for window in part:
                if isinstance(window, FleetSeries):
                    self.rows += len(disaggregate(window, self.model).index)
        return time.process_time() - started


def _with_history(model, out, meters, early=True):
    fleet, watts = Fleet(model, out, early), Home(100).power(2).mains
    times = START_S - 60.0 * np.arange(26 * 60, 0, -1)
    for k in range(meters):
        history = np.column_stack([times, np.roll(watts, k)[: len(times)], times * 1e6])
        fleet.second([(f"meter-{k}", history.ravel().tolist())])
        fleet.now_s = START_S
    return fleet, watts


def real_time(meters=50, seconds=120):
    """Meters a core at 1 Hz, once each has a day of history."""
    met = []
    for name, model in ("starter", Starter.shipped()), ("stepnet", load_model(disaggregator())):
        for early in (True, False):
            with tempfile.TemporaryDirectory() as out:
                fleet, watts = _with_history(model, out, meters, early)
                names, busy = list(fleet.step.meters), []
                for second in range(60 + seconds):
                    now_s = float(fleet.now_s)
                    reading = now_s, float(watts[second // 60]), now_s * 1e6
                    busy.append(fleet.second([(name, reading) for name in names]))
                rate = meters * seconds / sum(busy[60:])
                met.append(check(f"{name}, early={early}: meters a core", rate, least=50_000))
    return all(met)


def memory(meters=500):
    """What each further meter holds, with a day of history and ten minutes of readings at 1 Hz."""
    with tempfile.TemporaryDirectory() as out:
        step = PowerStep(Sampling.of(Starter.shipped()), out, LiveSettings(), 0)
        times = START_S - np.r_[26 * 3600 : 720 : -60, 720:0:-1].astype(float)
        history = np.column_stack([times, np.full(len(times), 100), times * 1e6]).ravel().tolist()
        resident = []
        for part in range(3):
            batch = ReadingBatch([(f"meter-{part}-{k}", history) for k in range(meters)])
            list(step.take(batch, START_S, False))
            list(step.maintain(False))
            step.store_readings()
            gc.collect()
            resident.append(psutil.Process().memory_info().rss)
    return check("kB for each meter", (resident[2] - resident[1]) / meters / 1000, most=60)


def passing_ids(ids=30_000):
    """The longest that the stream goes without reading, while ids that each appear once pass.

    It ends once all are loaded and stored, and one in twenty has been given its row.
    """
    with tempfile.TemporaryDirectory() as out:
        fleet = Fleet(Starter.shipped(), out)
        busy = [fleet.second([(f"id-{k}", (START_S, 100.0, 0)) for k in range(ids)])]
        while fleet.rows < ids // 20:
            busy.append(fleet.second([]))
    return check("the longest pause, s", max(busy), most=10)


def many_files(hours=2000):
    """One meter at 10 s, as one file and as a file for each hour."""
    with tempfile.TemporaryDirectory() as name:
        folder, series = Path(name), Home(1).power(hours // 24 + 1, 10)
        simulator.write_power(
            series.take(slice(360 * hours)), folder / "one/m.csv", appliances=False
        )
        for hour in range(hours):
            rows = series.take(slice(360 * hour, 360 * hour + 360))
            simulator.write_power(rows, folder / f"many/{hour:04}.csv", appliances=False)
        one, many = (
            run_command(
                "backfill", folder / part, "--meter=m", f"--out={name}/{part}-out", one_core=True
            ).cpu_seconds
            for part in ("one", "many")
        )
    print(f"one file {one:.1f} s, {hours:,} files {many:.1f} s")
    return check("many files against one", many / one, most=1.5)


if __name__ == "__main__":
    sys.exit(run_parts(__doc__, by_name(real_time, memory, passing_ids, many_files)))
