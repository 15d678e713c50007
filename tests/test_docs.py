"""The docs' examples, run on small simulated files with the names that they use."""

import glob
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from wattprint.cli.app import app
from wattprint.data import ReadOptions, discover, load_power, simulator
from wattprint.data.profiles import built_in_profiles, load_profiles
from wattprint.evaluation import fit_disaggregator
from wattprint.io.mapping import load_mapping
from wattprint.models import load_model, save_model
from wattprint.schemas.frames import decode_frame
from wattprint.schemas.messages import decode_readings
from wattprint.schemas.site import load_site

ROOT = Path(__file__).parents[1]
PAGES = {path.stem: path for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])}
# These need real recordings, Flink or a service, or have a test of their own, and are only parsed.
NOT_RUN = re.compile(r"\$DATA|PLAID|house_1|--runner|wattprint demo|--mqtt|notify")
EXPORT = "Time,L1 [kW],L2 [kW],Circuit 4 [kW]\n" + "".join(
    f"2024-03-01 12:{minute:02},1.5,0.5,1\n" for minute in range(60)
)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page].read_text(), re.DOTALL)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [line for line in lines if line.startswith(("wattprint ", "printf "))]


@pytest.fixture
def files(home, folders, recordings, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    series, demo = home.power(2, 300), Path("wattprint-demo")
    for name in ("submetered.csv", "charger.csv"):
        simulator.write_power(series, Path(name))
    simulator.write_power(series, Path("mains.csv"), appliances=False)
    for path in (Path("my_meter.csv"), demo / "data/home_mains.csv"):
        simulator.write_power(home.power(2), path, appliances=False)
    simulator.write_power(home.power(2), demo / "data/submetered.csv")
    shutil.copytree(recordings.parent, demo / "data/recordings")
    for take in (1, 2, 3):
        drill = home.waveform([simulator.Use("kettle", 1, 2)], 3, 6400, take)
        simulator.write_waveform(drill, Path(f"drill_{take}.wav"))
    for kind, folder in folders.items():
        shutil.copytree(folder, demo / "models" / kind)
    shutil.copytree(folders["waveform"], "model")
    Path("export.csv").write_text(EXPORT)
    Path("my_methods.py").write_text(blocks("own-models", "python")[0])
    monkeypatch.setattr("sys.path", list(sys.path))
    Path("site.toml").write_text(blocks("hazards", "toml")[0])
    Path("home.toml").write_text(blocks("home", "toml")[0])
    Path("building.toml").write_text(blocks("safety", "toml")[0])


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)])
def test_the_commands_run(page, request, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    if page == "report":
        CliRunner().invoke(app, ["backfill", "my_meter.csv", "--out", "results"])
    for line in commands(page):
        program, name, *words = shlex.split(line, comments=True)
        if program != "wattprint":
            subprocess.run(line, shell=True, check=True)
        elif NOT_RUN.search(line):
            typer.main.get_command(app).commands[name].make_context(name, words)
        else:
            words = [found for word in words for found in glob.glob(word) or [word]]
            if "--brokers" in words:
                kafka = request.getfixturevalue("kafka")
                words[words.index("--brokers") + 1] = kafka.brokers
                words += ["--topic-prefix", kafka.topic_prefix]
                words += ["--until-idle=0"] * (name == "stream")
            result = CliRunner().invoke(app, [name, *words], catch_exceptions=False)
            assert result.exit_code == 0, f"{line}: {result.stderr}"


def test_the_site_files_and_mappings_are_read(tmp_path):
    for text in (text for page in PAGES if page != "exports" for text in blocks(page, "toml")):
        (tmp_path / "site.toml").write_text(text)
        if text.startswith("# meters.toml"):
            assert load_mapping(tmp_path / "site.toml").terms
        else:
            assert load_site(tmp_path / "site.toml") != load_site(None)


def test_the_profile_is_read_and_the_built_in_ones_are_listed(tmp_path):
    (tmp_path / "meters.toml").write_text(blocks("exports", "toml")[0])
    assert [profile.name for profile in load_profiles(tmp_path / "meters.toml")] == ["my-meter"]
    page = PAGES["exports"].read_text()
    assert not [profile.name for profile in built_in_profiles() if f"`{profile.name}`" not in page]


def test_links_lead_to_pages_and_headings():
    for path in PAGES.values():
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text()):
            target = path.parent / name if name else path
            assert target.exists(), (path, name)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
                assert anchor in slugs, (path, name, anchor)


def test_the_reading_options_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("export.csv").write_text(EXPORT)
    names = {"ReadOptions": ReadOptions, "discover": discover, "load_power": load_power}
    exec(blocks("exports", "python")[0], names)
    (series,) = names["meters"]
    assert (series.mains[0], series.appliances["oven"][0]) == (2000, 1000)


def test_the_example_messages_are_read():
    lines = blocks("messages", "json")[0].splitlines()
    decoded = [decode_readings(line.encode()) for line in lines]
    assert [(len(mains) // 3, len(others)) for mains, others, _ in decoded] == [
        (1, 0),
        (2, 0),
        (1, 1),
    ]
    assert decode_readings(blocks("fleet", "json")[0].encode())[0][:2] == (1704067200, 312.5)
    frame = decode_frame("m", bytes.fromhex(blocks("messages", "hex")[0]))
    assert (frame.sample_rate, *frame.voltage, *frame.current) == (6400, 50, -50, 1, 2)


def test_the_torch_example_is_saved_and_loaded(home, tmp_path):
    names, series = {"__name__": "my_methods"}, home.power(1)
    exec(blocks("own-models", "python")[1], names)
    save_model(model := fit_disaggregator(names["Linear"](), [series]), tmp_path)
    loaded = load_model(tmp_path, methods=[names["Linear"]])
    assert (loaded.predict(series.mains) == model.predict(series.mains)).all()


def test_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(blocks("python", "python")), names)
    assert names["estimates"].shape == (7200, 8)
    assert sum(names["summary"].events.values()) == 64
    assert names["day"].hours == 24
