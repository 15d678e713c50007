"""Waveform meters as they are installed: export, three phases, sums of loads, devices and energy.

    python -m benchmarks.panels --data FOLDER [--only PART...]

The currents are HFHAD's real recordings, mixed as ``benchmarks.mixing`` describes. They come from
its late groups, and the identifier learns from the early ones. Exits with 1 if a target is missed.
"""

import sys
import tempfile
import time
from collections import Counter
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from sklearn.metrics import adjusted_rand_score

from benchmarks import mixing
from benchmarks.harness import by_name, check, run_parts
from benchmarks.waveform_sets import LATE, hfhad, plaid_cycles
from testkit.results import read
from wattprint.data import Home, discover
from wattprint.data.simulator import write_waveform
from wattprint.models import HarmonicIdentifier, LoadKinds, StepNet
from wattprint.models.waveforms.following import Block, Followed, LoadFollower, MeterLoads
from wattprint.models.waveforms.following.devices import Devices
from wattprint.models.waveforms.harmonics.spectra import Spectra
from wattprint.pipelines import backfill
from wattprint.schemas import Waveform
from wattprint.schemas.records import UNKNOWN
from wattprint.signal.events import find_events
from wattprint.signal.windows import WaveformWindowing


@cache
def prepared(data):
    """The identifier, and twelve recordings of each appliance that it has not seen."""
    takes, signatures = {}, hfhad(data)
    for recording in discover(data / "hfhad").recordings[::3]:
        if recording.group in LATE and len(takes.setdefault(recording.appliance, [])) < 12:
            takes[recording.appliance].append(mixing.recorded_cycles(recording))
    return HarmonicIdentifier().fit(*signatures[~np.isin(signatures.group, LATE)].examples), takes


def followed(waveform, model):
    """The final events of a recording, from the same steps as a backfill's but without Beam."""
    follower, state, found = LoadFollower(model), MeterLoads(), Followed(waveform.meter)
    for window in WaveformWindowing().windows(waveform):
        events = find_events(window)
        names, confidence = model.identify(events.signatures, model.features(events.signatures))
        named = replace(events, appliance=names, confidence=confidence)
        follower.follow(state, Block.of(named), found)
    follower.flush(state, found)
    return [event for _, event in found.events]


def on_three_phases(takes, rng):
    """Each appliance is on a phase of its own, and the water heater on all three, a third each."""
    truth = list(mixing.schedule(sorted(takes), 60, rng))
    phase_of = {name: k % 3 for k, name in enumerate(sorted(takes))}
    thirds = takes | {"water_heater": [t * [[[1]], [[1 / 3]]] for t in takes["water_heater"]]}
    phases = []
    for phase in range(3):
        own = [e for e in truth if e[2] == "water_heater" or phase_of[e[2]] == phase]
        one = mixing.play(thirds, own, rng, truth[-1][0] + 3)[0]
        phases.append(np.roll([one.voltage, one.current], round(phase * 128 / 3), axis=1)[:, 128:])
    voltage, current = np.stack(phases, axis=1)
    return Waveform("mix", 6400, voltage, current, 20_000_000), truth


def events(data):
    model, takes = prepared(data)

    def beside(solar_w, direction=1):
        def make(takes, rng):
            waveform, truth = mixing.mix(takes, 60, rng)
            solar = solar_w * waveform.voltage / waveform.voltage.var()
            return replace(waveform, current=direction * (waveform.current - solar)), truth

        return make

    cases = {
        "Importing": beside(0),
        "Exporting throughout, beside 4 kW of solar": beside(4000),
        "Exporting at times, beside 1 kW": beside(1000),
        "A reversed clamp": beside(0, -1),
        "A reversed clamp, beside 1 kW": beside(1000, -1),
        "Three phases": on_three_phases,
    }
    met = []
    for title, make in cases.items():
        hits = total = 0
        for seed in range(15):
            waveform, truth = make(takes, np.random.default_rng(seed))
            found = [(e.time_ns / 1e9, e.change, e.appliance) for e in followed(waveform, model)]
            hits, total = hits + 2 * mixing.matches(found, truth), total + len(found) + len(truth)
        met.append(check(f"{title}, event F1", hits / total, 0.99))
    return all(met)


def sums(data):
    """Loads that all run from the start. In the last case, the model does not know one of them."""
    (model, takes), signatures, rng = prepared(data), hfhad(data), np.random.default_rng(0)
    stranger = "washing_machine"
    known = ~np.isin(signatures.group, LATE) & (signatures.appliance != stranger)
    without = HarmonicIdentifier().fit(*signatures[known].examples)
    for size, extra in (1, []), (2, []), (3, []), (1, [stranger]):
        counts = Counter()
        for _ in range(100):
            names = list(rng.choice(sorted(set(takes) - set(extra)), size, replace=False))
            waveform = mixing.play(takes, [(0, "on", n) for n in names + extra], rng, 1)[0]
            told = {e.appliance for e in followed(waveform, without if extra else model)}
            counts.update(right=len(told & set(names)), told=len(told - {UNKNOWN}))
        title = f"{size} known and {len(extra)} unknown running"
        check(f"{title}, share told", counts["right"] / (100 * size))
        check(f"{title}, share of names that are right", counts["right"] / counts["told"])


def devices(data):
    def show(title, truth, names):
        shared = sum(max(Counter(names[truth == label]).values()) for label in set(truth))
        rand = adjusted_rand_score(truth, names)
        return check(f"{title}, Rand index {rand:.2f}, usual name", shared / len(names), 0.95)

    truth, names = [], []
    waveform, switched = mixing.mix(prepared(data)[1], 600, np.random.default_rng(0))
    for event in followed(waveform, LoadKinds()):
        for time_s, _, appliance in switched:
            if abs(event.time_ns / 1e9 - time_s) < mixing.MATCH_S:
                truth.append(appliance)
                names.append(event.appliance)
    met = show(f"HFHAD, {len(names)} mixed events", np.array(truth), np.array(names))
    # The odd rows are switch-offs. The even ones are each the first cycle of an inrush.
    cycles, meter = plaid_cycles(data)[np.arange(250) % 2 == 1], Devices()
    pairs = zip(Spectra.of(cycles.cycles).table(), LoadKinds().predict(cycles.cycles), strict=True)
    names = np.array([meter.name(spectrum, kind, (), ()) for spectrum, kind in pairs])
    return show("PLAID's odd cycles", cycles.appliance, names) and met


def energy(data):
    """Three hours through a backfill, against the default power model trained on sub-meters.

    That model is trained on a week of the same appliances and the same kind of schedule.
    """
    (model, takes), rng = prepared(data), np.random.default_rng(0)
    names, apart_s, week_s = sorted(takes), (20, 200), 7 * 86_400
    week = np.zeros((week_s, len(names)), np.float32)
    for time_s, change, name in mixing.schedule(names, week_s // 100, rng, apart_s):
        take = takes[name][rng.integers(len(takes[name]))]
        watts = np.mean(take[1] * take[0] * 175 / take[0].std())
        week[int(time_s) :, names.index(name)] = watts * (change == "on")
    week = week.reshape(-1, 60, len(names)).mean(axis=1)
    power_model = StepNet().fit(week.sum(axis=1), week, appliances=names)

    truths, both, alone = [], [], []
    for _ in range(3):
        switched = [e for e in mixing.schedule(names, 50, rng, apart_s) if e[0] < 3590]
        waveform, watts = mixing.play(takes, switched, rng, 3600)
        truth = np.column_stack([watts[name].reshape(60, -1).mean(axis=1) for name in names])
        with tempfile.TemporaryDirectory() as folder:
            write_waveform(waveform, path := Path(folder) / "mix.wav")
            backfill(path, [model, power_model], out := Path(folder) / "out")
            rows = read(out, "power").to_pylist()
        both.append([[r["watts"] for r in rows if r["appliance"] == name] for name in names])
        alone.append(power_model.predict(truth.sum(axis=1)))
        truths.append(truth)
    truth, both, alone = np.vstack(truths), np.hstack(both).T, np.vstack(alone)
    errors = {}
    for title, found in {"both branches": both, "the power branch alone": alone}.items():
        missed = abs(found.sum(axis=0) - truth.sum(axis=0))
        print(dict(zip(names, (missed / truth.sum(axis=0)).round(3).tolist(), strict=True)))
        errors[title] = missed.sum() / truth.sum()
        check(f"{title}, mean error of a minute in watts", abs(found - truth).mean())
        check(f"{title}, share of the energy that is wrong", errors[title])
    return errors["both branches"] < min(0.05, errors["the power branch alone"] / 2)


def cost(data):
    """CPU time for ten minutes of a simulated home, with as many events on each phase."""
    home = Home(0)
    phases = [home.waveform(home.busy_spell(600, k), 600, take=k) for k in range(3)]
    three = Waveform("m", 6400, [p.voltage for p in phases], [p.current for p in phases])
    seconds = {1: [], 3: []}
    for waveform in [phases[0], three] * 6:
        start_s = time.process_time()
        followed(waveform, LoadKinds())
        seconds[waveform.phases].append(time.process_time() - start_s)
    check("One phase, times faster than real time", 600 / min(seconds[1]))
    return check("Three phases against one", min(seconds[3]) / min(seconds[1]), most=3.3)


if __name__ == "__main__":
    sys.exit(run_parts(__doc__, by_name(events, sums, devices, energy, cost), data=True))
