from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wattprint.signal.grid import add_channels, interval_for, to_grid
from wattprint.signal.rhythm import rhythm


@given(
    st.lists(st.tuples(st.integers(0, 40), st.sampled_from([0.1, 0.7, -3.3, np.nan])), max_size=60),
    st.randoms(),
)
def test_grid_is_the_mean_of_distinct_readings_in_any_order(readings, random):
    def grid(rows):
        seconds, watts = np.array(rows).reshape(-1, 2).T
        return [a.tolist() for a in to_grid(seconds.astype(np.int64) * 10**9, watts, 6)]

    cells = defaultdict(list)
    for second, watts in set(readings):
        if not np.isnan(watts):
            cells[second // 6].append(watts)
    index, means = grid(readings)
    assert index == sorted(cells)
    assert means == pytest.approx([np.mean(cells[k]) for k in index])
    assert grid(random.sample(readings * 2, 2 * len(readings))) == [index, means]


def test_legs_add_up_only_where_both_have_a_reading():
    legs = [(np.array([1, 2, 4]), np.array([1.0, 2, 4])), (np.array([2, 3, 4]), np.full(3, 10.0))]
    assert [a.tolist() for a in add_channels(legs)] == [[2, 4], [12, 14]]


def test_rhythm_is_the_time_between_starts_and_ignores_gaps():
    index = np.arange(400)
    assert rhythm(100.0 * (index % 40 < 15), index) == 40
    assert np.isnan(rhythm(100.0 * (index % 40 < 15), index + index // 30))
    assert np.isnan(rhythm(np.zeros(400), index))


def test_readings_in_bursts_get_the_interval_of_their_pauses():
    bursts = (300 * np.arange(20)[:, None] + [0, 5, 10, 15]).ravel()
    patchy = 60 * np.flatnonzero(np.random.default_rng(0).random(999) < 0.6)
    sped_up = np.r_[0:36_000:120, 36_000:39_600:5]
    changed = np.r_[0:600_000:300, 600_000:1_000_000:60]
    found = [interval_for(seconds * 10**9) for seconds in (bursts, patchy, sped_up, changed)]
    assert found == [300, 60, 120, 300]
