from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import recombine
from tests.splits.test_orthotopic import grid
from tests.splits.test_rules import FACTORS, RULES, ragged

CARDS = ["number", "colour", "shading", "shape"]


def pairs(rows, factors):
    return {
        (a, b, *levels)
        for a, b in combinations(factors, 2)
        for levels in rows[[a, b]].dropna().to_numpy().tolist()
    }


def held_out_pairs(table, folds, factors):
    return set().union(
        *(
            pairs(table.iloc[fold.rows("test")], factors) - pairs(table.iloc[fold.rows("train")], factors)
            for fold in folds
        )
    )


def crosses(table, split, by):
    used = table.assign(part=split.parts).drop(split.rows("unused"))
    return used.groupby(by)["part"].nunique().max() > 1


@pytest.mark.parametrize("rule", [rule for rule in RULES if rule not in ("extrapolation", "random", "time")])
@settings(max_examples=3)
@given(seed=st.integers(0, 10_000))
def test_folds_differ_keep_their_rules_promise_and_count_what_they_leave(rule, seed):
    table, (options, promise) = ragged(seed), RULES[rule]
    folds = recombine.split(table, factors=FACTORS, rule=rule, folds=2, seed=seed, **options)
    assert len({tuple(fold.rows("test")) for fold in folds}) == 2
    assert all(promise(table, fold) for fold in folds)
    untested = len(table) - 3 - len(np.unique(np.concatenate([fold.rows("test") for fold in folds])))
    assert folds[0].details["left"]["rows"] == untested
    assert (f"{untested} of 397 rows are never tested" in " ".join(folds[0].notes)) == (untested > 0)


@settings(max_examples=4)
@given(seed=st.integers(0, 10_000), count=st.integers(2, 14))
def test_on_ragged_grids_every_pair_is_held_out_or_counted_and_no_level_leaves_training(seed, count):
    table = ragged(seed, rows=150)[3:].reset_index(drop=True)
    folds = recombine.split(table, factors=FACTORS, folds=count)
    everything = pairs(table, FACTORS)
    possible = {
        (a, b, x, y)
        for a, b, x, y in everything
        if table[b][table[a] == x].nunique() > 1 and table[a][table[b] == y].nunique() > 1
    }
    assert len(possible - held_out_pairs(table, folds, FACTORS)) == folds[0].details["left"]["pairs"]
    for fold in folds:
        assert table.iloc[fold.rows("train")][FACTORS].nunique().equals(table[FACTORS].nunique())


@pytest.mark.parametrize("rule", [rule for rule in RULES if rule != "time"])
@settings(max_examples=4)
@given(seed=st.integers(0, 10_000), folds=st.sampled_from([None, 2]))
def test_no_group_crosses_a_split_under_any_rule(rule, seed, folds):
    table, (options, promise) = ragged(seed), RULES[rule]
    made = recombine.split(table, factors=FACTORS, rule=rule, folds=folds, **options | {"by": "video"})
    for split in made if folds else [made]:
        assert not crosses(table, split, "video")
        assert rule in ("random", "combinations") or promise(table, split)


def test_nine_folds_of_the_set_cards_hold_out_every_pair_with_no_photograph_on_two_sides(
    shared, tmp_path, run_command
):
    path = shared / "images/set-cards/labels.csv"
    flags = ["--factors", ",".join(CARDS), "--by", "photo", "--folds", 9, "--out", tmp_path]
    assert run_command("split", path, *flags)[0] == 0
    table, names = pd.read_csv(path), ["train", "valid", "valid-ood", "test", "unused"]
    parts = [pd.read_csv(tmp_path / f"split-{fold}.csv")["part"].map(names.index) for fold in range(1, 10)]
    folds = [recombine.Split(each.to_numpy(), "file") for each in parts]
    assert len(held_out_pairs(table, folds, CARDS)) == 54
    assert not any(crosses(table, fold, "photo") for fold in folds)


def test_too_few_folds_for_every_pair_still_test_every_combination_and_say_what_is_left(caplog):
    folds = recombine.split(grid(a=3, b=3, c=3, d=3, copy=2), factors="a,b,c,d", folds=3)
    assert folds[0].details["left"] == {"rows": 0, "combinations": 0, "pairs": 36}
    assert caplog.text.count("36 of 54 pairs of levels are never held out") == 1


def test_one_fold_is_the_same_alone():
    table = grid(a=6, b=4, copy=3)
    (alone,) = recombine.split(table, factors="a,b", folds=4, fold=3)
    assert np.array_equal(alone.parts, recombine.split(table, factors="a,b", folds=4)[2].parts)


@pytest.mark.parametrize("options", [{"rule": "random"}, {"rule": "group", "by": "video"}])
def test_folds_of_rows_and_groups_test_each_row_once(options):
    folds = recombine.split(ragged(0), factors=FACTORS, folds=4, **options)
    assert sorted(np.concatenate([fold.rows("test") for fold in folds])) == list(range(3, 400))


def test_no_fold_in_time_learns_from_its_future():
    table = ragged(0)
    folds = recombine.split(table, factors=FACTORS, rule="time", by="day", folds=3)
    assert all(RULES["time"][1](table, fold) for fold in folds)
    tested = np.concatenate([fold.rows("test") for fold in folds])
    assert len(set(tested)) == len(tested) == pytest.approx(300, abs=15)


def test_the_cross_validator_gives_distinct_folds_or_says_how_many_there_are():
    table = grid(a=6, b=8, copy=2)[["a", "b"]]
    assert (
        len({tuple(test) for _, test in recombine.CrossValidator(3, rule="extrapolation").split(table)}) == 3
    )
    with pytest.raises(recombine.InputError, match="only 4 different folds of this table, not 5"):
        list(recombine.CrossValidator(5).split(grid(a=2, b=2, copy=10)[["a", "b"]]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fold": 2}, "fold=2 needs `folds`"),
        ({"folds": 2, "out": "split.csv"}, "names a folder"),
        ({"folds": 30, "rule": "group", "by": "video"}, "only 25 groups"),
        ({"by": "a"}, "Too few groups of a"),
    ],
)
def test_bad_folds_and_groups_are_named(options, message):
    with pytest.raises(recombine.InputError, match=message):
        recombine.split(ragged(0), factors=FACTORS, **options)
