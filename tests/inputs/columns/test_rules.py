import numpy as np
import pytest

import recombine
from tests.chemistry import assay
from tests.components import screen


@pytest.mark.parametrize(
    ("rule", "more"),
    [
        ("orthotopic", {}),
        ("pairwise", {"pair": "acid,amine"}),
        ("combinations", {}),
        ("interpolation", {"order": "base=pyridine,none,DIPEA"}),
        ("extrapolation", {"order": "base=pyridine,none,DIPEA"}),
        ("group", {"by": "amine"}),
        ("random", {}),
    ],
)
def test_every_rule_splits_components_with_the_blanks_among_them(rule, more):
    counts = recombine.split(screen(), targets="yield", rule=rule, **more).counts
    assert counts["train"] and counts["test"] and not counts["unused"]


@pytest.mark.parametrize("rule", [None, "cluster"])
def test_molecules_with_descriptors_are_split_as_molecules_are(rule):
    frame = assay()[["smiles", "active"]].assign(heat=lambda frame: np.linspace(0, 1, len(frame)))
    with_heat = recombine.split(frame, inputs="smiles,heat", rule=rule)
    np.testing.assert_array_equal(with_heat.parts, recombine.split(frame, targets="active", rule=rule).parts)
