"""Files in S3, or in any store that speaks its protocol.

The client is set up by Beam's options, but Beam's own file system for S3 is not used. That one
makes a new client for each call, cannot write an empty file, takes a missing bucket for an empty
one, and tries an address that does not answer for over an hour.
"""

import contextlib
import errno
import io
import re
import tempfile
from collections.abc import Iterator
from typing import IO, Any

from apache_beam.io.filesystem import FileSystem
from apache_beam.io.filesystemio import DownloaderStream
from botocore.exceptions import BotoCoreError, ClientError  # type: ignore[import-untyped]

from wattprint.runners.compat import s3_client
from wattprint.schemas.errors import StorageError

_READ_BYTES = 1 << 20
_WRITTEN_IN_MEMORY_BYTES = 16 << 20
_GONE = "404", "NoSuchKey", "PreconditionFailed"
_BEFORE_WILDCARDS = re.compile(r"(?:[^[*?]|\[[*?[]\])*")


class S3Storage:
    """The ``Storage`` for ``s3://`` paths, which describes its methods."""

    def open(self, path: str) -> IO[bytes]:
        return io.BufferedReader(DownloaderStream(_Download(path), 16 * _READ_BYTES), _READ_BYTES)

    def create(self, path: str) -> IO[bytes]:
        return _Upload(path)

    def replace(self, source: str, target: str) -> None:
        with _client_for(source) as client:
            client.copy(_address(source), **_address(target))
            client.delete_object(**_address(source))

    def delete(self, path: str) -> None:
        with _client_for(path) as client:
            for name in [name for name in _list(path)[0] if f"{name}/".startswith(f"{path}/")]:
                client.delete_object(**_address(name))

    def match(self, pattern: str) -> dict[str, int]:
        literal = _BEFORE_WILDCARDS.findall(pattern)[0]
        is_deep = re.search(r"/|\*\*", pattern.removeprefix(literal))
        files = _list(re.sub(r"\[(.)\]", r"\1", literal), "" if is_deep else "/")[0]
        matches = re.compile(FileSystem.translate_pattern(pattern)).match
        return {path: size for path, size in files.items() if matches(path)}

    def folders(self, path: str) -> list[str]:
        """Return the names of the folders in a folder, which need not exist."""
        return [name.split("/")[-2] for name in _list(f"{path}/", "/")[1]]


class _Download:
    """Reads ranges of one version of an object. One that is replaced meanwhile counts as gone."""

    def __init__(self, path: str) -> None:
        with _client_for(path) as client:
            head = client.head_object(**_address(path))
        self.path, self.size, self.version = path, head["ContentLength"], head["ETag"]

    def get_range(self, start: int, end: int) -> bytes:
        wanted = {"Range": f"bytes={start}-{end - 1}", "IfMatch": self.version}
        with _client_for(self.path) as client:
            return client.get_object(**_address(self.path), **wanted)["Body"].read()


class _Upload(tempfile.SpooledTemporaryFile):
    """Becomes an object when a ``with`` block around it ends without an error."""

    def __init__(self, path: str) -> None:
        super().__init__(_WRITTEN_IN_MEMORY_BYTES)
        self.path = path

    def __exit__(self, kind: Any, error: Any, trace: Any) -> None:
        with contextlib.closing(self), _client_for(self.path) as client:
            if error is None:
                self.seek(0)
                client.put_object(Body=self, **_address(self.path))


def _list(prefix: str, delimiter: str = "") -> tuple[dict[str, int], list[str]]:
    """Return the sizes of the files that start so, and the folders at which ``delimiter`` stops."""
    bucket, key = _address(prefix).values()
    with _client_for(prefix) as client:
        pages = client.get_paginator("list_objects_v2")
        found = pages.paginate(Bucket=bucket, Prefix=key, Delimiter=delimiter).build_full_result()
    # Some tools mark a folder with an empty object.
    files = [item for item in found.get("Contents", []) if not item["Key"].endswith("/")]
    sizes = {f"s3://{bucket}/{item['Key']}": item["Size"] for item in files}
    return sizes, [item["Prefix"] for item in found.get("CommonPrefixes", [])]


def _address(path: str) -> dict[str, str]:
    bucket, _, key = path.removeprefix("s3://").partition("/")
    return {"Bucket": bucket, "Key": key}


@contextlib.contextmanager
def _client_for(path: str) -> Iterator[Any]:
    """Give the client, and name ``path`` in its errors."""
    try:
        yield s3_client()
    except (BotoCoreError, ClientError) as error:
        if isinstance(error, ClientError) and error.response["Error"].get("Code") in _GONE:
            raise FileNotFoundError(errno.ENOENT, "No such file", path) from None
        raise StorageError(f"{path}: {error}") from None
