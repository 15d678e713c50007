"""Committing a run's results: its rows, and the notes on each meter that go with them."""

import contextlib
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime

import pyarrow as pa

from wattprint.io.commit import STAGING, FolderWriter, Journal
from wattprint.io.meters import Meters
from wattprint.io.rows import HeldRows, Receipt
from wattprint.io.storage import STORAGE
from wattprint.io.trust import updated_trust
from wattprint.io.upgrade import stage_upgrade
from wattprint.models import Disaggregator
from wattprint.schemas import Span
from wattprint.schemas.alerts import Alert
from wattprint.schemas.json_files import write_json
from wattprint.schemas.meters import FORMAT_VERSION, METERS_FILE
from wattprint.schemas.site import Site
from wattprint.schemas.trust import TRUST_FILE, read_trust, write_trust
from wattprint.schemas.updates import BatteryUpdate, BatteryUpdates


@dataclass
class Outcome:
    """What a commit did besides adding rows."""

    meters: Meters
    notes: list[str] = field(default_factory=list)


class ResultsFolder(FolderWriter):
    """Writes the receipts of a backfill, or of one shard of a stream, to a results folder.

    ``model`` is the run's disaggregator, if it has one.
    """

    def __init__(
        self, out: str, shard: tuple[int, int] | None = None, model: Disaggregator | None = None
    ) -> None:
        super().__init__(out, shard)
        self.model, self.opened = model, datetime.now(UTC)

    @contextlib.contextmanager
    def prepared(self) -> Iterator[Meters]:
        """Lock the folder, bring it to today's format, and give what it knows of its meters."""
        with self.locked():
            STORAGE.delete(f"{self.out}/{STAGING}")
            try:
                meters = Meters.read(self.out)
                if meters.format_version < FORMAT_VERSION and (journal := stage_upgrade(self)):
                    self.commit(self._with_meters(journal, meters))
                yield meters
            finally:
                # A journal that could not be completed still needs its staged files.
                if STORAGE.read(f"{self.out}/{STAGING}/journal") is None:
                    STORAGE.delete(f"{self.out}/{STAGING}")

    def write(
        self,
        receipt: Receipt,
        is_complete: bool,
        meters: Meters | None = None,
        other_files: dict[str, str] | None = None,
        announce: Callable[[Alert], None] = lambda alert: None,
    ) -> Outcome:
        """Commit a receipt. The caller must hold the lock.

        Parameters
        ----------
        receipt : Receipt
            Any notice of a silent battery is added to it.
        is_complete : bool
            Whether all input has been read, as in a backfill.
        meters : Meters, optional
            The content of ``meters.json``, if the caller has changed it.
        other_files : dict, optional
            Further staged files, each with its place in the folder.
        announce : function
            It is given each notice of a silent battery before that is committed.
        """
        outcome = Outcome(meters or Meters.read(self.out))
        if self.model:
            self._note_meters(receipt, outcome, self.model, is_complete, announce)
        journal = self.plan(receipt.files, receipt.replaced)
        outcome.notes += _withdrawals(journal.removed_alerts, receipt.alerts)
        if self.model:
            intervals_s = {meter: progress.finest_s for meter, progress in receipt.power.items()}
            earlier = read_trust(self.out, STORAGE)
            if (
                groups := updated_trust(earlier, self.model, intervals_s, bool(self.shard))
            ) != earlier:
                write_trust(groups, path := self._part(), STORAGE)
                journal.moves[path] = TRUST_FILE
        journal.moves |= other_files or {}
        self.commit(self._with_meters(journal, outcome.meters))
        return outcome

    def stage_json(self, content: object, place: str) -> dict[str, str]:
        """Stage a JSON file, and return it in the form that ``other_files`` takes."""
        write_json(content, path := self._part(), STORAGE)
        return {path: place}

    def _note_meters(
        self,
        receipt: Receipt,
        outcome: Outcome,
        model: Disaggregator,
        is_complete: bool,
        announce: Callable[[Alert], None],
    ) -> None:
        meters, now = outcome.meters, datetime.now(UTC)
        # A stream says this once for each meter, and not at every roll.
        noted = set(meters.coarse) if self.shard else set()
        meters.update(receipt, model.interval_s, now)
        outcome.notes += _coarse_notes(receipt, model, noted)
        notices = HeldRows()
        for notice in meters.revived_batteries() if receipt.has_moved_readings else ():
            update = BatteryUpdate(notice.meter, Span(0, 0), [], [], None, None, [notice.time_ns])
            notices.add(BatteryUpdates([update]))
        for notice in meters.silent_batteries(now, None if is_complete else self.opened):
            announce(notice)
            update = BatteryUpdate(notice.meter, Span(0, 0), [notice], [], None, None)
            notices.add(BatteryUpdates([update]))
        vars(receipt).update(vars(Receipt.total([receipt, notices.stage(self.staging)])))

    def _with_meters(self, journal: Journal, meters: Meters) -> Journal:
        meters.format_version = FORMAT_VERSION
        journal.moves |= self.stage_json(meters, METERS_FILE)
        return journal

    def _part(self) -> str:
        return f"{self.staging}/{uuid.uuid4().hex}.part"


def _coarse_notes(receipt: Receipt, model: Disaggregator, noted: set[str]) -> Iterator[str]:
    """Yield what the model cannot do for the meters that read less often than its interval."""
    coarse: dict[int, set[str]] = defaultdict(set)
    for meter, progress in receipt.power.items():
        if progress.interval_s > model.interval_s and meter not in noted:
            coarse[progress.interval_s].add(meter)
    for interval_s, meters in sorted(coarse.items()):
        texts, usual = [too_coarse(interval_s, model)], set(model.caveats(Site()))
        if suited := model.at_interval(interval_s):
            texts = [text for text in suited.caveats(Site()) if text not in usual]
        yield from (f"{some_meters(meters)}: {text}" for text in texts)


def too_coarse(interval_s: int, model: Disaggregator) -> str:
    """Say why a meter's power is all under ``other``, and what to do about it."""
    return (
        f"the readings are {interval_s} s apart, too coarse for the model's intervals of "
        f"{model.interval_s} s, so all of their power is under other; train with "
        f"--interval {interval_s}, or use the starter model"
    )


def some_meters(names: list[str] | set[str]) -> str:
    """Name the first of some meters, and count the others."""
    return f"meter {min(names)}" + (f" and {len(names) - 1:,} more" if len(names) > 1 else "")


def _withdrawals(removed: list[pa.Table], raised: list[Alert]) -> list[str]:
    """Return a note for each removed alert that was not raised again."""
    again = {(alert.meter, alert.time_ns // 1000) for alert in raised}
    return [
        f"withdrew the {row['severity']} {row['hazard']} alert of meter {row['meter']} at "
        f"{row['time']:%Y-%m-%d %H:%M} UTC, which the readings and limits no longer support"
        for table in removed
        for row in table.to_pylist()
        if (row["meter"], round(row["time"].timestamp()) * 10**6) not in again
    ]
