import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from recombine.scoring.statistics import estimate, paired_difference, pareto_front, verdict


def test_the_interval_is_students():
    found = estimate([0.2, 0.5, np.nan, 0.3])
    expected = stats.ttest_1samp([0.2, 0.5, 0.3], 0).confidence_interval()
    assert (found.low, found.high, found.count) == pytest.approx((*expected, 3))


def test_one_seed_has_no_interval_and_no_verdict():
    found = estimate([0.4])
    assert found.mean == 0.4
    assert np.isnan(found.margin)
    assert verdict(found, lower_is_better=False) == "too few seeds to tell"


def test_pairing_by_seed_finds_a_gain_that_the_spread_hides():
    baseline = {0: 0.1, 1: 0.5, 2: 0.9, 7: 0.0}
    difference = paired_difference({2: 0.92, 0: 0.121, 1: 0.519, 3: 1.0}, baseline)
    assert (difference.mean, difference.count) == (pytest.approx(0.02), 3)
    assert verdict(difference, lower_is_better=False) == "better"
    assert verdict(difference, lower_is_better=True) == "worse"


@pytest.mark.parametrize("differences", [[0.3, -0.1, 0.2], [0, 0, 0]])
def test_an_interval_that_spans_zero_is_no_clear_difference(differences):
    assert verdict(estimate(differences), lower_is_better=False) == "no clear difference"


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1))
def test_the_pareto_front_is_the_points_that_nothing_dominates(points):
    expected = [
        not any(c <= cost and g >= gain and (c, g) != (cost, gain) for c, g in points)
        for cost, gain in points
    ]
    assert pareto_front(*zip(*points, strict=True)).tolist() == expected
