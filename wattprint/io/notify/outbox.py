"""The recent alerts that wait in a results folder to be pushed, and the marks of those that were.

Each alert is a file in the folder of the UTC day on which it was raised. A receiver that has had
it gets an empty file beside it. Neither needs a lock, so this also works in an object store.
"""

import glob
import hashlib
import time
import uuid
from collections.abc import Iterator

import msgspec

from wattprint.io.commit import STREAM
from wattprint.io.storage import STORAGE
from wattprint.schemas.alerts import Alert
from wattprint.schemas.records import DAY_S, SECOND_NS
from wattprint.schemas.result_messages import encode_alert

NEWS_S = 6 * 3600
"""An alert that is found later than this after its evidence is history, and is not pushed."""

_KEPT_DAYS = 2


class Outbox:
    """The outbox of the results folder ``out``."""

    def __init__(self, out: str) -> None:
        self.folder = f"{out}/{STREAM}/outbox"

    def post(self, alert: Alert) -> None:
        """Add an alert's message, unless it is history or is there already."""
        raised_s = alert.raised_ns // SECOND_NS
        if time.time() - raised_s > NEWS_S:
            return
        name, message = encode_alert(alert)
        digest = hashlib.sha256(name.encode()).hexdigest()[:24]
        path = f"{self.folder}/{raised_s // DAY_S}/{raised_s}-{digest}.json"
        if not STORAGE.match(glob.escape(path)):
            self._write(path, message)
            for day in STORAGE.folders(self.folder):
                if day.isdecimal() and int(day) < time.time() // DAY_S - _KEPT_DAYS:
                    STORAGE.delete(f"{self.folder}/{day}")

    def entries(self, receiver: str) -> Iterator[tuple[int, str, bool]]:
        """Yield each alert's Unix second and path, and whether a receiver has had it, in order."""
        paths = STORAGE.match(f"{glob.escape(self.folder)}/*/*")
        for path in sorted(path for path in paths if path.endswith(".json")):
            raised_s = int(path.replace("\\", "/").rpartition("/")[2].partition("-")[0])
            yield raised_s, path, f"{path}.{receiver}" in paths

    def mark_done(self, path: str, receiver: str) -> None:
        """Note that a receiver has had an alert, or is not to have it."""
        self._write(f"{path}.{receiver}", b"")

    def first_use_s(self, receiver: str) -> float:
        """Return when a receiver was first used with this folder, in Unix seconds."""
        if (stored := STORAGE.read(path := f"{self.folder}/{receiver}.since")) is None:
            self._write(path, stored := msgspec.json.encode(time.time()))
        return msgspec.json.decode(stored, type=float)

    def _write(self, path: str, content: bytes) -> None:
        with STORAGE.create(staged := f"{self.folder}/{uuid.uuid4().hex}.part") as file:
            file.write(content)
        STORAGE.sync(staged)
        STORAGE.replace(staged, path)
