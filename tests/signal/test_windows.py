import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from wattprint.schemas.records import SECOND_NS
from wattprint.signal.windows import PowerWindowing


@given(
    times=st.lists(st.tuples(st.integers(1, 40), st.integers(-1, 1)), max_size=60),
    before_s=st.integers(0, 12),
    after_s=st.integers(0, 12),
    in_order=st.booleans(),
)
def test_a_reading_goes_to_each_window_that_reaches_it(times, before_s, after_s, in_order):
    time_ns = np.array([second * SECOND_NS + off for second, off in times], np.int64)
    time_ns = np.sort(time_ns) if in_order else time_ns
    windowing = PowerWindowing(5, before_s, after_s, 1)
    expected = [
        (row, number)
        for row, time in enumerate(time_ns)
        for number in range(-4, 12)
        if (5 * number - before_s) * SECOND_NS <= time < (5 * number + 5 + after_s) * SECOND_NS
    ]
    assert sorted(zip(*windowing.spread(time_ns), strict=True)) == expected
