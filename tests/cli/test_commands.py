import json
import re
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from testkit.results import read
from wattprint.cli.app import app
from wattprint.data import Home
from wattprint.data.simulator import write_power


def wattprint(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_demo_as_a_process(tmp_path):
    command = [sys.executable, "-m", "wattprint", "demo", "--out", tmp_path]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    right, total = re.search(r"(\d+) of (\d+) simulated events", result.stdout).groups()
    assert int(right) >= 0.9 * int(total) > 10
    (alert,) = read(tmp_path, "alerts").to_pylist()
    rows = [row for row in read(tmp_path, "power").to_pylist() if row["meter"] == "home_mains"]
    battery = [row for row in rows if row["appliance"] == "battery"]
    assert len(battery) == 3 * 1440
    stuck_w = [row["watts"] for row in battery if alert["since"] <= row["time"] < alert["end"]]
    assert sum(stuck_w) / 60 == pytest.approx(alert["total_wh"], rel=0.1)
    assert "without tapering" in result.stdout
    assert f"Open the report: {tmp_path / 'report.html'}" in result.stdout
    assert "WARNING" not in result.stderr


def test_train_backfill_evaluate(home, tmp_path):
    data, model = tmp_path / "m.csv", tmp_path / "model"
    write_power(home.power(4, 300), data)
    assert "Saved stepnet" in wattprint("train", data, "--out", model).stdout
    description = json.loads((model / "model.json").read_text())
    assert description["sampling"] == {"interval_s": 300}

    (held_out,) = json.loads(wattprint("evaluate", data, "--json").stdout)
    assert held_out["appliances"] == description["scores"]["appliances"]
    (seen,) = json.loads(wattprint("evaluate", data, "--model", model, "--json").stdout)
    assert seen["intervals"] == 4 * 288

    beam = "--runner", "DirectRunner", "--direct_num_workers=1"
    result = wattprint("backfill", *beam, data, "--model", model, "--out", tmp_path / "out")
    assert "1 meter, 96.0 hours" in result.stdout


def test_one_table_compares_the_methods(home, tmp_path):
    write_power(home.power(3, 600), data := tmp_path / "m.csv")
    lines = wattprint(
        "evaluate", data, "--method", "all", "--set", "n_states=2"
    ).stdout.splitlines()
    headers = [line.split()[-6:] for line in lines if "stepnet" in line]
    assert headers == 5 * [["stepnet", "bats", "ddsc", "fhmm", "co", "zeros"]]
    assert sum(line.split()[:1] == ["fridge"] for line in lines) == 4


@pytest.mark.parametrize("methods", ["co FHMM", "co,fhmm", "co --method fhmm"])
@pytest.mark.parametrize(
    ("split", "intervals"),
    [("--split rolling b.csv", 144), ("--split houses b.csv", 288), ("--test b.csv c.csv", 288)],
)
def test_methods_and_splits(tmp_path, monkeypatch, methods, split, intervals):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(["a.csv", "b.csv", "c.csv"]):
        write_power(Home(seed).power(1, 600), tmp_path / name)
    command = f"evaluate a.csv {split} --method {methods} --look-ahead 10 --set n_states=2 --json"
    results = json.loads(wattprint(*command.split()).stdout)
    assert [(s["method"], s["look_ahead_s"], s["intervals"]) for s in results] == [
        ("co", 0, intervals),
        ("fhmm", 600, intervals),
        ("zeros", 0, intervals),
    ]


def test_an_error_just_after_the_fork_ends_the_command(home, tmp_path):
    write_power(home.power(1, 1), data := tmp_path / "m.csv", appliances=False)
    command = [sys.executable, "-m", "wattprint", "backfill", data, "--out", tmp_path / "out"]
    command += ["--model", tmp_path / "absent", "--direct_num_workers=2"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    (line,) = result.stderr.splitlines()
    assert result.returncode
    assert "absent" in line


def test_a_misspelt_method_is_not_taken_for_a_file(home, tmp_path):
    write_power(home.power(1, 600), data := tmp_path / "m.csv")
    assert "no method svm" in wattprint("evaluate", data, "--method", "co", "svm").stderr


def test_methods_may_come_before_the_data(home, tmp_path):
    write_power(home.power(1, 600), data := tmp_path / "m.csv")
    assert (
        len(json.loads(wattprint("evaluate", "--method", "co", "ddsc", data, "--json").stdout)) == 3
    )


def test_a_method_that_refuses_is_left_out_of_a_comparison(home, tmp_path):
    write_power(home.power(4, 600), data := tmp_path / "m.csv")
    result = wattprint("evaluate", data, "--method", "co", "fhmm", "--set", "n_states=20", "--json")
    assert [scores["method"] for scores in json.loads(result.stdout)] == ["co", "zeros"]
    assert "fhmm is left out" in result.stderr


def test_atoms_are_plotted(folders, tmp_path):
    assert wattprint("atoms", folders["power"], "--out", tmp_path / "a.png").exit_code == 0
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


def test_names_stay_text(tmp_path):
    rows = "".join(f"{60 * k},{k % 7},{k % 7}\n" for k in range(99))
    (tmp_path / "m.csv").write_text("time,mains,[/b]\x1b[2J\n" + rows)
    result = wattprint("train", tmp_path / "m.csv", "--out", tmp_path / "model")
    assert result.stdout.count(r"[/b]\x1b[2J") == 2


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train absent.csv --out x", "no such file"),
        ("train mains.csv --out x --method stepnet", "mains alone"),
        ("train mains.csv --out x", "about a day of mains"),
        ("train mains.csv --out x --method twin-svm", "twin-svm is for waveform data"),
        ("train mains.csv {recordings} --out x", "give them apart"),
        ("evaluate {recordings} --model {power}", "holds waveform data"),
        ("evaluate mains.csv --timezone Mars", "not a zone"),
        ("train mains.csv --out x --set widht=3", "stepnet has no setting widht"),
        ("train mains.csv --out x --set width=0", "cannot take width=0"),
        ("train mains.csv --out x --set width", "NAME=VALUE"),
        ("train mains.csv --out x --method bats --look-ahead 0", "for stepnet and fhmm"),
        ("evaluate mains.csv --split houses", "two houses"),
        ("evaluate {recordings} --split time", "houses, random, papers"),
        ("evaluate {recordings} --sheet a.txt", "must end in .png"),
        ("evaluate mains.csv --folds 3", "are for waveforms"),
        ("train {recordings} --out x --add-to {power}", "takes a harmonics model"),
        ("train mains.csv --out x --add-to {waveform}", "holds power"),
        ("train {recordings} --out x --method twin-svm --set colour=red", "colour=red"),
        ("atoms {power} --appliance sauna", "has no sauna"),
        ("atoms {power} --out a.txt", "must end in .png"),
        ("atoms {waveform}", "is for waveforms"),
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
