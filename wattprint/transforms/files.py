"""Files anywhere that Beam can reach."""

import glob
import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import IO, Any

import apache_beam as beam
import msgspec
from apache_beam.io.filesystem import CompressionTypes
from apache_beam.io.filesystems import FileSystems

from wattprint.schemas import InputError
from wattprint.schemas.storage import LocalStorage, files_under
from wattprint.transforms.base import Transform


class BeamStorage(LocalStorage):
    """URLs go through Beam's file systems. Plain paths do not, since Beam's local one walks a
    whole tree to match ``*.csv`` and passes over linked folders."""

    def open(self, path: str) -> IO[bytes]:
        if not _is_url(path):
            return super().open(path)
        return FileSystems.open(path, compression_type=CompressionTypes.UNCOMPRESSED)

    def create(self, path: str) -> IO[bytes]:
        if not _is_url(path):
            return super().create(path)
        return FileSystems.create(path, compression_type=CompressionTypes.UNCOMPRESSED)

    def replace(self, source: str, target: str) -> None:
        if not _is_url(source):
            return super().replace(source, target)
        FileSystems.rename([source], [target])

    def commit(self, source: str, target: str) -> None:
        """As ``replace``, and so that it outlasts a power cut."""
        _sync(source)
        self.replace(source, target)
        _sync(os.path.dirname(target))

    def delete(self, path: str) -> None:
        if not _is_url(path):
            return super().delete(path)
        if paths := list(self.match(glob.escape(path)) | files_under(path, self)):
            FileSystems.delete(paths)

    def match(self, pattern: str) -> dict[str, int]:
        if not _is_url(pattern):
            return super().match(pattern)
        files = FileSystems.match([pattern])[0].metadata_list
        return {file.path: file.size_in_bytes for file in files}


STORAGE = BeamStorage()


def _sync(path: str) -> None:
    if not _is_url(path) and os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _is_url(path: str) -> bool:
    if FileSystems.get_scheme(path) is None:
        return False
    try:
        FileSystems.get_filesystem(path)
    except ValueError:
        raise InputError(
            f"{path}: no file system for this kind of address; "
            "gs:// needs wattprint's gcp extra, and s3:// its aws extra"
        ) from None
    return True


@dataclass(eq=False)
class WriteManifest(Transform):
    """Gathers small records into one file, for the launcher to read when the pipeline ends.

    The shuffle lets through only what successful bundles gave, so a retry lists nothing twice.
    """

    path: str

    def expand(self, records: beam.PCollection) -> beam.PCollection:
        return records | beam.WithKeys("") | beam.GroupByKey() | beam.Map(_write, self.path)


def _write(keyed: tuple[str, Iterable[Any]], path: str) -> str:
    with STORAGE.create(path) as file:
        file.write(msgspec.msgpack.encode(list(keyed[1])))
    return path


def read_manifests(folder: str, kind: Any) -> list[Any]:
    """The records, each of type ``kind``, of all manifests in a folder."""
    records = []
    for path in sorted(files_under(folder, STORAGE)):
        with STORAGE.open(path) as file:
            records += msgspec.msgpack.decode(file.read(), type=list[kind])
    return records
