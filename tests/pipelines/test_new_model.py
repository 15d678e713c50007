"""A stream that goes on with another model."""

import numpy as np
import pyarrow.compute as pc

from testkit.recovery import sent_ids
from testkit.results import read
from tests.arrivals import SITE, as_messages, of_series, write_file
from tests.brokers import IDLE, running, send, wait_for
from wattprint.data.simulator import stick_charger
from wattprint.models import Starter, model_id
from wattprint.pipelines import backfill, stream
from wattprint.schemas.storage import LOCAL
from wattprint.schemas.trust import read_trust


def test_a_new_model_leaves_no_gap_and_raises_no_alert_about_the_past(
    home, disaggregator, kafka, tmp_path
):
    """The first model follows no battery, so it misses a charger that sticks before the change."""
    stuck, normal = stick_charger(home.power(2), 9), home.power(4)
    readings = of_series("m", stuck) + of_series("m", normal, slice(2880, None))
    messages, out = [(*message, None) for message in as_messages(readings)], tmp_path / "out"
    send(kafka, messages[:4320])
    with running(kafka, [], out, site=SITE) as seen:
        wait_for(lambda: seen[-1].messages == 4320 and seen[-1].estimates)
    send(kafka, messages[4320:])
    stream(kafka, disaggregator, out, IDLE, site=SITE)

    rows = read(out, "power").filter(pc.field("appliance") == "other")
    assert len(rows) == len(readings)
    ids = np.array(rows["model"].to_pylist())
    assert np.count_nonzero(ids[1:] != ids[:-1]) == 1
    assert (ids[0], ids[-1]) == (model_id(Starter.shipped().at(SITE)), model_id(disaggregator))
    trusted = {group.model: bool(group.appliances) for group in read_trust(str(out), LOCAL)}
    assert trusted == {ids[0]: True, ids[-1]: False}
    assert not sent_ids(kafka, "alerts")
    backfill(write_file(readings, tmp_path / "m.csv"), disaggregator, tmp_path / "all", site=SITE)
    assert len(read(tmp_path / "all", "alerts"))
