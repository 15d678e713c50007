import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from wattprint.signal.sliding import extended, mirrored, sliding_means, sliding_rank


@given(seed=st.integers(0, 999), count=st.integers(1, 80), reach=st.integers(1, 24))
def test_match_scipy_also_with_ties_and_short_rows(seed, count, reach):
    rng, size = np.random.default_rng(seed), 2 * reach + 1
    values, rank = rng.normal(size=(2, count)).round(1), int(rng.integers(size))
    ranked = ndimage.generic_filter(values, lambda own: sorted(own)[rank], (1, size), mode="mirror")
    assert np.array_equal(sliding_rank(mirrored(values, reach), size, rank), ranked)
    means = ndimage.uniform_filter1d(values, size, mode="nearest")
    assert sliding_means(extended(values, reach, reach), size) == pytest.approx(means)
