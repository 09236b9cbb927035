import math
import runpy
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest

from recombine import analysis


def test_entropy_and_confidence_of_sure_and_unsure_groups():
    probabilities = np.array([[[1, 0, 0, 0], [0.25] * 4]])
    assert analysis.group_entropy(probabilities) == pytest.approx(1)
    assert analysis.confidence_histogram(probabilities, bins=2).tolist() == [0.5, 0.5]


def test_speed_is_the_area_under_the_curve_and_a_changed_mind_is_marked():
    teacher = np.array([[[0.9, 0.1], [0.6, 0.4]]])
    curves = np.array([[[0, 0]], [[1, 0.2]], [[1, 0.4]]])
    found = analysis.learning_speed(teacher, curves, student=[[[1, 0], [0.4, 0.6]]])
    np.testing.assert_allclose(found.speed, [[0.75, 0.2]])
    uneven = analysis.learning_speed(teacher, curves, teacher, moments=[0, 0.2, 1])
    np.testing.assert_allclose(uneven.speed, [[0.9, 0.26]])
    assert found.disagrees.tolist() == [[False, True]]
    assert found.correlation == pytest.approx(1)


def test_description_lengths_follow_the_formulas():
    found = analysis.description_length([10] * 4)
    assert found.any_bijection == pytest.approx(10**4 * 4 * math.log2(10))
    assert found.shared_words == pytest.approx(10 * math.log2(10) + 8)
    assert found.compositional == pytest.approx(40 * math.log2(10) + 8)


@pytest.mark.parametrize("levels", [(2, 2), (2, 3)])
def test_the_count_of_compositional_bijections_equals_trying_them_all(levels):
    grid = np.indices(levels).reshape(2, -1).T
    scores = [analysis.topographic_similarity(grid, np.array(codes)) for codes in permutations(grid)]
    found = analysis.description_length(levels)
    assert 10**found.log10_bijections == pytest.approx(len(scores))
    assert 10**found.log10_compositional == pytest.approx(np.isclose(scores, 1).sum())


def test_the_scales_equal_really_refitting():
    random = np.random.default_rng(0)
    points, labels, ridges = random.normal(size=(8, 8)), random.normal(size=8), [0.3, 1.0, 2.0]
    gram = points @ points.T
    eigenvalues, directions = np.linalg.eigh(gram)
    foretold = directions @ (analysis.distillation_scales(eigenvalues, ridges)[-1] * (directions.T @ labels))
    for ridge in ridges:
        labels = gram @ np.linalg.solve(gram + ridge * np.eye(8), labels)
    np.testing.assert_allclose(foretold, labels)


def test_the_example_shows_the_active_directions_shrinking():
    active = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "self_distillation.py"))["active"]
    assert (np.diff(active) <= 0).all()
    assert active[-1] < active[0] / 3
