"""What can be checked of the Compose file and the template with no Docker and no cloud."""

import json
import re
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

from deploy.dataflow.main import command
from wattprint.cli import live
from wattprint.cli.app import app
from wattprint.pipelines import StreamOptions
from wattprint.runners.options import split_beam_args

ROOT = Path(__file__).parents[2]
SERVICES = yaml.safe_load((ROOT / "deploy/compose.yaml").read_text())["services"]
DOCKERFILE = (ROOT / "deploy/Dockerfile").read_text()


@pytest.fixture
def parse(monkeypatch):
    """What a command line passes on to the work."""
    calls = []
    for name in ("run_stream", "run_replay"):
        monkeypatch.setattr(live, name, lambda *arguments, **_: calls.append(arguments))

    def parsed(words):
        assert CliRunner().invoke(app, list(words)).exit_code == 0
        return calls.pop()

    return parsed


def test_the_compose_commands_parse(parse):
    _, models, _, options, beam_args, _ = parse(SERVICES["stream"]["command"])
    assert (len(models), options) == (2, StreamOptions())
    assert split_beam_args(beam_args)[1] == []
    assert parse(SERVICES["replay"]["command"])[-1] == 5


def test_compose_builds_what_exists_and_publishes_on_loopback():
    for service in SERVICES.values():
        assert "build" not in service or f" AS {service['build']['target']}\n" in DOCKERFILE
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", []))
    for sources in re.findall(r"^COPY ([^-].*) \S+$", DOCKERFILE, re.MULTILINE):
        assert all((ROOT / source).exists() for source in sources.split())


def test_each_template_parameter_reaches_the_stream(parse):
    listed = json.loads((ROOT / "deploy/dataflow/metadata.json").read_text())["parameters"]
    given = [f"--{parameter['name']}=7" for parameter in listed]
    given[given.index("--topics=7")] = "--topics=power=a;alerts=b"
    words = command([*given, "--runner=DataflowRunner"])
    kafka, models, out, options, beam_args, site = parse(words)
    assert (site, kafka.group, kafka.topics) == ("7", "7", {"power": "a", "alerts": "b"})
    assert (kafka.topic_prefix, kafka.config_file, models, out) == ("7", "7", ["7", "7"], "7")
    assert options == StreamOptions(None, 7, 7, 7, 7)
    assert split_beam_args(beam_args) == (beam_args, [])
