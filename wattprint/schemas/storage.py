"""How readers and model loaders reach files without knowing Beam."""

import glob
import os
import shutil
from typing import IO, Protocol


class Storage(Protocol):
    def open(self, path: str) -> IO[bytes]:
        """Open a file for reading, as it lies: nothing is decompressed."""

    def create(self, path: str) -> IO[bytes]:
        """Open a file for writing, and make its folder."""

    def replace(self, source: str, target: str) -> None:
        """Move a file over another."""

    def delete(self, path: str) -> None:
        """Remove a file, or a folder with all in it, if it is there."""

    def match(self, pattern: str) -> dict[str, int]:
        """The size of each file that matches a glob, where ``**`` spans folders."""


class LocalStorage:
    def open(self, path: str) -> IO[bytes]:
        return open(path, "rb")

    def create(self, path: str) -> IO[bytes]:
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        return open(path, "wb")

    def replace(self, source: str, target: str) -> None:
        os.makedirs(os.path.dirname(target) or ".", exist_ok=True)
        os.replace(source, target)

    def delete(self, path: str) -> None:
        if os.path.isdir(path):
            shutil.rmtree(path)
        elif os.path.exists(path):
            os.remove(path)

    def match(self, pattern: str) -> dict[str, int]:
        paths = glob.iglob(pattern, recursive=True)
        return {path: os.path.getsize(path) for path in paths if os.path.isfile(path)}


LOCAL = LocalStorage()


def files_under(folder: str, storage: Storage) -> dict[str, int]:
    """The size of each file in a folder, at any depth."""
    return storage.match(glob.escape(folder.rstrip("/")) + "/**")


def absolute(path: str | os.PathLike[str]) -> str:
    """One spelling for a path, whatever the working folder."""
    path = os.fspath(path)
    return path.rstrip("/") if "://" in path else os.path.abspath(path).replace(os.sep, "/")
