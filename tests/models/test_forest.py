import numpy as np
import pytest
import torch
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor

from recombine.core.dataset import Target
from recombine.core.progress import Bar
from recombine.estimators.blocks.learners import trees
from recombine.estimators.blocks.learners.forest import Forest, Tree
from recombine.estimators.blocks.stack import Stack
from recombine.models.outputs import Outputs
from recombine.models.weights import load_weights, weights_of


@pytest.fixture
def grown():
    rng = np.random.default_rng(0)
    # The last column steps by one float32, so that its thresholds lie between two.
    vectors = np.column_stack([rng.normal(size=(200, 3)), 1000 + rng.integers(0, 6, 200) * 2.0**-14]).astype(
        "f4"
    )
    fitted = [
        kind(7, random_state=0).fit(vectors[:120], rng.normal(size=120))
        for kind in (RandomForestRegressor, ExtraTreesRegressor)
    ]
    forest = Forest.of([[Tree.of(tree.tree_, tree.tree_.value[:, 0, 0]) for tree in one] for one in fitted])
    return weights_of(forest), vectors, np.stack([one.predict(vectors) for one in fitted], axis=1)


def test_the_stored_arrays_predict_as_scikit_learn_does(grown):
    weights, vectors, expected = grown
    forest = Forest()
    load_weights(forest, weights)
    np.testing.assert_allclose(forest(torch.from_numpy(vectors)), expected, atol=1e-6)


@pytest.mark.parametrize("skip", [-1, 10**6])
def test_a_damaged_tree_is_refused(grown, skip):
    weights = grown[0]
    weights["skips"][3] = skip
    with pytest.raises(ValueError, match="leads out"):
        load_weights(Forest(), weights)


def test_an_ensemble_averages_in_the_users_units():
    targets = [
        Target("kind", "class", ("a", "b", "c")),
        Target("hit", "binary", ("0", "1")),
        Target("y", "number"),
    ]
    ensemble = Stack(None, {}, [torch.nn.Identity()] * 2, Outputs(targets, {"y": [100.0, 10.0]}))
    opinions = torch.tensor([[[0.6, 0.4, 0.0, 0.2, 1.0]], [[0.0, 0.8, 0.2, 0.6, -1.0]]])
    ensemble.shares[:] = torch.tensor([[0.75], [0.25]])
    answer = ensemble.combine(opinions.double(), torch.tensor([False]))
    np.testing.assert_allclose(answer.values, [[1, 0.3, 105]], atol=1e-6)
    np.testing.assert_allclose(answer.confidence, [[0.5, np.nan, np.nan]], atol=1e-6)
    np.testing.assert_allclose(answer.spread, np.array([[0.4, 0.4, 20]]) / 2**0.5, atol=1e-6)


@pytest.mark.parametrize("kind", [RandomForestRegressor, ExtraTreesRegressor])
def test_a_forest_grown_in_instalments_is_the_same_and_fills_its_bar(kind, monkeypatch):
    monkeypatch.setattr(trees, "TREE_ROWS_AT_ONCE", 1)
    rng, bar = np.random.default_rng(0), Bar("", 10)
    vectors, labels = rng.normal(size=(60, 3)), rng.normal(size=40)
    whole, in_parts = (kind(10, n_jobs=1, random_state=0) for _ in range(2))
    trees._fit(in_parts, vectors[:40], labels, bar)
    np.testing.assert_array_equal(in_parts.predict(vectors), whole.fit(vectors[:40], labels).predict(vectors))
    assert bar.progress.finished
