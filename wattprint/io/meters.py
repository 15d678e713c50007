"""Keeping ``meters.json`` in step with the rows in a results folder."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime

import msgspec

from wattprint.io.rows import Receipt
from wattprint.io.storage import STORAGE
from wattprint.models.hazards import silence_notice
from wattprint.schemas.alerts import READINGS_STOPPED, Alert, BatteryStatus
from wattprint.schemas.json_files import read_json
from wattprint.schemas.meters import METERS_FILE, BatteryRecord, CoarseMeter, MetersFile
from wattprint.schemas.records import DAY_S, SECOND_NS
from wattprint.schemas.site import Ratings, Site


class Meters(MetersFile):
    """The content of ``meters.json``, with the ways in which a run changes it."""

    @classmethod
    def read(cls, out: str) -> Meters:
        """Read a folder's file. If there is none, the version is 1, as a stream then wrote none."""
        return read_json(f"{out}/{METERS_FILE}", cls, STORAGE) or cls(1)

    def with_remembered_limits(self, site: Site) -> Site:
        """Return the site, or if it lists no battery, one with the batteries last listed.

        So a run that leaves out ``--site`` neither stops watching nor withdraws any alert. Where
        charging is forbidden is remembered likewise, until another site file says otherwise.
        """
        source = self if site == Site() else site
        self.charging_allowed = source.charging_allowed
        self.charging_allowed_at = source.charging_allowed_at
        site = msgspec.structs.replace(
            site,
            charging_allowed=self.charging_allowed,
            charging_allowed_at=self.charging_allowed_at,
        )
        if site.rates_batteries:
            return site
        listed = {
            meter: record.ratings for meter, record in self.batteries.items() if record.listed
        }
        return msgspec.structs.replace(site, meters=listed)

    def update(self, receipt: Receipt, interval_s: int, now: datetime) -> None:
        """Take in what a run found. ``interval_s`` is its model's."""
        for meter, (status, ratings) in receipt.batteries.items():
            state = status.watched, status.reason, _time(status.until_ns), status.measured
            record = BatteryRecord(*state, ratings or Ratings(), now, listed=ratings is not None)
            earlier = self.batteries.get(meter)
            if not earlier or msgspec.structs.replace(earlier, updated=now) != record:
                self.batteries[meter] = record
        for meter, progress in receipt.power.items():
            self.coarse.pop(meter, None)
            if progress.interval_s > interval_s:
                self.coarse[meter] = CoarseMeter(progress.interval_s, progress.is_estimated)
        ends_ns = [progress.until_ns for progress in receipt.power.values()]
        ends_ns += [_status(meter, record).until_ns for meter, record in self.batteries.items()]
        now_ns = now.timestamp() * SECOND_NS
        latest = _time(max((t for t in ends_ns if t <= now_ns), default=0))
        # Readings that were moved, as from a wrong clock, may have been the latest.
        self.latest = latest if receipt.has_moved_readings else max(self.latest, latest)

    def note_assumptions(self, notes: Iterable[tuple[str, Sequence[str]]]) -> None:
        """Replace the notes of some meters. A meter may come several times, with further notes."""
        found: dict[str, set[str]] = defaultdict(set)
        for meter, texts in notes:
            found[meter].update(texts)
        merged = self.notes | {meter: sorted(texts) for meter, texts in found.items()}
        self.notes = {meter: texts for meter, texts in merged.items() if texts}

    def silent_batteries(self, now: datetime, running_since: datetime | None) -> Iterator[Alert]:
        """Mark the watched batteries that have been silent for a day, and yield their notices.

        When all input is read, ``running_since`` is None, and a battery is silent if the folder's
        other readings go on for a day after its last. A running stream may still be catching up,
        so it goes by the wall clock instead.
        """
        for meter, battery in self.batteries.items():
            if running_since:
                silence = now - max(battery.updated, running_since)
            else:
                silence = self.latest - battery.until
            if battery.watched and silence.total_seconds() > DAY_S:
                yield silence_notice(_status(meter, battery))
                battery.watched, battery.reason = False, READINGS_STOPPED

    def revived_batteries(self) -> Iterator[Alert]:
        """Watch again the batteries that only a wrong clock made look silent, and yield the notices
        that they got."""
        for meter, battery in self.batteries.items():
            is_recent = (self.latest - battery.until).total_seconds() <= DAY_S
            if battery.reason == READINGS_STOPPED and is_recent:
                battery.watched, battery.reason = True, ""
                yield silence_notice(_status(meter, battery))


def _status(meter: str, battery: BatteryRecord) -> BatteryStatus:
    return BatteryStatus(meter, battery.measured, round(battery.until.timestamp()) * SECOND_NS)


def _time(time_ns: int) -> datetime:
    return datetime.fromtimestamp(time_ns // SECOND_NS, UTC)
