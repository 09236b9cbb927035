"""Splits that used to miss what was asked for. A run that began on one must still get it."""

import numpy as np
import pandas as pd
import pytest

import recombine
from tests.splits.test_orthotopic import grid


def share(split):
    return split.counts["test"] / len(split.parts)


def many_factors(levels):
    return pd.DataFrame(np.random.default_rng(0).integers(levels, size=(3000, 12))).add_prefix("f")


def test_a_long_tailed_table_reaches_the_share_and_keeps_its_levels(shared):
    path = shared.parent / "cases/long_tailed.csv"
    now, then = (
        recombine.split(path, factors="species,site,season", test_share=0.3, edition=e) for e in (2, 1)
    )
    assert share(now) == pytest.approx(0.3, abs=0.02) and share(then) < 0.01
    table = pd.read_csv(path)
    assert table.iloc[now.rows("train")].nunique().equals(table.nunique())


@pytest.mark.parametrize("levels", [3, 5])
def test_twelve_factors_reach_a_tenth(levels):
    table = many_factors(levels)
    now, then = (recombine.split(table, factors=list(table), test_share=0.1, edition=e) for e in (2, 1))
    assert share(now) == pytest.approx(0.1, abs=0.025) and share(then) > 0.6 and not now.notes


def test_a_share_out_of_reach_is_explained():
    split = recombine.split(table := many_factors(2), factors=list(table), test_share=0.1)
    assert share(split) == pytest.approx(0.25, abs=0.03)
    assert "not 10%: the factors have too few levels" in split.notes[0]


@pytest.mark.parametrize("sizes", [(2, 2), (3, 3), (3, 3, 3, 3), (12, 10), (3, 6, 16, 16)])
def test_a_split_that_was_near_its_share_stays(sizes):
    table = grid(**{f"f{i}": size for i, size in enumerate(sizes)}, copy=5)
    now, then = (recombine.split(table, factors=list(table)[:-1], edition=edition) for edition in (2, 1))
    assert np.array_equal(now.parts, then.parts) and now.details == then.details


def test_the_first_edition_ignores_groups_under_other_rules(caplog):
    table = grid(a=4, b=4, video=10)
    split = recombine.split(table, factors="a,b", by="video", edition=1)
    assert np.array_equal(split.parts, recombine.split(table, factors="a,b").parts)
    assert "The orthotopic rule ignores --by" in caplog.text


def test_rows_sorted_by_label_are_pointed_out_and_other_seeds_shuffle_the_ties(shared, tmp_path):
    path = shared.parent / "cases/sorted_by_label.csv"
    first, second, third = (recombine.split(path, seed=seed) for seed in range(3))
    assert "order of the rows decided" in first.notes[0] and not second.notes
    assert len({split.parts.tobytes() for split in (first, second, third)}) == 3
    assert np.array_equal(recombine.split(path, seed=1, edition=1).parts, first.parts)
    assert not recombine.split(pd.read_csv(path).sample(frac=1, random_state=0)).notes


@pytest.mark.parametrize("rule", ["scaffold", "cluster"])
def test_folds_of_molecules_test_each_once_and_keep_scaffolds_whole(shared, rule):
    from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles

    table = pd.read_csv(shared / "molecules/ESOL_delaney-processed.csv", nrows=200)[["smiles"]]
    folds = recombine.split(table, rule=rule, folds=3)
    assert sorted(np.concatenate([fold.rows("test") for fold in folds])) == list(range(200))
    for fold in folds if rule == "scaffold" else ():
        assert pd.Series(fold.parts).groupby(table["smiles"].map(MurckoScaffoldSmiles)).nunique().max() == 1
