import re

import pandas as pd
import pytest

from recombine.estimators.recipes.columns import ColumnRecipe
from tests.components import screen

SMALL = ["--targets", "yield", "--no-page", "--steps", "10", "--trees", "4"]


@pytest.fixture
def table(tmp_path):
    screen().to_csv(tmp_path / "screen.csv", index=False)
    return tmp_path / "screen.csv"


def test_a_long_job_gives_an_early_answer_which_changes_nothing(table, run_command, tmp_path, monkeypatch):
    _, _, short = run_command("train", table, *SMALL, "--out", tmp_path / "short")
    monkeypatch.setattr(ColumnRecipe, "early_model", lambda *_: (30, {"model": "forest"}))
    _, out, long = run_command("train", table, *SMALL, "--out", tmp_path / "long")
    _, _, other = run_command("train", table, *SMALL, "--model", "additive", "--out", tmp_path / "other")

    assert re.search(r"Early answer: R² \S+ \(\S+ to \S+\) on 12 of the test rows, .* 30 training rows", long)
    assert "Early" not in short + out + other
    assert long.count("Fitting") == short.count("Fitting")
    assert pd.read_csv(tmp_path / "long/groups.csv").equals(pd.read_csv(tmp_path / "short/groups.csv"))


def test_compare_gives_it_once(table, run_command, tmp_path, monkeypatch):
    monkeypatch.setattr(ColumnRecipe, "early_model", lambda *_: (30, {"model": "forest"}))
    models = ["--models", "additive,blend", "--seeds", "2", "--workers", "1"]
    status, _, error = run_command("compare", table, *SMALL, *models, "--out", tmp_path / "study")
    assert (status, error.count("Early answer")) == (0, 1)
