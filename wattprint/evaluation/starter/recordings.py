"""Real appliances for the households that the network learns from, and real homes to score it.

``docs/starter.md`` credits the data sets, and gives the layout of their folder.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from wattprint.data import discover, load_power
from wattprint.data.simulator.households.trace import Appliance, Dice, Trace
from wattprint.schemas import PowerSeries
from wattprint.schemas.inventory import kind_in
from wattprint.signal.grid import to_grid, values_at
from wattprint.signal.runs import consecutive_runs

_STEP_S = 30
_ROLES = {
    "washing_machine": "washer",
    "washer_dryer": "washer",
    **{name: name for name in ("fridge", "freezer", "microwave", "kettle", "dishwasher", "dryer")},
}
"""The simulated appliance that each label can stand in for. Any other label is an unlisted load."""
_UNSOUND = {"house_4 freezer", "house_4 kitchen_appliances", "house_5 kettle", "water_boiler"}
_UNSOUND |= {"house_5_1s microwave", "ampds_1 washer_dryer"}
"""These sub-meters fed several appliances, or only a part of theirs."""
_USES = {
    "kettle": (1, (0.5, 7), 1200),
    "microwave": (4, (0.5, 25), 400),
    "dishwasher": (25, (30, 240), 1200),
    "washer": (10, (25, 330), 250),
    "dryer": (10, (20, 240), 400),
}
"""The minutes of pause that end a use, the range of its minutes, and the least watts at its peak.
Other appliances are replayed as whole stretches of time."""
_IDLE_W = 12
_LEAST_STRETCH_MIN = 360
_SCORED_MINUTES = 60 * 1440


@dataclass(frozen=True)
class Recordings:
    """Real devices by their role in a household.

    A device is a list of clips, each an array of watts at steps of half a minute.
    """

    devices: dict[str, list[list[np.ndarray]]]

    @classmethod
    def read(cls, folder: Path) -> Recordings:
        """Read the plugs' traces in a data folder."""
        devices = defaultdict(list)
        for path in sorted(folder.glob("traces/*/*.parquet")):
            for label, time_ns, watts in _plugs(path):
                if _UNSOUND.isdisjoint([label, f"{path.stem} {label}"]):
                    role = _ROLES.get(label, "")
                    if clips := _clips(*to_grid(time_ns, watts, _STEP_S), role):
                        devices[role].append(clips)
        return cls(dict(devices))

    def stand_in(self, role: str, simulated: Appliance, dice: Dice) -> Appliance:
        """Draw a real device for a role, a little stronger or slower than it was recorded."""
        clips, scale = (
            dice.choice(self.devices[role]),
            dice.about(1, 0.2 if role == "fridge" else 0.08),
        )
        if role == "kettle":  # Kettles are stronger in Britain than where most were recorded.
            scale = dice.uniform(1850, 3050) / np.median([clip.max() for clip in clips])
        step_min = _STEP_S / 60 * dice.about(1, 0.15)

        def use(trace: Trace) -> None:
            clip = dice.choice(clips)
            first = 0 if role in _USES else dice.randrange(len(clip) // 2)
            trace.play(scale * clip[first:][:5000], step_min * dice.about(1, 0.04))

        return simulated._replace(use=use, per_day=simulated.per_day if role in _USES else math.inf)


def scored_homes(folder: Path) -> list[PowerSeries]:
    """Return the real homes that a model is scored on, each for up to 60 days.

    Those of a longer one end where all of its sub-meters last read. Unsound ones are left out.
    """
    homes = [_read_home(path) for path in sorted(folder.glob("homes/*.parquet"))]
    homes += [
        load_power(discover(path).power)[0] for path in sorted(folder.glob("redd/full_rate/*"))
    ]
    scored = []
    for home in homes:
        by_kind: dict[str, np.ndarray] = {}
        for label, watts in home.appliances.items():
            if (kind := kind_in(label)) and f"{home.meter} {kind}" not in _UNSOUND:
                by_kind[kind] = by_kind.get(kind, 0) + watts
        stop = np.flatnonzero(np.isfinite(list(by_kind.values())).all(axis=0))[-1] + 1
        first = max(stop - _SCORED_MINUTES, 0)
        scored.append(replace(home, appliances=by_kind).take(slice(first, first + _SCORED_MINUTES)))
    return scored


def _read_home(path: Path) -> PowerSeries:
    """Return the minute means of a home's mains, and of its sub-meters under their kinds' names."""
    table = pq.read_table(path)
    time_ns = table["time"].to_numpy().astype("datetime64[ns]").view(np.int64)
    index, mains = to_grid(time_ns, table["mains"].to_numpy(), 60)
    appliances = {
        kind: values_at(to_grid(time_ns, table[label].to_numpy(), 60), index)
        for label in table.column_names
        if (kind := kind_in(label))
    }
    return PowerSeries(path.stem, 60, index, mains, appliances)


def _plugs(path: Path) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Yield the label, the times and the watts of each device in a file."""
    table = pq.read_table(path)
    time_ns = table["time"].to_numpy().astype("datetime64[ns]").view(np.int64)
    if "device" in table.column_names:
        devices = table["device"].to_pandas().to_numpy(str)
        for device in np.unique(devices):
            rows = devices == device
            yield path.stem, time_ns[rows], table["watts"].to_numpy()[rows]
    else:
        for label in sorted({*table.column_names} - {"time"}):
            yield label, time_ns, table[label].to_numpy()


def _clips(index: np.ndarray, watts: np.ndarray, role: str) -> list[np.ndarray]:
    """Cut a device's readings into its uses, or into stretches without a long gap."""
    steps_per_min, watts = 60 // _STEP_S, watts.clip(0, 3500 if role != "fridge" else 500)
    pause_min, (least_min, most_min), least_w = _USES.get(
        role, (5, (_LEAST_STRETCH_MIN, math.inf), 0)
    )
    active = index[watts > _IDLE_W + np.median(watts)] if role in _USES else index
    clips = []
    for first, stop in consecutive_runs(active, pause_min * steps_per_min) if len(active) else ():
        clip = np.interp(np.arange(active[first], active[stop - 1] + 1), index, watts)
        if least_min <= len(clip) / steps_per_min <= most_min and clip.max() >= least_w:
            clips.append(clip.astype(np.float32))
    return clips
