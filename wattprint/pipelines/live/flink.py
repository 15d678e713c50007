"""Stopping a job through Flink's REST API. Beam's job server only stops watching it."""

import time
import urllib.request
from typing import Any

import msgspec

from wattprint.schemas import WattprintError

_TIMEOUT_S = 60


def cancel(master: str, job_name: str) -> str | None:
    """Cancel the job of this name. Returns the path of its last checkpoint, if it took one."""
    base = f"{master if '://' in master else 'http://' + master}/jobs"
    deadline = time.monotonic() + _TIMEOUT_S
    # The job server takes a while to hand a new job over.
    while not (found := [j for j in _call(f"{base}/overview")["jobs"] if _runs(j, job_name)]):
        if time.monotonic() > deadline:
            raise WattprintError(f"Flink at {master} is not running the job {job_name}")
        time.sleep(0.5)
    job = f"{base}/{found[0]['jid']}"
    _call(job, "PATCH")
    while _runs(_call(job), job_name) and time.monotonic() < deadline:
        time.sleep(0.2)
    return (_call(f"{job}/checkpoints")["latest"]["completed"] or {}).get("external_path")


def _runs(job: dict[str, Any], name: str) -> bool:
    return job["name"] == name and job["state"] not in ("CANCELED", "FAILED", "FINISHED")


def _call(url: str, method: str = "GET") -> Any:
    with urllib.request.urlopen(
        urllib.request.Request(url, method=method), None, _TIMEOUT_S
    ) as got:
        return msgspec.json.decode(got.read())
