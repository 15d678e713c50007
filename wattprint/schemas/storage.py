"""How readers and model loaders reach files without knowing Beam."""

import glob
import os
import shutil
from typing import IO, Protocol


class Storage(Protocol):
    """A file system, as far as wattprint needs one.

    ``LOCAL`` is the local disk. ``wattprint.io.storage.STORAGE`` also reaches object stores.
    """

    def open(self, path: str) -> IO[bytes]:
        """Open a file for reading its bytes as they are stored, without decompressing them."""

    def create(self, path: str) -> IO[bytes]:
        """Open a file for writing, and make its folder. Use it in a ``with`` block."""

    def replace(self, source: str, target: str) -> None:
        """Move a file over another."""

    def delete(self, path: str) -> None:
        """Remove a file, or a folder with all in it, if it is there."""

    def match(self, pattern: str) -> dict[str, int]:
        """Return the size in bytes of each file that matches a glob. ``**`` spans folders."""


class LocalStorage:
    """The ``Storage`` for local files, which describes its methods. It does not import Beam."""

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
        # Paths are compared and cut at "/" everywhere, which Windows accepts too.
        return {p.replace(os.sep, "/"): os.path.getsize(p) for p in paths if os.path.isfile(p)}


LOCAL = LocalStorage()


def files_under(folder: str, storage: Storage) -> dict[str, int]:
    """Return the size in bytes of each file in a folder, at any depth."""
    return storage.match(glob.escape(folder.rstrip("/")) + "/**")


def absolute(path: str | os.PathLike[str]) -> str:
    """Return a path in a form that does not depend on the working folder. A URL stays a URL."""
    path = os.fspath(path)
    return path.rstrip("/") if "://" in path else os.path.abspath(path).replace(os.sep, "/")
