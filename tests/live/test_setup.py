"""The files and examples that set up a home, and the live demo."""

import configparser
import io
import re
import shlex
from datetime import UTC, datetime
from pathlib import Path

import fastavro
import pytest
import typer
import yaml
from typer.testing import CliRunner

from testkit.results import read
from wattprint.cli import live_demo
from wattprint.cli.app import app
from wattprint.io.mapping.file import presets
from wattprint.pipelines import Reading

ROOT = Path(__file__).parents[2]
MAPPING_PAGE = (ROOT / "docs/mapping.md").read_text()


def test_the_unit_and_the_compose_service_give_only_options_of_the_stream():
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(ROOT / "deploy/home/wattprint.service")
    compose = yaml.safe_load((ROOT / "deploy/home/compose.yaml").read_text())
    service = compose["services"]["wattprint"]
    for name, *words in shlex.split(unit["Service"]["ExecStart"])[1:], service["command"]:
        context = typer.main.get_command(app).commands[name].make_context(name, words)
        assert (context.args, context.params["mqtt"]) == ([], "${MQTT_HOST}")
    assert (ROOT / service["build"]["dockerfile"]).exists()


@pytest.mark.parametrize("preset", presets())
def test_the_presets_are_listed(preset):
    assert f"| `{preset}` |" in MAPPING_PAGE


def test_the_avro_example_decodes():
    names, taken, value = {}, datetime(2024, 1, 1, tzinfo=UTC), io.BytesIO()
    exec(re.search(r"```python\n(.*?)```", MAPPING_PAGE, re.DOTALL)[1], names)
    fastavro.schemaless_writer(value, names["SCHEMA"], {"serial": "a", "taken": taken, "kw": 1.5})
    assert [*names["decode"](None, bytes(5) + value.getvalue())] == [Reading("a", taken, 1500)]


def test_the_live_demo_ends_with_an_alert_in_its_report(tmp_path, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr(live_demo, "_SPEED", 200_000)
    monkeypatch.setattr(live_demo, "_REFRESH_S", 1)
    result = CliRunner().invoke(
        app, ["demo", "--live", f"--out={tmp_path}"], catch_exceptions=False
    )
    (report,) = tmp_path.glob("*/report.html")
    assert result.output.index("Open the report") < result.output.index("The report is complete")
    assert re.search("(WARNING|CRITICAL): Since", result.output)
    assert len(set(read(report.parent, "power")["time"])) == 2 * 1440
