"""Flink's REST API. Beam's job server neither tells of a job's restarts, nor can stop it."""

import re
import time
import urllib.parse
import urllib.request
from collections import defaultdict
from http.client import HTTPException
from typing import Any

import msgspec

from wattprint.schemas import WattprintError

_TIMEOUT_S = 60


def check(master: str) -> None:
    """Raise an error unless Flink answers. A job that cannot be cancelled should not start."""
    try:
        _call(f"{_jobs_url(master)}/overview")
    except (OSError, ValueError, HTTPException) as error:
        raise WattprintError(
            f"--flink_master: Flink does not answer at {master}: {error}"
        ) from None


def last_failure(master: str, job_name: str) -> str | None:
    """Return the stack trace of what last made the job restart."""
    job = _find(master, job_name)
    failures = job and _call(f"{job}/exceptions?maxExceptions=1")["exceptionHistory"]["entries"]
    return failures[0]["stacktrace"] if failures else None


def metrics(master: str, job_name: str, namespace: str) -> dict[str, float]:
    """Return a job's Beam metrics in this namespace, each summed over the job.

    With them come ``is_running``, ``restarts`` and ``checkpoint_s``, the time of the last one.
    """
    if not (job := _find(master, job_name)):
        return {"is_running": 0}
    details, checkpoint = _call(job), _call(f"{job}/checkpoints")["latest"]["completed"]
    found: dict[str, float] = defaultdict(float, is_running=int(details["state"] == "RUNNING"))
    for restarts in _call(f"{job}/metrics?get=numRestarts"):
        found["restarts"] = float(restarts["value"])
    if checkpoint:
        found["checkpoint_s"] = checkpoint["latest_ack_timestamp"] / 1000
    for vertex in details["vertices"]:
        url = f"{job}/vertices/{vertex['id']}/subtasks/metrics"
        for metric in _call(url):
            if named := re.search(rf"\.{namespace}[._](\w+)$", metric["id"]):
                query = urllib.parse.urlencode({"get": metric["id"], "agg": "sum"})
                found[named[1]] += sum(total["sum"] for total in _call(f"{url}?{query}"))
    return found


def cancel(master: str, job_name: str) -> str | None:
    """Cancel the job of this name. Returns the path of its last checkpoint, if it took one."""
    deadline = time.monotonic() + _TIMEOUT_S
    # The job server takes a while to hand a new job over.
    while not (job := _find(master, job_name)):
        if time.monotonic() > deadline:
            raise WattprintError(f"Flink at {master} is not running the job {job_name}")
        time.sleep(0.5)
    _call(job, "PATCH")
    while _runs(_call(job), job_name) and time.monotonic() < deadline:
        time.sleep(0.2)
    return (_call(f"{job}/checkpoints")["latest"]["completed"] or {}).get("external_path")


def _jobs_url(master: str) -> str:
    return f"{master if '://' in master else 'http://' + master}/jobs"


def _find(master: str, name: str) -> str | None:
    """Return the address of the running job of this name."""
    jobs = _call(f"{_jobs_url(master)}/overview")["jobs"]
    return next((f"{_jobs_url(master)}/{job['jid']}" for job in jobs if _runs(job, name)), None)


def _runs(job: dict[str, Any], name: str) -> bool:
    return job["name"] == name and job["state"] not in ("CANCELED", "FAILED", "FINISHED")


def _call(url: str, method: str = "GET") -> Any:
    with urllib.request.urlopen(
        urllib.request.Request(url, method=method), None, _TIMEOUT_S
    ) as response:
        return msgspec.json.decode(response.read())
