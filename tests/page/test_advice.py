import base64
import json
import shlex

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest, ttest_1samp

import recombine
from recombine.analysis.evidence.failures import worst_combinations
from recombine.analysis.evidence.plot_data import grids
from recombine.data import load
from recombine.page.figures import maps


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """Someone's model that errs on every red hat, on a table with no blue hat and with black shoes alone."""
    folder = tmp_path_factory.mktemp("shop")
    pairs = ["bag red", "bag blue", "bag green", "hat red", "hat green", "shoe black"]
    table = pd.DataFrame([pair.split() for pair in pairs for _ in range(30)], columns=["shape", "colour"])
    table.assign(sku=[f"item-{row}" for row in table.index]).to_csv(folder / "shop.csv", index=False)
    parts = np.resize(["train", "valid", "test"], len(table))
    pd.DataFrame({"row": table.index, "part": parts}).to_csv(folder / "split.csv", index=False)
    guesses = table.add_prefix("pred_").assign(row=table.index)
    guesses.loc[(table["shape"] == "hat") & (table["colour"] == "red"), "pred_colour"] = "green"
    recombine.score(folder / "shop.csv", split=folder / "split.csv", predictions=guesses, out=folder / "mine")
    return folder


def test_the_page_opens_with_the_failure_the_confound_and_the_plan(shop, read_page):
    text, _ = read_page(shop / "mine/report.html")
    advice = " ".join(text[text.index("What to do next") : text.index("Scores")].split())
    assert "hat red 20 100.0% 83.9% to 100.0%" in advice
    assert "shape shoe occurs only with colour black, and the reverse" in advice
    assert "No rows link" in advice and "--refit" not in advice
    assert "item-92 " in text


def test_the_command_on_the_page_makes_the_plan_on_the_page(shop, read_page, run_command, monkeypatch):
    monkeypatch.chdir(shop / "mine")
    command = next(
        line for line in read_page(shop / "mine/report.html")[0].splitlines() if "--budget" in line
    )
    assert run_command(*shlex.split(command)[1:])[0] == 0
    shown = json.loads((shop / "mine/evidence.json").read_text())["plan"]["lines"]
    made = pd.read_csv("collect.csv").to_dict("records")
    assert [line.pop("levels") | line for line in shown] == made[:5]


def test_a_run_draws_rows_to_where_it_fails(shop):
    def rows(**more):
        made = recombine.plan(shop / "shop.csv", budget=300, **more)
        return made.set_index(["shape", "colour"]).loc["hat", "red"]

    assert rows(run=shop / "mine")["rows"] > 3 * rows()["rows"]
    assert "The run fails or is unsure" in rows(run=shop / "mine")["reason"]


def test_a_run_still_guides_a_table_that_has_gained_a_level(shop):
    table = pd.read_csv(shop / "shop.csv")
    grown = pd.concat([table, table[:90].assign(shape="apron")])
    made = recombine.plan(grown, run=shop / "mine", budget=300)
    assert made[made["reason"].str.startswith("This combination")].iloc[0, :2].tolist() == ["hat", "red"]


def test_the_maps_count_rows_and_tell_no_data_from_no_error(shop, read_page):
    (grid,) = json.loads((shop / "mine/evidence.json").read_text())["grids"]
    assert grid["rows"] == [[0, 30, 30, 30], [0, 0, 30, 30], [30, 0, 0, 0]]
    assert grid["scored"] == [[0, 20, 20, 20], [0, 0, 20, 20], [20, 0, 0, 0]]
    figures = read_page(shop / "mine/report.html")[1]
    assert (figures.count(">100%<"), figures.count(">0%<"), figures.count(">20<")) == (1, 5, 6)


@pytest.mark.parametrize("letters", [11, 12, 13])
def test_a_small_map_names_every_level(letters):
    levels = [letter * letters for letter in "abcd"]
    grid = {"down": ["d", ["x", "y"]], "across": ["e", levels], "tested": np.zeros((2, 4))}
    drawn = base64.b64decode(maps.split_map([grid], 1).picture.partition(",")[2]).decode()
    assert all(level in drawn for level in levels)


def test_many_levels_keep_a_cell_each_along_the_page():
    table = pd.DataFrame(np.indices((200, 40)).reshape(2, -1).T, columns=["product", "store"])
    dataset, _ = load({"factors": list(table)}, table)
    (grid,) = grids(dataset, np.arange(8000), np.zeros(8000, bool), np.zeros(8000))
    assert np.shape(grid["rows"]) == (40, 200) and not grid["merged"]
    assert "numbers" not in maps.split_map([grid], 1).caption


def test_the_worst_have_textbook_intervals_and_one_unlucky_row_does_not_lead():
    dataset, _ = load({"factors": ["a"]}, pd.DataFrame({"a": ["lone"] + ["many"] * 40}))
    rows, wrong = np.arange(41), (np.arange(41) < 31).astype(float)
    many, lone = worst_combinations(dataset, rows, wrong, shares=True)["lines"]
    assert (many["levels"], lone["error"]) == ({"a": "many"}, 1)
    assert many["interval"] == pytest.approx(binomtest(30, 40).proportion_ci(method="wilson"), abs=1e-4)
    errors = np.random.default_rng(0).random(41)
    many, lone = worst_combinations(dataset, rows, errors, shares=False)["lines"]
    assert many["interval"] == pytest.approx(ttest_1samp(errors[1:], 0).confidence_interval(), abs=1e-4)
    assert lone["interval"] == [None, None]


def test_pairs_stand_in_for_combinations_of_one_row():
    table = pd.DataFrame(np.indices((4, 4, 4)).reshape(3, -1).T, columns=list("abc"))
    dataset, _ = load({"factors": list(table)}, table)
    wrong = ((table["a"] == 1) & (table["c"] == 2)).to_numpy(float)
    first, *_ = worst_combinations(dataset, np.arange(64), wrong, shares=True)["lines"]
    assert (first["levels"], first["rows"]) == ({"a": "1", "c": "2"}, 4)


def test_built_in_scenes_are_shown_and_a_distant_run_is_not_refitted_onto_itself(
    tmp_path, read_page, monkeypatch
):
    small = {"max_rows": 300, "image_size": 16, "width": 4, "steps": 2, "model": "monolithic"}
    recombine.train("sprites", out=tmp_path / "run", page=False, **small)
    evidence = json.loads((tmp_path / "run/evidence.json").read_text())
    assert evidence["mistakes"][0]["picture"] and list(evidence["samples"]) == ["train", "test"]
    monkeypatch.setattr("recombine.page.paths._are_near", lambda *_: False)
    recombine.report(tmp_path / "run")
    assert "--config RUN/config.toml --refit --out RUN-final" in read_page(tmp_path / "run/report.html")[0]
