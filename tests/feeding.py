"""A stream's steps, fed by hand: with no broker, no runner, and a clock that the test moves."""

import json
import time

from wattprint.history.batteries import BatteryChanges, BatteryFollower
from wattprint.history.windows import Sampling
from wattprint.io.results import ResultsFolder
from wattprint.io.rows import HeldRows
from wattprint.models import model_id
from wattprint.models.hazards import Watcher
from wattprint.schemas import Reject
from wattprint.schemas.messages import Message, MessageBatch, ReadingBatch
from wattprint.schemas.records import EarlySeries, FleetSeries
from wattprint.schemas.site import Site
from wattprint.streaming.hazards import HazardStep
from wattprint.streaming.power import PowerStep
from wattprint.streaming.step import LiveSettings
from wattprint.streaming.waveforms import WaveformStep
from wattprint.transforms.power import disaggregate
from wattprint.transforms.sources import _decode

START = 1_303_132_980  # 2011


def reading(time, mains=100.0, **others):
    return json.dumps({"version": 1, "time": time, "mains": mains} | others).encode()


def minutes(first, stop, key=b"m"):
    return [(key, reading(START + 60 * k, 100 + k % 7)) for k in range(first, stop)]


def batch_of(keyed, first_offset=0):
    messages = [Message(0, offset, 0, *pair) for offset, pair in enumerate(keyed, first_offset)]
    return MessageBatch("topic", messages)


def restarted(step, new):
    for part in step.save():
        new.restore(part)
    return new


class LivePower:
    """The power branch of a local stream into the folder ``out``."""

    def __init__(self, out, model, site=None, lateness_s=600):
        self.out, self.model, self.site = str(out), model, site or Site()
        self.settings, self.model_id = LiveSettings(lateness_s), model_id(model)
        self.folder = ResultsFolder(self.out, (0, 1), model)
        (out / "_stream/models").mkdir(parents=True, exist_ok=True)
        self.power, self.hazards = self._new_steps()
        self.held, self.wall_s, self.offset = HeldRows(), time.time(), 0
        self.given, self.alerts, self.rejects, self.notes = [], [], [], []
        self.repairs, self.early = 0, []

    def _new_steps(self):
        sampling = Sampling.of(self.model)
        follower = BatteryFollower(
            Watcher(self.model.battery_, self.site, self.model.chargers()), sampling
        )
        power = PowerStep(sampling, self.out, self.settings, 0)
        return power, HazardStep(follower, self.out, self.settings.roll_s, 0)

    def send(self, keyed=(), seconds=0.1, flush=False, maintain=True):
        """Take (key, value) messages as one poll, this long after the last."""
        self.wall_s += seconds
        *rejects, readings = _decode(batch_of(keyed, self.offset))
        assert isinstance(readings, ReadingBatch)
        self.offset += len(keyed)
        self._pass_on(reject.value for reject in rejects)
        self._pass_on(self.power.take(readings, self.wall_s, flush))
        if maintain or flush:
            self.power._rested_s = self.power._checked_s = 0
            self._pass_on(self.power.maintain(flush))
        return self

    def send_each(self, keyed, size=1):
        for first in range(0, len(keyed), size):
            self.send(keyed[first : first + size])
        return self

    def wait(self, seconds):
        for _ in range(seconds // 10):
            self.send(seconds=10)
        return self

    def commit(self, is_complete=False):
        self._pass_on(self.power.store_readings())
        with self.folder.locked():
            receipt, self.held = self.held.stage(self.folder.staging), HeldRows()
            self.notes += self.folder.write(receipt, is_complete).notes
        return self

    def restart(self):
        self.commit()
        self.power, self.hazards = map(
            restarted, (self.power, self.hazards), self._new_steps(), strict=True
        )
        return self

    def finish(self):
        return self.send(flush=True).commit(is_complete=True)

    def given_minutes(self):
        """The rows that were given so far, in minutes from ``START``."""
        return [(time_ns // 10**9 - START) // 60 for time_ns in self.given]

    def _pass_on(self, items):
        for item in items:
            if isinstance(item, BatteryChanges):
                self.repairs += sum(change.from_folder for change in item.changes)
                (item,) = self.hazards.take(item, self.wall_s, False)
                self.alerts += item.alerts
            elif type(item) is FleetSeries:
                item = disaggregate(item, self.model, self.model_id)
                self.given += item.time_ns.tolist()
            elif type(item) is EarlySeries:
                self.early.append(disaggregate(item, self.model, self.model_id))
                continue
            elif isinstance(item, Reject):
                self.rejects.append(item)
            self.held.add(item)


def feed_frames(keyed, rng=None, pause=0.0, flush=True):
    """With ``rng``, in random batches, with restarts, and silences at the rate ``pause``."""
    step, found, wall, offset = WaveformStep(10), [], 0, 0
    while offset < len(keyed):
        count = int(rng.integers(1, 60)) if rng else len(keyed)
        found += step.take(
            batch_of(keyed[offset : offset + count], offset), wall := wall + 0.1, False
        )
        offset += count
        for _ in range(20 if rng and rng.random() < pause else 0):
            found += step.take(None, wall := wall + 10, False)
        if rng and rng.random() < 0.2:
            step = restarted(step, WaveformStep(10))
    found += step.take(None, wall, flush)
    rejects = {int(r.place.split()[3].strip(",")): r for r in found if isinstance(r, Reject)}
    return [item for item in found if not isinstance(item, Reject)], rejects, step
