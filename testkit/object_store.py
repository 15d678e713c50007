"""A real S3 server on loopback: SeaweedFS, with dummy keys."""

import json
import os
import shutil
import sys
from pathlib import Path

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from deploy.services import HOST, Service, free_ports

KEY, SECRET, BUCKET = "dummy-key", "dummy-secret", "fleet"
WEED = shutil.which("weed", path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
NO_OTHER_AWS_SETTINGS = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "AWS_DEFAULT_REGION": "us-east-1",
}


class ObjectStore(Service):
    """One server with an empty bucket. ``environment`` leads a client to it, and nowhere else."""

    def __init__(self, folder):
        super().__init__(folder)
        parts = ("s3", "master", "volume", "filer")
        names = [f"{part}.port{kind}" for part in parts for kind in ("", ".grpc")]
        self.ports = dict(zip(names, free_ports(len(names)), strict=True))
        self.endpoint = f"http://{HOST}:{self.ports['s3.port']}"
        self.environment = NO_OTHER_AWS_SETTINGS | {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
        }

    def start(self):
        account = {"name": "tests", "credentials": [{"accessKey": KEY, "secretKey": SECRET}]}
        accounts = {"identities": [account | {"actions": ["Admin", "Read", "Write", "List"]}]}
        (self.folder / "s3.json").write_text(json.dumps(accounts))
        command = [WEED, "server", "-s3", "-s3.config=s3.json", "-dir=.", f"-ip={HOST}"]
        command += [f"-ip.bind={HOST}", "-master.telemetry=false", "-s3.port.iceberg=0"]
        command += ["-master.volumeSizeLimitMB=256", "-volume.max=32", "-master.peers=none"]
        command += [f"-{name}={port}" for name, port in self.ports.items()]
        self._spawn("server", command, self.ports["s3.port"])
        self._await("server", self._takes_files)

    def stop(self, part="*", kill=True):
        super().stop(part, kill)

    def _takes_files(self):
        keys = {"aws_access_key_id": KEY, "aws_secret_access_key": SECRET}
        once = Config(retries={"total_max_attempts": 1}, defaults_mode="legacy")
        client = boto3.client("s3", "us-east-1", endpoint_url=self.endpoint, config=once, **keys)
        try:
            if not client.list_buckets()["Buckets"]:
                client.create_bucket(Bucket=BUCKET)
            client.put_object(Bucket=BUCKET, Key="ready", Body=b"1")
            client.delete_object(Bucket=BUCKET, Key="ready")
        except BotoCoreError, ClientError:
            return False
        return True
