"""The command that began a run or a study continues it, though the defaults have changed."""

import pytest

import recombine
from recombine.inputs.images.kind import Images


@pytest.fixture
def new_default(monkeypatch):
    recipe = Images.recipe

    def changed(self, dataset, given):
        return recipe(self, dataset, given) | ({"lr": 0.123} if given["edition"] > 1 else {})

    monkeypatch.setattr(Images, "recipe", changed)


def test_a_folder_keeps_the_defaults_that_it_began_with(tiny, tmp_path, new_default):
    began = recombine.train(**tiny, edition=1, out=tmp_path / "old")
    assert "edition" not in began.settings  # as the first release stored it
    assert recombine.train(**tiny, out=tmp_path / "old").settings["lr"] == began.settings["lr"] != 0.123
    assert recombine.train(**tiny, out=tmp_path / "new").settings["lr"] == 0.123


def test_a_study_keeps_its_defaults_and_its_baseline(tiny, tmp_path, new_default):
    settings = tiny | {
        "models": "monolithic,ain",
        "seeds": 1,
        "workers": 1,
        "out": tmp_path,
        "baseline": "ain",
    }
    began = recombine.compare(**settings, edition=1).results
    assert list(recombine.compare(**settings).results["run"]) == list(began["run"])
    assert "against ain" in str(recombine.Study(tmp_path))
