import numpy as np
import pytest

from recombine.scoring.intervals import Calibration, Rated, bounds
from recombine.scoring.novelty import Novelty, Seen


def draw(rows, seed):
    """Errors grow with the spread, and are three times as large for a new level."""
    rng = np.random.default_rng(seed)
    predicted, spread = rng.normal(size=rows), rng.uniform(0.2, 2, rows)
    novelty = rng.choice([Novelty.NEW_COMBINATION, Novelty.NEW_LEVEL], rows)
    truth = predicted + rng.normal(size=rows) * spread * np.where(novelty == Novelty.NEW_LEVEL, 3, 1)
    return Rated(predicted, spread, novelty), truth


@pytest.mark.parametrize("coverage", [0.5, 0.9])
def test_each_novelty_is_covered_as_asked_and_unsure_rows_get_wider_intervals(coverage):
    held, truth = draw(3000, 0)
    rows, new = draw(10_000, 1)
    low, high = Calibration.fit(held, truth, truth).interval(rows, coverage)
    for novelty in (Novelty.NEW_COMBINATION, Novelty.NEW_LEVEL):
        assert ((low <= new) & (new <= high))[rows.novelty == novelty].mean() == pytest.approx(
            coverage, abs=0.03
        )
    assert (high - low)[rows.spread > 1.5].mean() > 2 * (high - low)[rows.spread < 0.7].mean()


def test_easier_rows_do_not_vouch_for_harder_ones():
    held, truth = draw(100, 0)
    calibration = Calibration.fit(held._replace(novelty=np.full(100, Novelty.NEW_COMBINATION)), truth, truth)
    assert [calibration.vouches_for(novelty, 0.9) for novelty in Novelty] == [True, True, False, False]
    assert not calibration.vouches_for(Novelty.SEEN, 0.999)


def test_an_interval_stops_where_the_labels_pile_up():
    held, truth = draw(300, 0)
    assert bounds(truth) == (None, None)
    labels = truth.clip(0)
    low, _ = Calibration.fit(held._replace(predicted=held.predicted.clip(0)), labels, labels).interval(
        held._replace(predicted=held.predicted.clip(0)), 0.9
    )
    assert low.min() == 0


def test_novelty_tells_rows_combinations_pairs_and_levels_apart():
    seen = Seen(np.array([[0, 0, 1], [0, 1, 0], [1, 0, 0], [1, 0, 0]]))
    rows = np.array([[1, 0, 0], [0, 0, 0], [1, 1, 0], [2, 0, 0], [0, -1, 0]])
    assert seen.novelty(rows).tolist() == [0, 1, 2, 3, 3]
