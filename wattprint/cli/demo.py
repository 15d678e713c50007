"""The ``demo`` command, which runs a simulated home through the same steps as a real one."""

from pathlib import Path

import pyarrow as pa
import pyarrow.dataset

from wattprint import evaluation
from wattprint.cli.backfill import print_summary
from wattprint.cli.scores import print_scores
from wattprint.cli.terminal import progress, say
from wattprint.data import Home, discover, load_power, load_signatures, simulator
from wattprint.models import HarmonicIdentifier, HomeModel, save_model
from wattprint.pipelines import backfill
from wattprint.report import write_report

_TRAIN_DAYS, _TEST_DAYS, _SECONDS = 14, 3, 90
_STUCK_HOURS = 6
_MATCH_S = 0.1


def run_demo(out: Path) -> None:
    """Simulate a home, train both models, backfill, and write the report, all under ``out``."""
    home, data, models = Home(), out / "data", out / "models"
    say(f"A simulated home: {_TRAIN_DAYS} days to train on, then {_TEST_DAYS} days of mains alone")
    say(f"and {_SECONDS} s of waveforms. On the last night, its battery's charger sticks.")
    say("The first run also compiles, which takes half a minute.")
    say()
    with progress() as show_progress:
        show_progress("Simulating and training", 0, 3)
        power, uses = home.power(_TRAIN_DAYS + _TEST_DAYS), home.busy_spell(_SECONDS)
        later = simulator.stick_charger(power.take(slice(_TRAIN_DAYS * 1440, None)), _STUCK_HOURS)
        inputs = [data / "home_mains.csv", data / "home_waveform.wav"]
        simulator.write_power(power.take(slice(_TRAIN_DAYS * 1440)), data / "submetered.csv")
        simulator.write_power(later, inputs[0], appliances=False)
        simulator.write_waveform(home.waveform(uses, _SECONDS), inputs[1])
        recordings = simulator.write_recordings(home, data / "recordings")

        show_progress("Simulating and training", 1, 3)
        meters = load_power(discover(data / "submetered.csv").power)
        disaggregator = evaluation.fit_disaggregator(HomeModel(), meters)
        save_model(disaggregator, models / "power")
        show_progress("Simulating and training", 2, 3)
        signatures = load_signatures(discover(recordings).recordings)
        identifier = HarmonicIdentifier().fit(*signatures.examples)
        save_model(identifier, models / "waveform")
        show_progress("Simulating and training", 3, 3)
        summary = backfill(
            inputs, [models / "power", models / "waveform"], out, progress=show_progress
        )

    print_summary(summary, str(out))
    print_scores(
        evaluation.score_disaggregator(disaggregator, [later], "against the simulated truth")
    )
    truth = [(use.on_s, "on", use.appliance) for use in uses]
    truth += [(use.off_s, "off", use.appliance) for use in uses if use.off_s < _SECONDS]
    found = _events(out / "events", inputs[1].stem)
    right = sum(
        any(abs(time_s - seen_s) < _MATCH_S and what == seen for seen_s, *seen in found)
        for time_s, *what in truth
    )
    say(f"{right} of {len(truth)} simulated events have the right time, direction and appliance.")
    say("Simulated homes are easier than real ones. For your own, see `wattprint backfill`.")
    say(f"Open the report: {write_report(str(out))}")


def _events(folder: Path, meter: str) -> list[tuple[float, str, str]]:
    events = pyarrow.dataset.dataset(folder).to_table(
        filter=pyarrow.dataset.field("meter") == meter
    )
    seconds = events["time"].cast(pa.int64()).to_numpy() / 1e6
    return list(
        zip(seconds, events["change"].to_pylist(), events["appliance"].to_pylist(), strict=True)
    )
