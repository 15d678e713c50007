"""What a stream from MQTT keeps on disk: the inbox, and the totals of energy."""

import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wattprint.io.commit import FolderWriter
from wattprint.io.mqtt import inbox as module
from wattprint.io.mqtt.energy import energy_changes
from wattprint.io.mqtt.homes import Homes
from wattprint.io.rows import HeldRows
from wattprint.schemas import Span
from wattprint.schemas.records import EarlySeries, FleetSeries


@given(st.lists(st.sampled_from(["append", "append", "read", "commit", "kill", "tear"])))
def test_an_inbox_gives_each_message_once_from_the_committed_offset(tmp_path_factory, steps):
    def opened():
        box = module.Inbox(folder, threading.Event())
        box.seek(offsets)
        return box

    folder, offsets = tmp_path_factory.mktemp("inbox"), {}
    box, sent, committed, held = opened(), [], [], []
    for step in [*steps, "kill", "read", "commit"]:
        if step == "append":
            sent.append(b"%d" % len(sent) + b" " * 300_000 * (len(sent) % 2))
            box.append(0, b"m", sent[-1])
        while step == "read" and box.unread:
            held += [message.value for message in box.read("t").messages]
        if step == "commit":
            offsets, committed, held = {box.segment: box.position}, committed + held, []
            box.discard_before(offsets)
        if step in ("kill", "tear"):
            box._file.write(b"\x20\0\0\0torn by a power cut" * (step == "tear"))
            box.close()
            box, held = opened(), []
        assert box.unread == len(sent) - len(committed) - len(held)
    box.close()
    assert committed == sent
    assert sum(path.stat().st_size for path in folder.iterdir()) < 2 << 20


@pytest.mark.parametrize("seed", range(3))
def test_totals_never_fall_and_count_each_row_once(tmp_path, seed):
    """Hourly rows come early, then final, and some again with other values, across restarts."""

    def block(kind, first, stop):
        watts = rng.uniform(-1000, 3000, stop - first)
        spans, codes = [Span.of_seconds(first * 3600, stop * 3600)], np.zeros(len(watts), np.int32)
        return kind(["m"], spans, codes, 3600, np.arange(first, stop), watts, {"other": watts})

    rng, writer = np.random.default_rng(seed), FolderWriter(str(tmp_path), (0, 1))
    homes, final_w, shown = Homes([], None), {}, []
    for hour in range(4, 60, 2):
        held, first = HeldRows(), hour - 4 if rng.random() < 0.7 else int(rng.integers(hour - 3))
        for rows in block(FleetSeries, first, hour - 2), block(EarlySeries, hour - 2, hour):
            homes.note_estimates(rows)
        held.add(final := block(FleetSeries, first, hour - 2))
        final_w |= dict(zip(final.index, final.mains, strict=True))
        receipt = held.stage(writer.staging)
        saved = homes.with_energy(energy_changes(str(tmp_path), receipt))
        writer.commit(writer.plan(receipt.files, receipt.replaced))
        homes.note_commit()
        homes = Homes([], saved) if rng.random() < 0.3 else homes

        energy, kwh = homes.meters["m"].energy["other"], np.array([*final_w.values()]) / 1000
        assert energy.used.counted == pytest.approx(kwh[kwh > 0].sum())
        assert energy.given.counted == pytest.approx(-kwh[kwh < 0].sum())
        so_far = kwh[kwh > 0].sum() + rows.mains.clip(0).sum() / 1000
        assert energy.used.shown == pytest.approx(max([so_far, *shown]))
        shown.append(energy.used.shown)
