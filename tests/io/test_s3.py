"""The commands against a real S3 server."""

import json
import os
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from deploy import services
from testkit.object_store import KEY, NO_OTHER_AWS_SETTINGS, SECRET, WEED, ObjectStore
from testkit.results import assert_same_rows
from wattprint.cli.app import app
from wattprint.data.simulator import write_power, write_waveform
from wattprint.io.parquet import read_table
from wattprint.io.storage import STORAGE
from wattprint.models import load_model
from wattprint.pipelines import backfill
from wattprint.runners import compat
from wattprint.schemas.errors import StorageError
from wattprint.schemas.storage import files_under


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    if not WEED:
        pytest.skip("SeaweedFS's weed is not on PATH")
    with ObjectStore(tmp_path_factory.mktemp("s3")) as running:
        yield running


@pytest.fixture(autouse=True)
def connect(server, monkeypatch):
    """Leads this process to the server, and gives a function that changes the settings."""

    def with_settings(**settings):
        for name, value in (server.environment | settings).items():
            monkeypatch.setenv(name, value)
        compat._s3_client.cache_clear()

    with_settings()
    monkeypatch.setattr("signal.signal", lambda *_: None)
    return with_settings


def copy(source, target):
    for path in files_under(str(source), STORAGE):
        with STORAGE.create(f"{target}{path.removeprefix(str(source))}") as file:
            file.write(STORAGE.read(path))


def run(line, status=0):
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result.output


def test_every_command_works_in_a_bucket(home, kafka, tmp_path):
    write_power(home.power(2, 300), tmp_path / "data/home.csv")
    write_waveform(home.waveform(home.busy_spell(12), 12), tmp_path / "data/wave.wav")
    copy(tmp_path / "data", data := "s3://fleet/data")
    model = "s3://fleet/model"
    assert "home.csv" in json.dumps(json.loads(run(f"inspect {data} --json")))
    run(f"train {data}/home.csv --method bats --set n_atoms=2 --out {model}")
    assert "fridge" in run(f"evaluate {data}/home.csv --model {model}")
    run(f"atoms {model} --out {tmp_path}/atoms.png")
    run(f"backfill {data} --model {model} --out s3://fleet/results")
    run("report s3://fleet/results")
    topics = f"--brokers {kafka.brokers} --topic-prefix {kafka.topic_prefix}"
    run(f"replay {data}/*.csv {topics}")
    for _ in range(2):
        said = run(f"stream {topics} --model {model} --out s3://fleet/live --until-idle 0")
    assert "Read 0 messages" in said

    backfill(tmp_path / "data", load_model(model, STORAGE), tmp_path / "local")
    copy("s3://fleet/results", tmp_path / "results")
    copy("s3://fleet/live", tmp_path / "live")
    assert_same_rows(tmp_path / "results", tmp_path / "local")
    assert_same_rows(tmp_path / "live", tmp_path / "local", ["power"])
    assert (tmp_path / "results/report.html").read_text().endswith("</html>\n")


def test_beams_options_lead_to_the_server_too(server):
    with STORAGE.create("s3://fleet/flags/m.csv") as file:
        file.write(b"time,mains\n0,100\n60,200\n")
    command = [sys.executable, "-m", "wattprint", "backfill", "s3://fleet/flags/"]
    command += ["--out=s3://fleet/flagged", f"--s3_endpoint_url={server.endpoint}"]
    command += [f"--s3_access_key_id={KEY}", f"--s3_secret_access_key={SECRET}"]
    closed_port = f"http://127.0.0.1:{services.free_ports(1)[0]}"
    wrong = NO_OTHER_AWS_SETTINGS | {"AWS_ENDPOINT_URL": closed_port, "AWS_ACCESS_KEY_ID": "x"}
    subprocess.run(command, check=True, env=os.environ | wrong)
    assert STORAGE.folders("s3://fleet/flagged/power") == ["date=1970-01-01"]


def test_files_and_folders_behave_as_on_a_disk(tmp_path):
    found = []
    for root in (str(tmp_path), "s3://fleet/same"):
        for name in ("a/empty", "a/b/c [1].csv", "a/b/d.csv", "ab", "ä +&.csv"):
            with STORAGE.create(f"{root}/{name}") as file:
                file.write(b"" if "empty" in name else name.encode())
        STORAGE.replace(f"{root}/ä +&.csv", f"{root}/a/b/d.csv")
        patterns = "*", "**", "a", "a/*/*.csv", "a/b/c [[]1].csv", "a/empty"
        seen = [
            {p.removeprefix(root): n for p, n in STORAGE.match(f"{root}/{x}").items()}
            for x in patterns
        ]
        STORAGE.delete(f"{root}/a")
        found.append([*seen, STORAGE.read(f"{root}/ab"), len(files_under(root, STORAGE))])
        with pytest.raises(FileNotFoundError):
            STORAGE.replace(f"{root}/absent", f"{root}/ab")
    assert found[0] == found[1]
    assert "s3://fleet/same/ab" in files_under("s3://fleet", STORAGE)


def test_a_failure_is_named_and_is_not_called_damage(connect):
    assert "NoSuchBucket" in run("inspect s3://absent/", 1)
    connect(AWS_SECRET_ACCESS_KEY="wrong")
    assert "SignatureDoesNotMatch" in run("report s3://fleet/results", 1)
    connect(AWS_ENDPOINT_URL=f"http://127.0.0.1:{services.free_ports(1)[0]}", AWS_MAX_ATTEMPTS="1")
    with pytest.raises(StorageError, match=r"^s3://fleet/a.parquet: Could not connect"):
        read_table("s3://fleet/a.parquet")


def test_the_server_listens_on_loopback_alone(server):
    (process,) = server.running("*")
    assert {c.laddr.ip for c in process.net_connections() if c.status == "LISTEN"} == {"127.0.0.1"}
