"""A real Flink cluster, at parallelism 2."""

import ipaddress

import pytest

from benchmarks import recovery
from deploy import services


@pytest.fixture(scope="module")
def flink(java, tmp_path_factory):
    with services.Flink(tmp_path_factory.mktemp("flink"), services.free_ports(5)) as running:
        yield running


@pytest.fixture(scope="module")
def trial(folders, tmp_path_factory):
    return recovery.Trial(tmp_path_factory.mktemp("trial"), folders)


def test_a_stream_recovers_from_a_killed_task_manager(trial, broker, flink):
    assert recovery.survive_on_flink(trial, broker, flink)


def test_a_backfill_gives_the_local_rows(trial, flink):
    recovery.backfill_on_flink(trial, flink)


def test_the_services_listen_on_loopback_alone(broker, flink):
    processes = [*broker.running("*"), *flink.running("*")]
    listening = [c.laddr.ip for p in processes for c in p.net_connections() if c.status == "LISTEN"]
    assert len(listening) > 8
    assert all(ipaddress.ip_address(ip.removeprefix("::ffff:")).is_loopback for ip in listening)
