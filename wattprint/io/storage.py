"""Files on the local disk or in an object store."""

import contextlib
import glob
import importlib.util
import os
from collections.abc import Iterator
from typing import IO, Any

from apache_beam.io.filesystem import BeamIOError, CompressionTypes
from apache_beam.io.filesystems import FileSystems

from wattprint.schemas import InputError
from wattprint.schemas.errors import StorageError
from wattprint.schemas.storage import LOCAL, files_under


class BeamStorage:
    """The ``Storage`` for any path that Beam can reach. It passes each call to its file system.

    Plain paths do not go through Beam, whose local file system walks a whole tree to match
    ``*.csv`` and passes over linked folders.
    """

    def open(self, path: str) -> IO[bytes]:
        return _storage_of(path).open(path)

    def create(self, path: str) -> IO[bytes]:
        return _storage_of(path).create(path)

    def replace(self, source: str, target: str) -> None:
        _storage_of(source).replace(source, target)

    def delete(self, path: str) -> None:
        _storage_of(path).delete(path)

    def match(self, pattern: str) -> dict[str, int]:
        return _storage_of(pattern).match(pattern)

    def folders(self, path: str) -> list[str]:
        """Return the names of the folders in a folder, which need not exist."""
        if (storage := _storage_of(path)) is not LOCAL:
            return storage.folders(path)
        return os.listdir(path) if os.path.isdir(path) else []

    def sync(self, path: str) -> None:
        """Make a local file, or a folder's list of files, outlast a power cut."""
        if _storage_of(path) is LOCAL and os.name == "posix":
            descriptor = os.open(path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    def read(self, path: str) -> bytes | None:
        """Return a file's content, or None if there is no such file."""
        if not self.match(glob.escape(path)):
            return None
        with self.open(path) as file:
            return file.read()


class _BeamFileSystem:
    """The ``Storage`` for one of Beam's file systems, such as that for ``gs://``."""

    def open(self, path: str) -> IO[bytes]:
        return FileSystems.open(path, compression_type=CompressionTypes.UNCOMPRESSED)

    def create(self, path: str) -> IO[bytes]:
        return FileSystems.create(path, compression_type=CompressionTypes.UNCOMPRESSED)

    def replace(self, source: str, target: str) -> None:
        with _plain_errors():
            FileSystems.rename([source], [target])

    def delete(self, path: str) -> None:
        if paths := list(self.match(glob.escape(path)) | files_under(path, self)):
            with _plain_errors():
                FileSystems.delete(paths)

    def match(self, pattern: str) -> dict[str, int]:
        with _plain_errors():
            files = FileSystems.match([pattern])[0].metadata_list
        return {file.path: file.size_in_bytes for file in files}

    def folders(self, path: str) -> list[str]:
        inner = (file.removeprefix(f"{path}/") for file in files_under(path, self))
        return list({file.partition("/")[0] for file in inner if "/" in file})


STORAGE = BeamStorage()


def _storage_of(path: str) -> Any:
    if (scheme := FileSystems.get_scheme(path)) is None:
        return LOCAL
    if scheme == "s3":
        if not importlib.util.find_spec("boto3"):
            raise InputError(f"{path}: s3:// needs wattprint's aws extra")
        from wattprint.io.s3 import S3Storage

        return S3Storage()
    try:
        FileSystems.get_filesystem(path)
    except ValueError:
        raise InputError(
            f"{path}: no file system for this kind of address; gs:// needs wattprint's gcp extra"
        ) from None
    return _BeamFileSystem()


@contextlib.contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except BeamIOError as error:
        raise StorageError(str(error)) from None
