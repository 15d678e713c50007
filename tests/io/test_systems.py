"""Systems unlike the usual one: nowhere to write a cache, and Windows's paths."""

import glob
import os

import numpy as np
import pytest
from numba.core import caching

from wattprint.io.commit import FolderWriter, Journal
from wattprint.schemas.storage import LOCAL, files_under
from wattprint.signal.compiled import kernel


def test_a_kernel_runs_with_no_folder_for_its_cache(monkeypatch):
    def refuse(locator):
        raise PermissionError("Read-only file system")

    def total(values):
        return values.sum()

    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", refuse)
    assert kernel(total)(np.arange(4)) == 6


def test_matched_paths_have_slashes_where_the_system_gives_backslashes(monkeypatch):
    with monkeypatch.context() as windows:
        windows.setattr(os, "sep", "\\")
        windows.setattr(glob, "iglob", lambda *_, **__: ["C:/out\\power\\a.parquet"])
        windows.setattr(os.path, "isfile", bool)
        windows.setattr(os.path, "getsize", len)
        found = list(files_under("C:/out", LOCAL))
    assert found == ["C:/out/power/a.parquet"]


def test_a_missing_staged_file_is_an_error_and_costs_no_old_file(tmp_path):
    writer = FolderWriter(str(tmp_path))
    (tmp_path / "old.parquet").touch()
    with writer.locked(), pytest.raises(FileNotFoundError, match="absent"):
        writer.commit(Journal({f"{writer.staging}/absent.part": "new.parquet"}, ["old.parquet"]))
    with writer.locked():
        assert (tmp_path / "old.parquet").exists()
