#!/usr/bin/env python
"""Starts one of Beam's Python workers, with the wheels that its job has staged.

It stands in for the ``boot`` program of Beam's images, which pip does not install. Wheels are
unpacked under the working folder by their contents, so compiled loops are kept between jobs.
"""

import argparse
import hashlib
import io
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

import grpc
from apache_beam.portability.api import (
    beam_artifact_api_pb2,
    beam_artifact_api_pb2_grpc,
    beam_provision_api_pb2,
    beam_provision_api_pb2_grpc,
    beam_runner_api_pb2,
)
from apache_beam.runners.worker.sdk_worker import SdkHarness
from filelock import FileLock


def staged_wheels(worker: argparse.Namespace) -> Iterator[bytes]:
    sender = [("worker_id", worker.id)]
    with (
        grpc.insecure_channel(worker.provision_endpoint) as provisions,
        grpc.insecure_channel(worker.artifact_endpoint) as artifacts,
    ):
        job = beam_provision_api_pb2_grpc.ProvisionServiceStub(provisions).GetProvisionInfo(
            beam_provision_api_pb2.GetProvisionInfoRequest(), metadata=sender
        )
        store = beam_artifact_api_pb2_grpc.ArtifactRetrievalServiceStub(artifacts)
        for artifact in job.info.dependencies:
            role = beam_runner_api_pb2.ArtifactStagingToRolePayload.FromString(
                artifact.role_payload
            )
            if role.staged_name.endswith(".whl"):
                request = beam_artifact_api_pb2.GetArtifactRequest(artifact=artifact)
                yield b"".join(part.data for part in store.GetArtifact(request, metadata=sender))


def unpack(wheel: bytes) -> Path:
    folder = Path.cwd() / f"wheel-{hashlib.sha256(wheel).hexdigest()[:16]}"
    with FileLock("wheels.lock"):
        if not folder.exists():
            unfinished = Path(tempfile.mkdtemp(dir=folder.parent))
            zipfile.ZipFile(io.BytesIO(wheel)).extractall(unfinished)
            unfinished.rename(folder)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("id", "provision_endpoint", "artifact_endpoint", "control_endpoint"):
        parser.add_argument(f"--{name}", required=True)
    worker = parser.parse_known_args()[0]
    sys.path[:0] = [str(unpack(wheel)) for wheel in staged_wheels(worker)]
    SdkHarness(worker.control_endpoint, worker_id=worker.id, data_buffer_time_limit_ms=-1).run()


if __name__ == "__main__":
    main()
