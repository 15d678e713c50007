"""Alerts in a user's own pipeline."""

from dataclasses import replace

import apache_beam as beam
import pytest
from apache_beam.testing.test_stream import TestStream as Unbounded

from tests.transforms.test_chunking import run
from wattprint.data.simulator import stick_charger
from wattprint.models.hazards import Watch, Watcher
from wattprint.schemas import PowerReadings
from wattprint.schemas.alerts import Alert, latest_versions
from wattprint.schemas.site import Ratings, Site
from wattprint.transforms import DetectHazards, Disaggregate, WindowPower

SITE = Site(Ratings(1500, 500))


@pytest.fixture(scope="module")
def stuck(home):
    return stick_charger(home.power(2), 9)


@pytest.fixture(scope="module")
def expected(stuck, disaggregator):
    watcher = Watcher(disaggregator.battery_, SITE)
    found = list(watcher.follow_mains(stuck.meter, Watch(), stuck.index, stuck.mains))
    assert [alert.severity for alert in found] == ["critical"]
    return found


def alerts(found):
    versions = (item for item in found if isinstance(item, Alert))
    return latest_versions(sorted(versions, key=lambda alert: (alert.end_ns or 0, alert.total_wh)))


@pytest.mark.parametrize("bounded", [True, False])
def test_after_disaggregate(stuck, disaggregator, expected, bounded):
    parts = [stuck.take(slice(k, k + 480)) for k in range(0, 2880, 480)]
    blocks = [PowerReadings(part.meter, part.time_ns, part.mains) for part in parts]
    chain = WindowPower(disaggregator, 6 * 3600) | Disaggregate(disaggregator)
    chain |= DetectHazards(disaggregator, SITE)
    if bounded:
        assert alerts(run(beam.Create(blocks[::-1]), chain)) == expected
        return
    source = Unbounded()
    for block in blocks:
        time = int(block.time_ns[0]) // 10**9
        source.advance_watermark_to(time).add_elements([beam.window.TimestampedValue(block, time)])
    source.advance_watermark_to_infinity()
    assert alerts(run(source, chain, "BundleBasedDirectRunner", ["--streaming"])) == expected


def test_with_no_model_the_battery_is_taken_as_it_is(stuck):
    found = run(beam.Create([stuck, replace(stuck, meter="b")]), DetectHazards(site=SITE))
    assert sorted((a.meter, a.measured) for a in found) == [("b", True), (stuck.meter, True)]
