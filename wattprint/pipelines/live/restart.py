"""Writing the manifests from which a new job on a cluster goes on."""

import pickle
from typing import Any

import apache_beam as beam
import msgspec
from apache_beam.coders import BytesCoder
from apache_beam.transforms import userstate

from wattprint.io.kafka.reader import Offsets
from wattprint.io.kafka.source import ReaderPosition
from wattprint.io.rolling import HeldUp
from wattprint.runners.event_time import END_MS, NEVER_MS, TimeQueue, from_ms, set_or_clear, to_ms
from wattprint.runners.hosting import DELAY_MS, SavedShard
from wattprint.streaming.saves import ClusterSaves

Notice = ReaderPosition | SavedShard | HeldUp

_AFTER_CUT_MS = DELAY_MS + 1
"""When the watermark is this far past a cut, the rows from before the cut are in the folder."""


@beam.ptransform_fn
def WriteManifests(
    notices: beam.PCollection, saves: ClusterSaves, steps: list[str], readers: int
) -> beam.PCollection:
    """Write the manifest of each cut that all readers, all shards of the ``steps`` and all rows
    have passed.

    ``notices`` must include the output of ``RollResults``, so that the watermark waits for that.
    """
    keyed = notices | beam.Map(_keyed).with_output_types(tuple[int, bytes])
    return keyed | beam.ParDo(_ManifestFn(saves, steps, readers))


def _keyed(notice: Notice) -> tuple[int, bytes]:
    return 0, pickle.dumps(notice)


class _Known(msgspec.Struct):
    """The latest position of each reader, and the latest file of each step's shards."""

    due_ms: int = NEVER_MS
    positions: dict[int, ReaderPosition] = {}
    files: dict[str, dict[int, str]] = {}


class _ManifestFn(beam.DoFn):
    KNOWN = beam.DoFn.StateParam(userstate.ReadModifyWriteStateSpec("known", BytesCoder()))
    NOTICES = beam.DoFn.StateParam(userstate.BagStateSpec("notices", BytesCoder()))
    CUT = userstate.TimerSpec("cut", beam.TimeDomain.WATERMARK)
    END = userstate.TimerSpec("end", beam.TimeDomain.WATERMARK)
    CUT_TIMER, END_TIMER = beam.DoFn.TimerParam(CUT), beam.DoFn.TimerParam(END)

    def __init__(self, saves: ClusterSaves, steps: list[str], readers: int) -> None:
        self.saves, self.steps, self.readers = saves, steps, readers

    def process(
        self,
        keyed: tuple[int, bytes],
        state: Any = KNOWN,
        notices: Any = NOTICES,
        timer: Any = CUT_TIMER,
        end: Any = END_TIMER,
    ) -> None:
        known, cut_ms = _read(state), pickle.loads(keyed[1]).cut_ms
        TimeQueue(notices).add(cut_ms, 0, keyed[1])
        if cut_ms < known.due_ms:
            known.due_ms = cut_ms
            set_or_clear(timer, cut_ms + _AFTER_CUT_MS)
            end.set(from_ms(END_MS + _AFTER_CUT_MS))
            state.write(msgspec.msgpack.encode(known))

    @userstate.on_timer(CUT)
    def on_cut(
        self,
        timestamp: Any = beam.DoFn.TimestampParam,
        state: Any = KNOWN,
        notices: Any = NOTICES,
        timer: Any = CUT_TIMER,
    ) -> None:
        self._pass(to_ms(timestamp) - _AFTER_CUT_MS, state, notices, timer)

    @userstate.on_timer(END)
    def on_end(self, state: Any = KNOWN, notices: Any = NOTICES, timer: Any = CUT_TIMER) -> None:
        self._pass(END_MS, state, notices, timer)

    def _pass(self, cut_ms: int, state: Any, notices: Any, timer: Any) -> None:
        known = _read(state)
        taken, known.due_ms = TimeQueue(notices).take_before(cut_ms + 1)
        is_committed = True
        for notice in (pickle.loads(stored) for _, stored in taken):
            if isinstance(notice, ReaderPosition):
                known.positions[notice.reader] = notice
            elif isinstance(notice, SavedShard):
                known.files.setdefault(notice.step, {})[notice.shard] = notice.file
            elif notice.cut_ms == cut_ms:
                is_committed = False
        positions = [found for found in known.positions.values() if found.until_ms >= cut_ms]
        files = {
            step: [by_shard[shard] for shard in sorted(by_shard)]
            for step, by_shard in known.files.items()
            if len(by_shard) == self.saves.shards
        }
        if is_committed and len(positions) == self.readers and files.keys() >= set(self.steps):
            self.saves.commit(cut_ms, _joined(positions), files)
        set_or_clear(timer, known.due_ms + _AFTER_CUT_MS)
        state.write(msgspec.msgpack.encode(known))


def _read(state: Any) -> _Known:
    return msgspec.msgpack.decode(stored, type=_Known) if (stored := state.read()) else _Known()


def _joined(positions: list[ReaderPosition]) -> Offsets:
    joined: Offsets = {}
    for position in positions:
        for topic, offsets in position.offsets.items():
            joined.setdefault(topic, {}).update(offsets)
    return joined
