"""Live, a meter's events and readings end as a backfill's, however its windows arrive."""

import numpy as np
import pytest

from tests.feeding import restarted
from tests.helpers import exporting
from tests.models.test_following import blocks_of, follow
from wattprint.io.shared_model import SharedModel
from wattprint.models import Identifier
from wattprint.models.waveforms.following import Block
from wattprint.schemas import Events
from wattprint.schemas.site import Site
from wattprint.streaming import loads


@pytest.fixture(scope="module", params=[0, 3000], ids=["importing", "exporting"])
def windows(request, home, identifier):
    waveform = exporting(home.waveform(home.busy_spell(160), 160, 2000), request.param)
    expected = follow(blocks_of(waveform, identifier), identifier, Site())
    return list(blocks_of(waveform, identifier, 4)), expected


@pytest.mark.parametrize("seed", range(4))
def test_windows_in_any_order_with_repeats_silences_and_restarts(
    windows, identifier, seed, monkeypatch
):
    monkeypatch.setattr(loads, "_SNAPSHOT_S", 20)
    (blocks, expected), rng = windows, np.random.default_rng(seed)
    sent = [(k + rng.uniform(0, 3 * seed), block) for k, block in enumerate(blocks)]
    # A window may first be given with only some of its samples.
    sent += [
        (k - 0.5, Block(b.searched, b.seconds[:1])) for k, b in enumerate(blocks) if k % 7 == 3
    ]

    def new_step():
        return loads.LoadStep(SharedModel(identifier, Identifier), Site(), None)

    step, outputs, wall_s = new_step(), [], 1e9
    for _, block in sorted(sent, key=lambda item: item[0]):
        outputs += step.take(("meter", block), wall_s := wall_s + 1, False)
        for _ in range(4 * (rng.random() < 0.2)):
            outputs += step.take(None, wall_s := wall_s + 10, False)
        if rng.random() < 0.1:
            step = restarted(step, new_step())
    outputs += step.take(None, wall_s, True)

    events, readings = {}, {}
    for output in outputs:
        if isinstance(output, Events):
            events = {t: event for t, event in events.items() if not output.searched.holds(t)}
            events |= {event.onset_ns: event for event in output.rows()}
            continue
        for _, channel, flat in [*((m, "mains", f) for m, f in output.mains), *output.others]:
            readings |= {(channel, t): w for t, w in zip(flat[::3], flat[1::3], strict=True)}
    assert [(e.time_ns, e.change, e.appliance) for _, e in sorted(events.items())] == [
        (e.time_ns, e.change, e.appliance) for _, e in expected.events
    ]
    assert readings == pytest.approx(
        {
            (channel, second): watts
            for minute in expected.minutes
            for channel, *columns in minute.channels()
            for second, watts in zip(*columns, strict=True)
        },
        abs=0.002,
    )
