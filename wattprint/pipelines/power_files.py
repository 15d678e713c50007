"""Which meter each of a backfill's files of power belongs to, and what is remembered of the files.

A file that does not name its meter is first taken for a new one. Reading it may show that it is a
meter that is known already. The backfill then runs once more, with the right name.
"""

import time
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import msgspec

from wattprint.data.circuits import circuits_of
from wattprint.data.sources import Dataset
from wattprint.history.files import FileOutcome, PowerTask, plan_tasks
from wattprint.history.identity import Fingerprint, Identities, identify
from wattprint.history.rereading import FileRecord, content_digest
from wattprint.io.parquet import READINGS
from wattprint.io.readings import ReadingStore
from wattprint.io.results import some_meters
from wattprint.io.storage import STORAGE
from wattprint.schemas import InputError
from wattprint.schemas.json_files import read_json
from wattprint.schemas.meters import MetersFile
from wattprint.schemas.records import SECOND_NS
from wattprint.transforms.sources import FileMeters

FILES_READ = f"{READINGS}/_files.json"
_MOST_NOTES = 20


class PowerFiles:
    """The files of power in one backfill.

    Args:
        dataset: The files, with their meters named after them. Its ``origins`` lose the meters
            that turn out to be others.
        known: The meters that the folder or the site file knows, which are never taken for others.
        out: The results folder.

    Attributes:
        records: The content for ``FILES_READ``.
        notes: What the user should know of the files and their meters.
    """

    def __init__(self, dataset: Dataset, known: Collection[str], out: str) -> None:
        self.records = read_json(f"{out}/{FILES_READ}", dict[str, FileRecord], STORAGE) or {}
        self.notes: list[str] = []
        self._origins, self._store = dataset.origins.get("power", {}), ReadingStore(out)
        self._new = [name for name in self._origins if name not in known]
        self._tasks = plan_tasks(dataset.power, time.time_ns())
        self._names_by_path = {task.path: task.files[0].meter for task in self._tasks}
        self._is_named_by_user = bool(dataset.meter)
        self._identities: Identities | None = None
        # A file stays with the meter that it was last found or said to be.
        remembered = {
            task.files[0].meter: record.meter
            for task in self._tasks
            if (record := self.records.get(task.path))
            and record.meter
            and record.named_by != "path"
        }
        self._rename({name: meter for name, meter in remembered.items() if name in self._origins})

    def tasks(self) -> list[PowerTask]:
        """Return the tasks that read the files, each with what is remembered of its file."""
        has_others = len(self._origins) > 1 or self._store.days()
        compares = bool(self._new and has_others and not self._identities)
        by_size = {record.head.size: record for record in self.records.values()}
        return [
            replace(
                task,
                earlier=self.records.get(task.path) or _moved(task, by_size),
                wants_fingerprints=compares and bool(task.files[0].meter),
            )
            for task in self._tasks
        ]

    @property
    def has_circuits(self) -> bool:
        """Whether any of the files measures circuits beside its mains."""
        return any(circuits_of(task.files[0]) for task in self._tasks)

    def needs_another_run(self, records: Sequence[Any]) -> bool:
        """Return whether a run's records show that a new meter is really another one.

        Raises :class:`InputError` if a file could not be read.
        """
        outcomes = [record for record in records if isinstance(record, FileOutcome)]
        if errors := [outcome.error for outcome in outcomes if outcome.error]:
            raise InputError(min(errors))
        if not self._identities:
            parts: dict[str, list[Fingerprint]] = defaultdict(list)
            for outcome in outcomes:
                if outcome.record and outcome.fingerprints:
                    parts[outcome.record.meter] += outcome.fingerprints
            read = {meter: Fingerprint.joined(prints) for meter, prints in parts.items()}
            new = [name for name in self._new if name in read]
            self._identities = identify(read, new, self._store) if new else Identities({}, {})
        return any(name in self._identities.same for name in self._new)

    def merge_meters(self) -> None:
        """Give the files of the new meters that are really others their right names."""
        assert self._identities
        if same := self._identities.same:
            name = min(same)
            more = f", and likewise {len(same) - 1:,} more" * (len(same) > 1)
            self.notes.append(
                f"{self._origins[name].path} has the same readings as meter {same[name]} "
                f"where they share time, so it was taken for that meter{more}; "
                "--meter would keep it apart"
            )
        self._rename(same)

    def take_outcomes(self, outcomes: Sequence[FileOutcome]) -> None:
        """Remember the files as this run has read them."""
        fresh: dict[str, FileRecord] = {}
        for path, part in ((o.path, o.record) for o in outcomes if o.record):
            record, earlier = fresh.setdefault(path, part), self.records.get(path)
            record.last_ns, record.days = max(record.last_ns, part.last_ns), record.days | part.days
            if self._is_named_by_user:
                record.named_by = "user"
            elif self._names_by_path[path] != record.meter:
                record.named_by = (
                    earlier.named_by if earlier and earlier.named_by == "user" else "readings"
                )
        self.records |= fresh
        odd = sorted({note for outcome in outcomes for note in outcome.notes})
        self.notes += odd[:_MOST_NOTES]
        if len(odd) > _MOST_NOTES:
            self.notes.append(
                f"`wattprint inspect` shows {len(odd) - _MOST_NOTES:,} more such notes"
            )
        if self.has_circuits:
            self.notes.append(
                "the circuits that were measured beside mains are in circuits/, and on the report; "
                "the appliances in power/ are estimated from mains alone"
            )
        if doubtful := self._identities and self._identities.doubtful:
            other = doubtful[min(doubtful)]
            self.notes.append(
                f"the readings cannot tell whether the new {some_meters(set(doubtful))} is meter "
                f"{other} again; if it is, run this once more with --meter '{other}'"
            )

    def note_meters(self, records: Sequence[Any], meters: MetersFile) -> None:
        """Put the files' time zones, and the times of their rows with no value, into ``meters``."""
        for task in self._tasks:
            meters.blank_rows.pop(task.path, None)
        for extent in (record for record in records if isinstance(record, FileMeters)):
            if extent.zone:
                meters.zones |= dict.fromkeys(sorted(extent.meters), extent.zone)
            for meter, span_ns in extent.blank_ns.items():
                spans = meters.blank_rows.setdefault(extent.path, {})
                ends = [datetime.fromtimestamp(end_ns // SECOND_NS, UTC) for end_ns in span_ns]
                ends += spans.get(meter, ())  # A large file is read in parts.
                spans[meter] = min(ends), max(ends)

    def _rename(self, names: Mapping[str, str]) -> None:
        for task in self._tasks:
            task.files[:] = (replace(f, meter=names.get(f.meter, f.meter)) for f in task.files)
        for name in names.keys() - set(names.values()):
            del self._origins[name]
        self._new = [name for name in self._new if name not in names]


def _moved(task: PowerTask, by_size: Mapping[int, FileRecord]) -> FileRecord | None:
    """Return the record of a file with the same content at another path, without its meter."""
    record = by_size.get(task.head.size if task.head else task.files[0].size)
    if task.files[0].node or not record or record.head.digest != content_digest(task.files[0]):
        return None
    return msgspec.structs.replace(record, meter="")
