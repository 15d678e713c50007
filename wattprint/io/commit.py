"""Changing a results folder: all of a run's files, or none.

Nothing in the folder changes until every new file is written. The moves and deletions are then
listed in a journal before they are made, so that the next writer completes them after a crash.
Each is an atomic rename, and old rows go before new ones come, so a reader never sees a row twice.
"""

import contextlib
import glob
import itertools
import logging
import os
import re
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import filelock
import msgspec
import numpy as np
import pyarrow as pa

from wattprint.io.parquet import StagedFile, list_days, list_files, partition, read_table, stage_day
from wattprint.io.replacing import OwnerSpans, PartitionIndex, Replaced, Scope
from wattprint.io.storage import STORAGE
from wattprint.schemas.records import DAY_NS
from wattprint.schemas.storage import files_under
from wattprint.signal.spans import merge_spans

STAGING, STREAM = "_staging", "_stream"
"""The folders of a running backfill, and of a stream."""
STREAM_PARTS = f"{STREAM}/parts"

_SMALL_BYTES = 2 << 20
"""A smaller file is topped up, so that a small fleet does not leave hundreds of files a day."""
_REMEMBERED_PARTITIONS = 32
_DAYS_LISTED_SINGLY = 8


@dataclass
class Journal:
    """Changes to a results folder."""

    moves: dict[str, str] = field(default_factory=dict)
    """Each staged file, and its place relative to the results folder."""
    deletions: list[str] = field(default_factory=list)
    removed_alerts: list[pa.Table] = field(default_factory=list)


class FolderWriter:
    """One writer of a results folder.

    Parameters
    ----------
    out : str
        The results folder.
    shard : tuple of int, optional
        For a stream, its number and the number of shards, which share no meter. None is a backfill.
    """

    def __init__(self, out: str, shard: tuple[int, int] | None = None) -> None:
        self.out, self.shard = out, shard
        self.name = "live-{}-of-{}".format(*shard) if shard else "part"
        self.staging = f"{out}/{STREAM_PARTS}" if shard else f"{out}/{STAGING}/{uuid.uuid4().hex}"
        self._journal = f"{STREAM}/journal-{self.name}" if shard else f"{STAGING}/journal"
        self._indexes: dict[tuple[Scope, int], PartitionIndex] = {}

    @contextlib.contextmanager
    def locked(self, timeout_s: float = -1) -> Iterator[None]:
        """Wait for other writers of a local folder, and complete what a crashed one left.

        Raises ``filelock.Timeout`` after ``timeout_s``, unless that is negative.
        """
        with file_lock(self.out, ".lock", timeout_s, is_quiet=bool(self.shard)):
            # An object store has no lock, so there another shard's journal may be in use.
            names = [self._journal] if "://" in self.out and self.shard else ["_*/journal*"]
            for path in (
                p for name in names for p in STORAGE.match(f"{glob.escape(self.out)}/{name}")
            ):
                with STORAGE.open(path) as file:
                    moves, deletions = msgspec.json.decode(file.read())
                left = {
                    a: b for a, b in moves.items() if STORAGE.match(glob.escape(f"{self.out}/{a}"))
                }
                self._apply(path, left, deletions)
            yield

    def plan(self, files: list[StagedFile], replaced: Replaced) -> Journal:
        """Work out how the staged files take the place of the replaced rows."""
        partitions: dict[tuple[str, int], tuple[list[StagedFile], Replaced]] = {}
        for file in files:
            partitions.setdefault((file.result, file.day), ([], {}))[0].append(file)
        for scope, spans in replaced.items():
            for day in self._days(scope.result, spans):
                partitions.setdefault((scope.result, day), ([], {}))[1][scope] = spans
        journal = Journal()
        for (result, day), (staged, replaced_here) in partitions.items():
            self._plan_partition(result, day, staged, replaced_here, journal)
        return journal

    def commit(self, journal: Journal) -> None:
        """Make the changes. The caller must hold the lock."""
        # Whatever is missing or in the way shows now, while nothing has changed.
        staged_files = files_under(self.staging, STORAGE) if "://" in self.out else None
        for path in journal.moves:
            if not (os.path.exists(path) if staged_files is None else path in staged_files):
                raise FileNotFoundError(f"{path} is missing, so {self.out} was left as it was")
        if "://" not in self.out:
            for parent in {os.path.dirname(place) for place in journal.moves.values()}:
                os.makedirs(f"{self.out}/{parent}", exist_ok=True)
        moves = {path.removeprefix(f"{self.out}/"): place for path, place in journal.moves.items()}
        with STORAGE.create(staged := f"{self.staging}/{uuid.uuid4().hex}.part") as file:
            file.write(msgspec.json.encode([moves, journal.deletions]))
        # A stream's offsets move on, so its rows cannot be made again after a power cut.
        for path in [*journal.moves, staged] if self.shard else ():
            STORAGE.sync(path)
        STORAGE.replace(staged, f"{self.out}/{self._journal}")
        self._apply(f"{self.out}/{self._journal}", moves, journal.deletions)

    def add_only(self, files: list[StagedFile]) -> None:
        """Add files that replace no rows. This needs no lock, if no other writer changes them."""
        for path, place in self.plan(files, {}).moves.items():
            STORAGE.sync(path)
            STORAGE.replace(path, f"{self.out}/{place}")

    def _apply(self, journal_path: str, moves: Mapping[str, str], deletions: list[str]) -> None:
        for place in deletions:
            STORAGE.delete(f"{self.out}/{place}")
        for staged, place in moves.items():
            STORAGE.replace(f"{self.out}/{staged}", f"{self.out}/{place}")
        for parent in {os.path.dirname(place) for place in moves.values()} if self.shard else ():
            STORAGE.sync(f"{self.out}/{parent}")
        STORAGE.delete(journal_path)

    def _days(self, result: str, spans: OwnerSpans) -> list[int]:
        """Return the days of a result that the spans touch, without listing more than needed."""
        touched = {(a // DAY_NS, (b - 1) // DAY_NS + 1) for part in spans.values() for a, b in part}
        runs = merge_spans(list(touched)).tolist()
        if sum(stop - first for first, stop in runs) <= _DAYS_LISTED_SINGLY:
            return [day for first, stop in runs for day in range(first, stop)]
        edges, days = np.ravel(runs), list_days(self.out, result)
        return list(itertools.compress(days, np.searchsorted(edges, days, "right") % 2))

    def _plan_partition(
        self, result: str, day: int, staged: list[StagedFile], replaced: Replaced, journal: Journal
    ) -> None:
        files = {
            p: size for p, size in list_files(self.out, result, day).items() if self._may_hold(p)
        }
        masks: dict[str, np.ndarray] = {}
        for scope, spans in replaced.items() if files else ():
            for path, mask in self._index(scope, day).replaced_rows(files, spans).items():
                masks[path] = mask | masks.get(path, False)
        if result == "alerts":
            journal.removed_alerts += (
                read_table(path).filter(mask) for path, mask in masks.items()
            )

        staged, topped_up = list(staged), self._to_top_up(files, masks, staged)
        for path in dict.fromkeys([*masks, *topped_up]):
            place, mask = self._place_of(path, result, day), masks.get(path, np.zeros(1, bool))
            if not mask.all():
                tables = [read_table(path).filter(~mask) if mask.any() else read_table(path)]
                if path in topped_up:
                    tables.append(read_table(extra := staged.pop().path))
                    STORAGE.delete(extra)
                table = pa.concat_tables(tables, promote_options="default")
                journal.moves[stage_day(table, result, day, self.staging).path] = place
            elif staged and (path in topped_up or not topped_up):
                journal.moves[staged.pop().path] = place
            else:
                journal.deletions.append(place)
        journal.moves |= {file.path: self._new_place(result, day) for file in staged}

    def _to_top_up(
        self, files: Mapping[str, int], masks: Mapping[str, np.ndarray], staged: list[StagedFile]
    ) -> list[str]:
        """Return the file, if any, that a single small staged file is to be merged into."""
        if len(staged) != 1 or staged[0].size > _SMALL_BYTES:
            return []
        small = [
            p
            for p, size in files.items()
            if size < _SMALL_BYTES and os.path.basename(p).startswith(f"{self.name}-")
        ]
        return sorted(small, key=lambda path: path not in masks)[:1]

    def _may_hold(self, path: str) -> bool:
        """Return False for the files of this stream's other shards, which hold other meters."""
        named = re.search(r"live-(\d+)-of-(\d+)-[^/\\]*$", path)
        if not self.shard or not named:
            return True
        return int(named[2]) != self.shard[1] or int(named[1]) == self.shard[0]

    def _index(self, scope: Scope, day: int) -> PartitionIndex:
        index = self._indexes[scope, day] = self._indexes.pop((scope, day), PartitionIndex(scope))
        if len(self._indexes) > _REMEMBERED_PARTITIONS:
            del self._indexes[next(iter(self._indexes))]
        return index

    def _place_of(self, path: str, result: str, day: int) -> str:
        return f"{partition(result, day)}/{os.path.basename(path)}"

    def _new_place(self, result: str, day: int) -> str:
        return f"{partition(result, day)}/{self.name}-{uuid.uuid4().hex[:24]}.parquet"


@contextlib.contextmanager
def file_lock(out: str, name: str, timeout_s: float = -1, is_quiet: bool = False) -> Iterator[None]:
    """Hold the lock of this name in a local folder. An object store has none."""
    with contextlib.ExitStack() as stack:
        if "://" not in out:
            os.makedirs(out, exist_ok=True)
            lock = filelock.FileLock(f"{out}/{name}")
            try:
                stack.enter_context(lock.acquire(timeout=0))
            except filelock.Timeout:
                if not is_quiet:
                    logging.getLogger(__name__).warning("Waiting for another run into %s", out)
                stack.enter_context(lock.acquire(timeout=timeout_s))
        yield
