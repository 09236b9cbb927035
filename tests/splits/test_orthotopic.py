import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import recombine
from recombine.splits.orthotopic import held_out


def grid(**sizes):
    return pd.DataFrame(np.indices(sizes.values()).reshape(len(sizes), -1).T, columns=list(sizes))


def prune_subset_by_subset(codes, thresholds, c):
    """The paper's procedure, literally."""
    training = set(range(len(codes)))
    for subset in itertools.combinations(range(codes.shape[1]), c + 1):
        training -= {row for row in training if all(codes[row, f] >= thresholds[f] for f in subset)}
    return np.array([row not in training for row in range(len(codes))])


@given(st.lists(st.integers(2, 4), min_size=1, max_size=4), st.data())
def test_the_closed_form_equals_the_pruning_procedure(sizes, data):
    codes = np.indices(sizes).reshape(len(sizes), -1).T
    thresholds = [data.draw(st.integers(0, size)) for size in sizes]
    c = data.draw(st.integers(0, len(sizes)))
    assert np.array_equal(held_out(codes, thresholds, c), prune_subset_by_subset(codes, thresholds, c))


@pytest.mark.parametrize(
    ("sizes", "others", "thresholds", "seen", "test"),
    [
        ([3, 6, 32, 32], 40, [2, 3, 14, 14], 238_560, 498_720),
        ([3, 6, 16, 16], 10, [2, 3, 7, 7], 14_910, 31_170),
        ([10, 10, 10, 8, 4], 15, [7, 7, 7, 6, 3], 273_420, 206_580),
        ([6, 6, 3, 3, 40, 40], 2, [5, 4, 2, 2, 34, 34], 564_672, 472_128),
        ([24, 4, 183], 1, [15, 2, 113], 10_914, 6_654),
    ],
)
def test_the_published_counts_hold_on_their_grids(sizes, others, thresholds, seen, test):
    table = grid(**{f"f{i}": size for i, size in enumerate(sizes)}, other=others)
    counts = recombine.split(table, factors=list(table.columns[:-1]), thresholds=thresholds).counts
    assert (counts["train"] + counts["valid"], counts["test"]) == (seen, test)
    assert counts["valid"] == round(seen / 10)


def test_the_real_dsprites_sub_grid(shared, tmp_path, run_command):
    data = shared / "images/dsprites/dsprites_downsampled.npz"
    flags = [
        "--factors",
        "shape,scale,x,y",
        "--c",
        1,
        "--thresholds",
        "2,3,7,7",
        "--out",
        tmp_path / "split.csv",
    ]
    assert run_command("split", data, *flags)[0] == 0
    parts = pd.read_csv(tmp_path / "split.csv")["part"]
    assert (len(parts), (parts == "test").sum()) == (46_080, 31_170)


@pytest.mark.parametrize("share", [0.2, 0.4, 0.6])
@pytest.mark.parametrize("c", [0, 1, 2])
def test_automatic_thresholds_reach_the_share(share, c):
    table = grid(a=5, b=6, x=12, y=12)
    split = recombine.split(table, factors=list(table), c=c, test_share=share + 0.25 * (c == 0))
    assert split.counts["test"] / len(table) == pytest.approx(share + 0.25 * (c == 0), abs=0.04)
    assert all(split.details["hard"].values())


def test_automatic_thresholds_keep_every_level_of_a_ragged_table():
    table = grid(a=6, b=6, copy=3).query("a != 3 or b >= 4")
    split = recombine.split(table, factors="a,b", test_share=0.5)
    assert split.counts["test"] and not split.notes


def test_a_level_that_training_never_sees_is_named():
    table = grid(a=3, b=3, copy=5).query("a != 2 or b == 2")
    assert "never sees a = 2" in recombine.split(table, factors="a,b", thresholds="2,2").notes[0]


def test_hard_levels_can_be_named():
    table = pd.DataFrame(itertools.product(["circle", "heart", "square"], ["blue", "red"], range(5)))
    table.columns = ["shape", "colour", "copy"]
    split = recombine.split(table, factors="shape,colour", hard=["shape=circle,Heart", "colour=blue"])
    assert np.array_equal(
        split.rows("test"), np.flatnonzero((table["shape"] != "square") & (table.colour == "blue"))
    )


def test_a_fixed_ladder_nests_its_training_sets():
    table = grid(a=4, b=5, x=6, y=6)
    tests = [
        set(recombine.split(table, factors=list(table), c=c, ladder="fixed").rows("test")) for c in range(4)
    ]
    assert tests[0] > tests[1] > tests[2] > tests[3]


@pytest.mark.parametrize("kind", ["random", "nested"])
def test_valid_ood_holds_unseen_combinations_of_seen_levels(kind):
    table = grid(a=5, b=6, x=8, copy=3)
    plain, split = (recombine.split(table, factors="a,b,x", valid_ood=way) for way in ("none", kind))
    train, ood = (table.iloc[split.rows(part), :3] for part in ("train", "valid-ood"))
    assert len(ood) and train.merge(ood).empty
    assert train.nunique().tolist() == [5, 6, 8]
    assert np.array_equal(plain.rows("test"), split.rows("test"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"thresholds": "3,1"}, "threshold 3 is out of range for a"),
        ({"thresholds": "-1,1"}, "threshold -1 is out of range"),
        ({"thresholds": "1"}, "1 values for 2 factors"),
        ({"thresholds": "0,0"}, "train side empty"),
        ({"c": 2}, "test side would be empty"),
        ({"hard": "a=7"}, "Unknown level of a '7'"),
        ({"hard": "z=1"}, "Unknown factor 'z'"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(recombine.InputError, match=message):
        recombine.split(grid(a=3, b=3, copy=4), factors="a,b", **settings)


def test_factors_and_levels_are_forgiven_as_columns_and_cells_are():
    table = grid(Wall_Hue=4, x=3, y=3, copy=2)
    options = {"pair": "wall hue,X", "hard": ["wall-hue=1.0", "x=0"], "keep_levels": "Y=2"}
    split = recombine.split(table, factors="Wall_Hue,x,y", rule="pairwise", **options)
    assert split.rows("test").tolist() == table.query("Wall_Hue == 1 and x == 0 and y != 1").index.tolist()
