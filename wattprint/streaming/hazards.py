"""The live step of ``DetectHazards``: changes of batteries in, alerts and checkpoints out."""

from collections.abc import Iterator

import msgspec

from wattprint.history.batteries import BatteryChanges, BatteryCourse, BatteryFollower
from wattprint.io.metrics import count, model_time
from wattprint.io.readings import ReadingStore
from wattprint.schemas.records import DAY_S, END_S
from wattprint.schemas.updates import BatteryUpdates
from wattprint.streaming.step import MeterStep


class FollowedBattery(msgspec.Struct, array_like=True, gc=False):
    """A meter's course, with the start of each recent repair and the step's clock at the time.

    Until a repair's results are committed, the folder's checkpoints after its start are stale.
    ``fingerprint`` names the model and limits that the course was followed with, and ``seen_s`` is
    the wall clock at its last change.
    """

    course: BatteryCourse = msgspec.field(default_factory=BatteryCourse)
    repairs_s: list[tuple[int, float]] = []
    fingerprint: str = ""
    seen_s: float = 0


class HazardStep(MeterStep[FollowedBattery]):
    """Follows each battery from memory, or else from a checkpoint in the folder ``out``."""

    meter_type = FollowedBattery

    def __init__(self, follower: BatteryFollower, out: str, roll_s: float, shard: int) -> None:
        super().__init__()
        self.follower, self.out = follower, out
        self._committed_within_s = 2 * roll_s + 600

    def take(
        self, batch: BatteryChanges | None, wall_s: float, flush: bool
    ) -> Iterator[BatteryUpdates]:
        store, updates = ReadingStore(self.out), []
        for change in batch.changes if batch else ():
            battery = self.meters.pop(change.meter, None) or FollowedBattery()
            fingerprint = self.follower.watcher.fingerprint(change.meter)
            goes_on = (battery.course.stop_s, battery.fingerprint) == (change.start_s, fingerprint)
            if change.from_folder or not goes_on:
                self.needs_snapshot = True
                repairs_s = [
                    r for r in battery.repairs_s if wall_s - r[1] < self._committed_within_s
                ]
                trusted_s = min((start_s for start_s, _ in repairs_s), default=END_S)
                battery.course = self.follower.resume(
                    change.meter, change.start_s, store, trusted_s
                )
                battery.repairs_s = [*repairs_s, (change.start_s, wall_s)]
            battery.fingerprint, battery.seen_s = fingerprint, wall_s
            self.meters[change.meter] = battery
            with model_time():
                updates.append(self.follower.follow(change, battery.course))
        # The meters are in order of their last change. The folder has all of one that comes back.
        while self.meters and wall_s - self.meters[name := next(iter(self.meters))].seen_s > DAY_S:
            del self.meters[name]
        if updates:
            count("alerts", sum(update.raised for update in updates))
            yield BatteryUpdates(updates)
