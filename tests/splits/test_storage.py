import itertools

import pandas as pd
import pytest

import recombine
from tests.chemistry import assay

GRID = pd.DataFrame(
    itertools.product(["ball", "box"], ["007", "012", "100"], range(5)), columns=["shape", "code", "copy"]
)


@pytest.fixture
def stored(tmp_path):
    recombine.split(GRID, factors="shape,code", thresholds="1,2", out=tmp_path / "split.csv")
    return tmp_path / "split.csv"


@pytest.mark.parametrize(
    "other",
    [GRID[::-1], GRID.assign(code=GRID.code.where(GRID.index > 0, "5"))],
    ids=["reversed", "new level"],
)
def test_a_split_is_refused_for_another_table_of_as_many_rows(stored, other):
    with pytest.raises(recombine.InputError, match=r"another table.*column code"):
        recombine.audit(other, split=stored)


def test_a_split_still_fits_a_table_that_a_spreadsheet_respelt_or_the_user_reordered_the_levels_of(stored):
    respelt = pd.DataFrame({"Shape": GRID["shape"].str.upper(), "CODE": GRID.code.astype(float)})
    assert recombine.audit(respelt, split=stored, order="shape=box,ball")["counts"]["test"] == 5


@pytest.mark.parametrize(
    ("table", "settings", "differs"),
    [
        (assay().rename(columns={"smiles": "structure"}), {"targets": "active"}, "smiles"),
        (pd.DataFrame({"video": range(20)}), {"rule": "group", "by": "video"}, "column video"),
    ],
    ids=["molecules", "groups"],
)
def test_a_split_without_factors_notices_sorted_rows(tmp_path, table, settings, differs):
    recombine.split(table, out=tmp_path / "split.csv", **settings)
    with pytest.raises(recombine.InputError, match=f"differ in {differs}"):
        recombine.audit(table[::-1], split=tmp_path / "split.csv", targets=table.columns[-1])


def test_a_table_may_hold_its_own_split(tmp_path):
    path = tmp_path / "t.csv"
    GRID.assign(Split=["Training", "train", "dev", "test", "testing"] * 6).to_csv(path, index=False)
    found = recombine.audit(path, split=path, factors="shape,code")
    assert list(found["counts"].values()) == [12, 6, 0, 12, 0] and found["combinations_on_both_sides"] == 6
    with pytest.raises(recombine.InputError, match="Unknown column 'row'"):
        recombine.audit(GRID, split=path)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda split: split.assign(row=split.row + 1), "Count its rows from 0"),
        (
            lambda split: split.assign(part=split.part.where(split.row != 3, "tset")),
            "line 5: .* 'tset'.*'test'",
        ),
    ],
)
def test_a_faulty_split_file_is_refused_with_the_fix(stored, spoil, message):
    spoil(pd.read_csv(stored)).to_csv(stored, index=False)
    with pytest.raises(recombine.InputError, match=message):
        recombine.audit(GRID, split=stored)
