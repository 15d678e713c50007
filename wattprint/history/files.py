"""Reading a file of power into blocks of readings for the results folder."""

import hashlib
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from wattprint.data.power import read_power_file, split_power_file
from wattprint.data.readings import concatenated
from wattprint.data.sources import PowerFile
from wattprint.history.identity import Fingerprint
from wattprint.history.meter import CHANNELS
from wattprint.history.rereading import FileHead, FileRecord
from wattprint.io.readings import Withdrawal
from wattprint.io.storage import STORAGE
from wattprint.schemas import InputError, PowerReadings, Reject
from wattprint.schemas.records import DAY_NS, SOLAR, Channel
from wattprint.signal.cells import add_legs, merge_readings

_GATHERED_ROWS = 1 << 20
_ARRIVALS_PER_TASK = 1 << 12


@dataclass
class FileOutcome:
    """What reading one task found, or the error that stopped it."""

    path: str
    record: FileRecord | None = None
    fingerprints: list[Fingerprint] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    error: str = ""


@dataclass(frozen=True)
class PowerTask:
    """A file, a part of one, or the legs that add up to a house's mains.

    Attributes:
        arrival: The ``arrival`` of its first block. Its later blocks count on from that.
        earlier: The record of the file's last reading into the folder, if there was one.
        head: For a part, the head of the whole file.
        wants_fingerprints: Whether its meter is to be compared with others.
    """

    files: list[PowerFile]
    arrival: int = 0
    earlier: FileRecord | None = None
    head: FileHead | None = None
    wants_fingerprints: bool = False

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    @property
    def path(self) -> str:
        """The file's path, and for a channel of an HDF5 file, its place in there."""
        return self.files[0].path + self.files[0].node

    def read(self) -> Iterator[PowerReadings | Withdrawal | Reject | FileOutcome]:
        """Yield the readings, the rejects and any withdrawals, and last a :class:`FileOutcome`."""
        outcome, meters, arrivals = (
            FileOutcome(self.path),
            set[str](),
            itertools.count(self.arrival),
        )
        try:
            for item in _gathered(self.files, on_note=outcome.notes.append):
                if isinstance(item, Reject):
                    yield item
                    continue
                record = outcome.record = outcome.record or self._new_record(item)
                arrival = next(arrivals)
                for block in item:
                    meters.add(block.meter)
                    _note_times(record, block.time_ns)
                    if self.wants_fingerprints and block.channel in CHANNELS:
                        outcome.fingerprints += Fingerprint.of([block])
                    yield replace(block, arrival=arrival, source=record.source)
        except InputError as error:
            # Raised here, it would be retried, and reach the user inside a runner's traceback.
            outcome.error = str(error)
        if self.earlier and outcome.record and self.earlier.is_superseded_by(outcome.record.head):
            yield from self._withdrawals(self.earlier, outcome.record, meters, outcome.notes)
        yield outcome

    def _new_record(self, first_blocks: list[PowerReadings]) -> FileRecord:
        head = self.head or FileHead.of(self.files[0], first_blocks)
        if self.earlier and self.earlier.shift_to(head) is not None:
            return FileRecord(
                self.earlier.source, head, self.files[0].meter, days=set(self.earlier.days)
            )
        digest = hashlib.sha256(repr((self.path, head)).encode()).digest()
        return FileRecord(int.from_bytes(digest[:7]) + 1, head, self.files[0].meter)

    def _withdrawals(
        self, earlier: FileRecord, record: FileRecord, meters: set[str], notes: list[str]
    ) -> Iterator[Withdrawal]:
        """A file moves from a meter that it was only taken for, but not from one the user named."""
        if earlier.shift_to(record.head):
            notes.append(
                f"{self.path} was read before with other times, whose rows are now removed"
            )
        if earlier.meter and earlier.named_by != "user":
            meters = meters | {earlier.meter}
        elif earlier.meter and earlier.meter not in meters:
            notes.append(
                f"{self.path} was read before as meter {earlier.meter}, which keeps its rows"
            )
        for meter, day in itertools.product(meters, earlier.days):
            yield Withdrawal(meter, day, earlier.source)


def plan_tasks(files: Iterable[PowerFile], first_arrival: int = 0) -> list[PowerTask]:
    """Return the tasks for reading mains and batteries from files. Later files arrive later."""
    groups: dict[object, list[PowerFile]] = defaultdict(list)
    for number, file in enumerate(file for file in files if file.has_mains or file.has_battery):
        house = file.meter, file.path if file.node else file.path.rpartition("/")[0]
        groups[house if file.legs > 1 else number].append(file)
    tasks = []
    for legs in groups.values():
        if len(legs) > 1 or len(parts := split_power_file(legs[0], STORAGE)) == 1:
            tasks.append(PowerTask(legs))
            continue
        blocks = next((item for item in _gathered(parts[:1], 1) if isinstance(item, list)), [])
        head = FileHead.of(legs[0], blocks)
        tasks += (PowerTask([part], head=head) for part in parts)
    return [replace(t, arrival=first_arrival + k * _ARRIVALS_PER_TASK) for k, t in enumerate(tasks)]


def _gathered(
    files: Sequence[PowerFile],
    rows: int = _GATHERED_ROWS,
    on_note: Callable[[str], None] | None = None,
) -> Iterator[list[PowerReadings] | Reject]:
    """Yield the rejects, and lists with a block for each meter and channel, of about ``rows``."""
    if len(files) > 1:
        legs = [list(_gathered([file])) for file in files]
        yield from (item for items in legs for item in items if isinstance(item, Reject))
        blocks = [[b for item in items if isinstance(item, list) for b in item] for items in legs]
        if all(blocks) and len((mains := add_legs([merge_readings(leg) for leg in blocks])).mains):
            yield [mains]
        return
    pieces: dict[tuple[str, Channel], list[PowerReadings]] = defaultdict(list)
    count = 0
    for item in read_power_file(files[0], STORAGE, on_note=on_note):
        if isinstance(item, Reject):
            yield item
            continue
        for channel in (channel for channel in (*CHANNELS, SOLAR) if channel in item.watts):
            for piece in item.by_meter(channel):
                pieces[piece.meter, channel].append(piece)
        if (count := count + len(item.time_ns)) >= rows and pieces:
            yield [concatenated(parts) for parts in pieces.values()]
            pieces, count = defaultdict(list), 0
    if pieces:
        yield [concatenated(parts) for parts in pieces.values()]


def _note_times(record: FileRecord, time_ns: np.ndarray) -> None:
    days = time_ns // DAY_NS
    record.last_ns = max(record.last_ns, int(time_ns.max()))
    record.days.update(days[np.diff(days, prepend=-1) != 0].tolist())
