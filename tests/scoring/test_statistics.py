import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks.intervals import Case, simulate
from recombine.core.dataset import Target
from recombine.scoring import bootstrap
from recombine.scoring.bootstrap import Bootstrap
from recombine.scoring.measures import measure
from recombine.scoring.scorecard import intervals
from recombine.scoring.statistics import RunScore, difference, estimate, pareto_front, verdict

TARGETS = [Target("y", "number"), Target("active", "binary"), Target("kind", "class")]


def seeds(*scores):
    return {(0, seed): RunScore(score) for seed, score in enumerate(scores)}


def one_run(hits, units=None):
    rows = np.arange(len(hits))
    return {
        (0, 0): RunScore(np.mean(hits), Bootstrap(rows, rows if units is None else units).share(1.0 * hits))
    }


def predictions(rows, seed=0):
    rng = np.random.default_rng(seed)
    labels = np.c_[rng.normal(size=rows), rng.random(rows) < 0.3, rng.integers(3, size=rows)]
    guesses = labels + rng.normal(size=labels.shape)
    return labels, np.c_[guesses[:, 0], stats.norm.cdf(guesses[:, 1]).round(1), guesses[:, 2].round()]


@pytest.mark.parametrize(
    ("case", "draws"),
    [
        (Case(30, 30, seeds=1, score=0.8, shared=0.5), 300),
        (Case(30, 10, seeds=1, score=0.7, whole=1), 300),
        (Case(3000, 100, seeds=1, score=0.7, shared=0.5), 300),
        (Case(3000, 100, seeds=1, score=0.7, whole=1), 300),
        (Case(300, 30, seeds=3, score=0.7, whole=0.3, luck=0.05), 300),
    ],
)
def test_intervals_cover_the_truth_and_equal_models_seldom_get_a_winner(case, draws):
    found = simulate(case, draws)
    assert found["winner"] <= 0.08
    assert 0.92 <= found["covers"] <= 0.98


def test_coin_flips_on_thirty_rows_seldom_get_a_winner_though_all_seeds_agree():
    assert simulate(Case(30, 30, seeds=3, whole=1), 150)["winner"] <= 0.08


@pytest.mark.parametrize("errors", [{"shared": 0.5}, {"hard": 1}])
def test_ten_points_on_3000_rows_in_100_combinations_are_found(errors):
    assert simulate(Case(3000, 100, seeds=1, score=0.7, gain=0.1, **errors), 30)["winner"] >= 0.9


@pytest.mark.parametrize("right", [0, 1, 17, 30])
def test_an_interval_is_never_narrower_than_the_rows_allow(right):
    hits = np.arange(30) < right
    found = estimate(
        one_run(hits, units=np.arange(30) % 10)
    )  # units so alike that they show almost no spread
    least = stats.binomtest(right, 30).proportion_ci(method="wilson")
    assert found.low <= least.low + 1e-9 and found.high >= least.high - 1e-9


def test_four_rows_of_thirty_are_no_clear_difference():
    found = difference(one_run(np.arange(30) < 30), one_run(np.arange(30) < 26))
    assert verdict(found, lower_is_better=False) == "no clear difference"


def test_two_positives_ranked_first_leave_a_wide_interval():
    labels, targets = 1.0 * (np.arange(200)[:, None] < 2), TARGETS[1:2]
    found = intervals(
        measure(targets, labels, labels), Bootstrap(*[np.arange(200)] * 2)(targets, labels, labels)
    )
    assert found["roc_auc"][0] < 0.75 and found["average_precision"][0] < 0.4
    assert found["enrichment"][0] < 40 and found["enrichment"][1] == pytest.approx(100)


def test_a_resample_scores_as_the_repeated_rows_do(monkeypatch):
    rows = np.arange(40)
    labels, guesses = predictions(40)
    weights = np.random.default_rng(0).integers(1, 4, (bootstrap.BLOCKS, 6)).astype(float)
    monkeypatch.setattr(bootstrap, "_block_weights", lambda: weights)
    resampler = Bootstrap(rows, rows // 4)
    repeats = resampler.by_unit.weights[resampler.by_unit.blocks, 1:].astype(int).T
    plain = [measure(TARGETS, labels.repeat(each, 0), guesses.repeat(each, 0)) for each in repeats]
    for name in ("mse", "rmse", "mae", "r2", "roc_auc", "average_precision", "exact_match"):
        found, scores = resampler(TARGETS, labels, guesses)[name], np.array([each[name] for each in plain])
        widened = np.sqrt((found.units + 1) / (found.units - 1))
        assert found.by_unit == pytest.approx((scores - scores.mean()) * widened), name


def test_every_score_lies_within_an_interval_of_its_own():
    labels, guesses = predictions(300)
    scores = measure(TARGETS, labels, guesses)
    found = intervals(scores, Bootstrap(np.arange(300), np.arange(300) // 6)(TARGETS, labels, guesses))
    assert scores.keys() - found.keys() == {"rows", "tasks_scored"}
    assert scores["spearman"] == pytest.approx(stats.spearmanr(labels[:, 0], guesses[:, 0]).statistic)
    for name in found.keys() - {"by_target", "accuracy"}:
        assert found[name][0] < scores[name] < found[name][1], name


def test_folds_that_disagree_widen_the_interval():
    rows = np.arange(3000).reshape(3, -1)

    def folds(*shares):
        hits = [1.0 * (np.arange(1000) < 1000 * share) for share in shares]
        return {
            (k, 0): RunScore(each.mean(), Bootstrap(rows[k], rows[k]).share(each))
            for k, each in enumerate(hits)
        }

    assert estimate(folds(0.7, 0.7, 0.7)).margin == pytest.approx(1.96 * (0.21 / 3000) ** 0.5, rel=0.1)
    assert estimate(folds(0.6, 0.7, 0.8)).margin > 0.15


def test_without_resamples_the_interval_is_students_over_the_seeds():
    found, expected = (
        estimate(seeds(0.2, 0.5, 0.3)),
        stats.ttest_1samp([0.2, 0.5, 0.3], 0).confidence_interval(),
    )
    assert (found.low, found.high, found.count) == pytest.approx((*expected, 3))
    assert verdict(estimate(seeds(0.4)), lower_is_better=False) == "too few seeds to tell"


def test_pairing_by_seed_finds_a_gain_that_the_spread_hides():
    found = difference(seeds(0.121, 0.519, 0.92, 1.0), seeds(0.1, 0.5, 0.9))
    assert (found.mean, found.count) == (pytest.approx(0.02), 3)
    assert verdict(found, lower_is_better=False) == "better"
    assert verdict(found, lower_is_better=True) == "worse"


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1))
def test_the_pareto_front_is_the_points_that_nothing_dominates(points):
    expected = [
        not any(c <= cost and g >= gain and (c, g) != (cost, gain) for c, g in points)
        for cost, gain in points
    ]
    assert pareto_front(*zip(*points, strict=True)).tolist() == expected


def test_a_difference_of_shares_is_never_wider_than_the_shares_can_be():
    bootstrap = Bootstrap(*[np.arange(2)] * 2)
    runs = {(0, 0): RunScore(0.5, bootstrap.share(np.array([1.0, 0.0])))}
    assert difference(runs, runs).margin == 1
