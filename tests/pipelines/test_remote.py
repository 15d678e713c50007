"""The paths that a cluster takes: URLs, and one pipeline over all tasks."""

import io
from typing import ClassVar

from apache_beam.io.filesystem import FileMetadata, FileSystem
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

from testkit.results import read
from wattprint.data.simulator import write_power, write_waveform
from wattprint.io.storage import STORAGE
from wattprint.models import save_model
from wattprint.pipelines import backfill


class Bucket(FileSystem):
    """An object store in memory: no folders, and an object appears when it is closed."""

    objects: ClassVar = {}

    @classmethod
    def scheme(cls):
        return "bucket"

    def has_dirs(self):
        return False

    def _list(self, prefix):
        return [self.metadata(path) for path in self.objects if path.startswith(prefix)]

    def metadata(self, path):
        return FileMetadata(path, len(self.objects[path]))

    def exists(self, path):
        return path in self.objects

    def open(self, path, *_):
        return io.BytesIO(self.objects[path])

    def create(self, path, *_):
        class Upload(io.BytesIO):
            def close(self):
                if not self.closed:
                    Bucket.objects[path] = self.getvalue()
                super().close()

        return Upload()

    def rename(self, sources, targets):
        for source, target in zip(sources, targets, strict=True):
            self.objects[target] = self.objects.pop(source)

    def delete(self, paths):
        for path in paths:
            del self.objects[path]

    join = split = mkdirs = copy = size = last_updated = checksum = None


class OtherRunner(FnApiRunner):
    """Not a runner that wattprint knows as local."""


def test_same_rows_through_urls_and_another_runner(home, disaggregator, identifier, tmp_path):
    write_power(home.power(2), tmp_path / "in/m.csv")
    write_waveform(home.waveform(home.busy_spell(20), 20), tmp_path / "in/w.wav")
    backfill(tmp_path / "in", [disaggregator, identifier], tmp_path / "local")

    for path in tmp_path.glob("in/*"):
        Bucket.objects[f"bucket://b/in/{path.name}"] = path.read_bytes()
    save_model(disaggregator, "bucket://b/model", storage=STORAGE)
    flags = ["--runner", "tests.pipelines.test_remote.OtherRunner"]
    for _ in range(2):
        backfill(
            "bucket://b/in", ["bucket://b/model", identifier], "bucket://b/out", beam_args=flags
        )

    for url, content in Bucket.objects.items():
        path = tmp_path / url.removeprefix("bucket://")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    assert {path.name for path in (tmp_path / "b/out").iterdir()} == {
        "power",
        "battery",
        "events",
        "circuits",
        "meters.json",
        "_readings",
        "_checkpoints",
    }
    for result in ("power", "events"):
        assert read(tmp_path / "b/out", result) == read(tmp_path / "local", result)
