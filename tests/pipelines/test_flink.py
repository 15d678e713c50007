"""A real Flink cluster, at parallelism 2. Its workers are kept from the launcher's wattprint,
models and site file."""

import inspect
import ipaddress
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from apache_beam.runners.worker.worker_pool_main import BeamFnExternalWorkerPoolServicer as Pool

import wattprint
from deploy import services
from testkit import recovery
from testkit.topics import stream_command
from tests import arrivals
from tests.brokers import START, minutes, send
from tests.user_models import Shares
from wattprint.evaluation import fit_disaggregator
from wattprint.models import save_model
from wattprint.pipelines import backfill

PACKAGE = Path(wattprint.__file__).parent
BLINDFOLD = """
import os, sys

def refuse(event, arguments):
    if event == "open" and not isinstance(arguments[0], int):
        if os.path.realpath(os.fsdecode(arguments[0])).startswith({hidden!r}):
            raise PermissionError(f"{{arguments[0]}} is on the launcher's disk")

sys.addaudithook(refuse)
"""


@pytest.fixture(scope="module")
def flink(java, trial, tmp_path_factory):
    folder = tmp_path_factory.mktemp("flink")
    hidden = tuple(str(path.resolve()) for path in (PACKAGE, trial.site, *trial.models.values()))
    (folder / "sitecustomize.py").write_text(BLINDFOLD.format(hidden=hidden))
    (folder / "tests").mkdir()  # A user's own class must be installed on the workers.
    shutil.copy(inspect.getfile(Shares), folder / "tests")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(folder))
        probe = subprocess.run([sys.executable, "-c", "import wattprint"], capture_output=True)
        assert b"is on the launcher's disk" in probe.stderr
        with services.Flink(folder, services.free_ports(5)) as running:
            patch.undo()
            recovery.warm_workers(running)
            yield running


@pytest.fixture(scope="module")
def trial(folders, tmp_path_factory):
    return recovery.Trial(tmp_path_factory.mktemp("trial"), folders)


def test_a_stream_recovers_from_a_killed_task_manager(trial, broker, flink):
    assert recovery.survive_on_flink(trial, broker, flink)


def test_two_jobs_with_a_users_own_model_give_one_backfills_results(
    home, trial, kafka, flink, tmp_path
):
    """The readings come in any order, and the second job goes on from the first one's folder."""
    rng, out = np.random.default_rng(1), tmp_path / "out"
    save_model(model := fit_disaggregator(Shares(), [home.power(1)]), tmp_path / "model")
    readings = arrivals.fleet(home, rng)
    history, *parts = arrivals.deliveries(readings, rng, 10)
    backfill(arrivals.write_file(history, tmp_path / "history.csv"), model, out, site=trial.site)
    command = [*stream_command(kafka, {"power": tmp_path / "model"}, out), f"--site={trial.site}"]
    command += ["--method=tests.user_models:Shares", *flink.beam_args, "--until-idle=2"]
    send(kafka, minutes(range(100), key=b"early"))
    for some, readers in (parts[:5], 2), (parts[5:], 1):
        send(kafka, [(*message, None) for part in some for message in arrivals.as_messages(part)])
        subprocess.run([*command, f"--readers={readers}"], check=True, timeout=400)
    readings += [arrivals.Reading("early", START + 60 * k, k) for k in range(100)]
    arrivals.assert_same_results(out, arrivals.joint_backfill(readings, model, tmp_path))
    sent = Counter(recovery.sent_ids(kafka, "estimates"))
    assert [count for name, count in sent.items() if name.startswith("early/")] == [1] * 100


def test_a_backfill_gives_the_local_rows(trial, flink):
    recovery.backfill_on_flink(trial, flink)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_worker_with_another_wattprint_is_named(trial, flink, tmp_path):
    """Beam's bare pool installs nothing. Its threads end in an error when the runner hangs up."""
    shutil.copytree(PACKAGE, tmp_path / "wattprint")
    with (tmp_path / "wattprint/__init__.py").open("a") as file:
        file.write('__version__ = "99"\n')
    address, pool = Pool.start(host=services.HOST)
    command = [sys.executable, "-m", "wattprint", "backfill", trial.data[1], "--out=out"]
    command += [*flink.beam_args, f"--environment_config={address}"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=150)
    pool.stop(None)
    said = done.stderr.splitlines()[-1]
    assert said.startswith("error: the job failed: the job was launched from wattprint 99 ")
    assert f"but a worker has {wattprint.__version__} " in said


def test_the_services_listen_on_loopback_alone(broker, flink):
    processes = [*broker.running("*"), *flink.running("*")]
    listening = [c.laddr.ip for p in processes for c in p.net_connections() if c.status == "LISTEN"]
    assert len(listening) > 8
    assert all(ipaddress.ip_address(ip.removeprefix("::ffff:")).is_loopback for ip in listening)
