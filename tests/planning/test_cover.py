import itertools
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import recombine
from recombine import InputError


def table(counts, columns=("shape", "colour")):
    return pd.DataFrame([levels for levels, rows in counts.items() for _ in range(rows)], columns=columns)


def grid(rows=10, **levels):
    return table(dict.fromkeys(itertools.product(*levels.values()), rows), list(levels))


def plan(data, budget, **more):
    return recombine.plan(data, budget=budget, factors=list(data), **more)


def rank(data):
    return np.linalg.matrix_rank(pd.get_dummies(data).to_numpy(float))


def blocks(data):
    """The groups of levels that rows link, found the slow way."""
    found = []
    for row in data.to_numpy():
        joined = set(enumerate(row))
        found = [b for b in found if not b & joined] + [joined.union(*(b for b in found if b & joined))]
    return found


@st.composite
def ragged(draw, factors=None, prefix="x"):
    factors = factors or draw(st.integers(1, 4))
    row = st.tuples(*[st.sampled_from([f"{prefix}{i}" for i in range(4)])] * factors)
    counts = draw(st.dictionaries(row, st.integers(1, 9), min_size=1, max_size=12))
    return table(counts, list("abcd")[:factors])


@given(ragged(), st.integers(1, 60))
def test_the_rows_sum_to_the_budget_and_each_line_is_a_combination_of_its_own(data, budget):
    made = plan(data, budget)
    assert list(made) == [*data, "rows", "reason"]
    assert made["rows"].sum() == budget and made["rows"].min() >= 1
    assert not made.duplicated(list(data)).any()
    assert all(set(made[name]) <= set(data[name]) for name in data)
    assert made["reason"].str.endswith(".").all()


@given(ragged(), st.data())
def test_nothing_excluded_is_planned(data, draws):
    rule = st.tuples(*(st.sampled_from(["", *data[name].unique()]) for name in data)).filter(any)
    rules = draws.draw(st.lists(rule, min_size=1, max_size=5))
    allowed = {
        levels
        for levels in itertools.product(*(data[name].unique() for name in data))
        if not any(all(want in ("", level) for want, level in zip(r, levels, strict=True)) for r in rules)
    }
    exclude = pd.DataFrame(rules, columns=list(data))
    if allowed:
        made = plan(data, 40, exclude=exclude)
        assert set(map(tuple, made[list(data)].to_numpy())) <= allowed and made["rows"].sum() == 40
    else:
        with pytest.raises(InputError, match="leaves no combination"):
            plan(data, 40, exclude=exclude)


@given(st.integers(2, 4).flatmap(lambda n: st.tuples(ragged(n, "x"), ragged(n, "y"))), st.integers(1, 30))
def test_the_first_line_connects_two_blocks(halves, budget):
    data = pd.concat(halves)
    assume(len(blocks(data)) == 2)
    first = plan(data, budget)[:1]
    assert len(blocks(pd.concat([data, first[list(data)]]))) == 1
    assert "cannot be told apart" in first["reason"][0]


@given(ragged())
def test_each_row_adds_to_the_rank_until_every_effect_can_be_estimated(data):
    full = 1 + (data.nunique() - 1).sum()
    assume(lacking := int(full - rank(data)))
    assert rank(pd.concat([data, plan(data, lacking)[list(data)]])) == full


def test_missing_combinations_share_the_budget_and_thin_ones_follow():
    counts = dict.fromkeys(itertools.product(["bag", "hat", "shoe"], ["black", "blue", "red"]), 50)
    counts |= {("hat", "blue"): 0, ("shoe", "red"): 0, ("bag", "black"): 10}
    made = plan(table(counts), 50).set_index(["shape", "colour"])
    assert set(made.index[:2]) == {("hat", "blue"), ("shoe", "red")}
    assert made.index[2:].tolist() == [("bag", "black")]
    assert made["rows"].iloc[0] == made["rows"].iloc[1] > made["rows"].iloc[2]
    assert made["reason"].iloc[2] == "This combination has 10 rows; the median is 50."


def test_the_first_lines_share_no_level():
    data = grid(shape=list("abcdef"), colour=list("uvwxyz"))
    data = data[(data["shape"] < "c") | (data["colour"] < "w")]
    assert plan(data, 4)[["shape", "colour"]].nunique().tolist() == [4, 4]


def test_a_missing_combination_of_common_levels_gets_more_than_one_of_rare_levels():
    counts = {("bag", "black"): 30, ("bag", "blue"): 90, ("bag", "pink"): 10}
    counts |= {("hat", "black"): 30, ("hat", "blue"): 90, ("hat", "pink"): 10, ("shoe", "black"): 30}
    rows = plan(table(counts), 12).set_index("colour")["rows"]
    assert rows["blue"] > 1.5 * rows["pink"] > 0


def test_a_grid_of_ten_billion_is_not_listed_and_its_missing_pair_is_found():
    data = pd.DataFrame(np.random.default_rng(0).integers(10, size=(3000, 10)), columns=list("abcdefghij"))
    data = data[(data["c"] != 3) | (data["h"] != 7)]
    assert plan(data, 3)["reason"][0] == "No row has c 3 with h 7."
    # One combination in a hundred million is left.
    exclude = pd.DataFrame([{name: str(level)} for name in "abcdefgh" for level in range(1, 10)])
    assert (plan(data, 3, exclude=exclude)[list("abcdefgh")] == "0").all(axis=None)


def test_a_large_budget_is_spent_whole():
    made = plan(grid(shape=["bag", "hat"], colour=["red", "blue"]), 1_000_003)
    assert made["rows"].sum() == 1_000_003 and made["rows"].min() > 249_000


def test_a_row_without_a_measurement_is_still_to_collect():
    data = grid(1, base=list("abc"), solvent=list("xyz")).assign(conversion=np.arange(9) + 0.5)
    data.loc[data["base"] == "c", "conversion"] = np.nan
    made = recombine.plan(data, budget=1, factors="base,solvent", targets="conversion")
    assert made["reason"].tolist() == ["Nothing has been measured with base c."]


def test_a_table_with_no_measurement_yet_gets_every_level_tried():
    data = grid(1, base=list("abc"), solvent=list("xyz")).assign(conversion=np.nan)
    made = recombine.plan(data, budget=3, factors="base,solvent", targets="conversion", exclude=data[:0])
    assert made[["base", "solvent"]].nunique().tolist() == [3, 3]


def test_a_run_of_the_first_release_lends_its_factors_and_says_that_it_has_no_errors(caplog):
    stored = Path(__file__).parents[1] / "released/format-1"
    run = next(
        folder for folder in sorted(stored.glob("runs/*")) if "dots" in (folder / "config.toml").read_text()
    )
    made = recombine.plan(stored / "dots.npz", run=run, budget=4)
    assert list(made)[:-2] == recombine.Run(run).settings["factors"]
    assert "from the table alone" in caplog.text


def test_exclusions_forgive_spelling_and_name_what_they_cannot_use(caplog):
    data = grid(shape=["bag", "hat"], colour=["red", "blue"])
    made = plan(data, 9, exclude=pd.DataFrame({"Shape": ["BAG", "sock"], "reason": ["sold out", ""]}))
    assert set(made["shape"]) == {"hat"}
    assert "'sock', which the data's 'shape' never has" in caplog.text
    with pytest.raises(InputError, match="Did you mean 'colour'"):
        plan(data, 9, exclude=pd.DataFrame({"shape": ["bag"], "color": ["red"]}))


def test_a_factor_may_be_called_rows():
    made = plan(grid(rows=3, seats=["a", "b"], reason=["c", "d"]), 4)
    assert list(made) == ["seats", "input_reason", "rows", "reason"]


@pytest.mark.parametrize("budget", [0, -3, 2.5, "ten", True, 10**12])
def test_a_budget_is_a_whole_number_of_rows(budget):
    with pytest.raises(InputError, match="whole number of rows"):
        plan(grid(shape=["bag", "hat"]), budget)


def test_the_command_writes_the_plan_without_torch_and_spares_its_input(tmp_path, run_command):
    labels, out = tmp_path / "labels.csv", tmp_path / "plan.csv"
    grid(shape=["bag", "hat"], colour=["red", "blue"])[10:].to_csv(labels, index=False)
    program = (
        "import sys, recombine.cli\ntry: recombine.cli.main()\nfinally: assert 'torch' not in sys.modules"
    )
    arguments = ["plan", labels, "--budget", "5", "--out", out]
    done = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert pd.read_csv(out).iloc[:, :3].to_numpy().tolist() == [["bag", "red", 5]]
    status, _, error = run_command(*arguments[:-1], labels)
    assert status == 2 and "overwrite" in error
