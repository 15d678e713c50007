import json
import re
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from tests.helpers import read
from wattprint.cli.app import app
from wattprint.data.simulator import write_power


def wattprint(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_demo_as_a_process(tmp_path):
    command = [sys.executable, "-m", "wattprint", "demo", "--out", tmp_path]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    right, total = re.search(r"(\d+) of (\d+) simulated events", result.stdout).groups()
    assert int(right) >= 0.9 * int(total) > 10
    assert len(read(tmp_path, "power")) == 3 * 1440 * 9
    assert "WARNING" not in result.stderr


def test_train_backfill_evaluate(home, tmp_path):
    data, model = tmp_path / "m.csv", tmp_path / "model"
    write_power(home.power(4, 300), data)
    assert "Saved bats" in wattprint("train", data, "--out", model).stdout
    description = json.loads((model / "model.json").read_text())
    assert description["sampling"] == {"interval_s": 300}

    (held_out,) = json.loads(wattprint("evaluate", data, "--method", "bats", "--json").stdout)
    assert held_out == description["scores"]
    (seen,) = json.loads(wattprint("evaluate", data, "--model", model, "--json").stdout)
    assert seen["intervals"] == 4 * 288

    beam = "--runner", "DirectRunner", "--direct_num_workers=1"
    result = wattprint("backfill", *beam, data, "--model", model, "--out", tmp_path / "out")
    assert "1 meter, 96.0 hours" in result.stdout


def test_names_stay_text(tmp_path):
    rows = "".join(f"{60 * k},{k % 7},{k % 7}\n" for k in range(99))
    (tmp_path / "m.csv").write_text("time,mains,[/b]\x1b[2J\n" + rows)
    result = wattprint("train", tmp_path / "m.csv", "--out", tmp_path / "model")
    assert result.stdout.count(r"[/b]\x1b[2J") == 2


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train absent.csv --out x", "no such file"),
        ("train mains.csv --out x", "mains alone"),
        ("train mains.csv --out x --method twin-svm", "twin-svm is for waveform data"),
        ("train mains.csv {recordings} --out x", "give them apart"),
        ("evaluate {recordings} --model {power}", "holds waveform data"),
        ("evaluate mains.csv --timezone Mars", "not a zone"),
        ("backfill mains.csv --out x", "no model was given"),
        ("backfill mains.csv --out x --model .", "not a whole model folder"),
        ("backfill mains.csv --out x --modle {power}", "--modle is an option of neither"),
        ("backfill mains.csv --out x --model {power} --runner Nope", "--runner"),
        ("backfill mains.csv --out mains.csv --model {power}", "mains.csv"),
        ("backfill nope://a/b.csv --out x --model {power}", "no file system"),
    ],
)
def test_errors_are_one_plain_line(tmp_path, monkeypatch, folders, recordings, command, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mains.csv").write_text("time,mains\n0,1\n60,2\n")
    result = wattprint(*(w.format(recordings=recordings, **folders) for w in command.split()))
    assert result.exit_code == 1
    assert re.fullmatch(f"error: .*{message}.*\n", result.stderr)
