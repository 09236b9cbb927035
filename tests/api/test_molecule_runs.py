import shutil

import numpy as np
import pandas as pd
import pytest

import recombine
from recombine.api import predictor
from recombine.api.resolve import Resolver
from recombine.core.errors import InputError
from recombine.estimators.blocks.learners.trees import RandomTrees
from tests.chemistry import assay

SMALL = {"width": 16, "depth": 2, "batch_size": 32, "page": False}
NITROGENS = {"factors": "fr_pyridine,amine", "smarts": "amine=[NH2]"}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    frame = assay()
    frame.loc[::7, "size"] = frame.loc[::5, "active"] = None
    frame.loc[3, "smiles"] = "C1CC"
    path = tmp_path_factory.mktemp("assay") / "assay.csv"
    frame.to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def run(table):
    return recombine.train(
        table, targets="active,size,head", steps=40, trees=30, out=table.parent / "run", **SMALL
    )


def test_the_default_is_an_ensemble_that_learns_every_kind_of_target(run):
    assert (run.settings["model"], run.settings["rule"]) == ("ensemble", "scaffold")
    test = run.metrics["test"]
    assert test["roc_auc"] > 0.95 and test["r2"] > 0.5 and test["accuracy"]["head"] > 0.9
    assert {line["member"] for line in run.history} == set(range(1, run.settings["members"] + 1))
    assert pd.read_csv(run.folder / "split.csv")["part"][3] == "unused"


def test_stored_predictions_score_as_the_run_did(run, table, tmp_path):
    recombine.predict(run, table, out=tmp_path / "p.csv")
    scored = recombine.score(
        table, targets="active,size,head", split=run.folder / "split.csv", predictions=tmp_path / "p.csv"
    )
    for name in ("roc_auc", "rmse", "exact_match"):
        assert scored["test"][name] == pytest.approx(run.metrics["test"][name], rel=1e-4)


def test_predict_keeps_every_row_and_needs_only_the_model(run, tmp_path, monkeypatch):
    for name in ("model.safetensors", "model.json"):
        shutil.copy(run.folder / name, tmp_path)
    trained = assay()["smiles"][(pd.read_csv(run.folder / "split.csv")["part"] == "train").idxmax()]
    smiles = [trained, "C1CC", "C", "O", "[Na+]", "", "Cl[Pt@SP1](Cl)(N)N", "C[C@H](N)C=O", "N[C@@H](C)C=O"]
    pd.DataFrame({"id": range(9), "smiles": smiles}).to_csv(tmp_path / "new.csv", index=False)
    monkeypatch.setenv("RECOMBINE_CACHE", str(tmp_path / "cache"))
    whole = recombine.predict(tmp_path, tmp_path / "new.csv")
    assert whole["row"].tolist() == list(range(9)) and whole["smiles"].tolist() == smiles
    assert whole["error"].tolist() == ["", "not valid SMILES", "", "", "", "no structure", "", "", ""]
    numbers = whole.filter(regex="_active|_size|nearest_similarity")
    np.testing.assert_array_equal(np.isfinite(numbers).all(axis=1), whole["error"] == "")
    assert whole["nearest_similarity"][0] == 1 and whole["nearest_similarity"][4] < 0.1
    assert whole["nearest_smiles"][0] == trained and whole["nearest_smiles"][1] == ""
    assert whole["spread_size"].min() > 0
    np.testing.assert_allclose(numbers.iloc[7], numbers.iloc[8])
    monkeypatch.setattr(predictor, "BLOCK_ROWS", 1)
    pd.testing.assert_frame_equal(recombine.predict(tmp_path, tmp_path / "new.csv"), whole, atol=1e-4)
    assert not (tmp_path / "cache").exists()


def test_an_ensemble_stopped_before_its_forest_ends_the_same(run, table, tmp_path, monkeypatch):
    settings = {"targets": "active,size,head", "steps": 40, "trees": 30, "out": tmp_path, **SMALL}
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(RandomTrees, "fit", lambda *_: 1 / 0)
        recombine.train(table, **settings)
    assert len(list(tmp_path.glob("checkpoint*"))) == run.settings["members"]
    recombine.train(table, **settings)
    assert (tmp_path / "model.safetensors").read_bytes() == (run.folder / "model.safetensors").read_bytes()


def test_a_forest_alone_predicts_but_has_no_representation(table, tmp_path):
    forest = recombine.train(table, targets="active", model="forest", trees=20, out=tmp_path)
    assert forest.metrics["test"]["roc_auc"] > 0.95 and forest.metrics["details"]["trees"] == 20
    predicted = recombine.predict(forest, table)
    assert predicted["pred_active"].dropna().between(0, 1).all() and "spread_active" not in predicted
    with pytest.raises(InputError, match="no representation"):
        recombine.embed(forest, table)
    with pytest.raises(InputError, match="no step loop"):
        recombine.train(table, targets="active", model="forest", method="sem", out=tmp_path / "other")


@pytest.mark.parametrize(
    "settings",
    [
        {"method": "baseline", "backbone": "gcn"},
        {"method": "baseline-plus", "backbone": "gin"},
        {"method": "sem", "backbone": "gcn-virtual"},
        {"method": "il", "generations": 2, "steps": 150},
        {"method": "sem-il", "generations": 2, "steps": 150, "backbone": "gin-virtual"},
        {"method": "given-g", "rule": "scaffold", "steps": 180} | NITROGENS,
        {"model": "ain", "targets": "active,head", "private_stages": 0},
    ],
    ids=lambda settings: settings.get("method", "ain"),
)
def test_every_method_learns_from_molecules(table, tmp_path, settings):
    # This table's validation rows hold one class, and would often select weights that have not learned yet.
    common = {"targets": "active", "steps": 60, "lr": 0.02, "select": "last"}
    trained = recombine.train(table, out=tmp_path, **common | SMALL | settings)
    assert trained.settings["model"] != "ensemble" and trained.metrics["test"]["roc_auc"] > 0.9


def test_one_class_in_validation_selects_by_the_loss(tmp_path, caplog):
    frame = assay()
    parts = np.where(
        frame.index % 4 == 0, "test", np.where(frame.index % 4 + frame["active"] == 1, "valid", "train")
    )
    frame.to_csv(tmp_path / "t.csv", index=False)
    pd.DataFrame({"part": parts}).to_csv(tmp_path / "s.csv", index_label="row")
    settings = {"targets": "active", "split": tmp_path / "s.csv", "steps": 2, "trees": 2, **SMALL}
    trained = recombine.train(tmp_path / "t.csv", out=tmp_path / "run", **settings)
    assert "only one class" in caplog.text and "selection uses the loss" in caplog.text
    assert (
        trained.metrics["valid"]["tasks_scored"] == 0 and trained.metrics["details"]["selected_by"] == "loss"
    )


def test_the_paper_preset_follows_the_set_and_the_backbone(shared):
    resolve, given = Resolver(), {"data": str(shared / "molecules" / "ogbg_molhiv"), "preset": "paper"}
    gin, gcn = (resolve(given | {"backbone": name})[1] for name in ("gin", "gcn"))
    assert (gin.model, gin.width, gin.depth, gin.dropout, gin.groups, gin.values) == (
        "monolithic",
        300,
        5,
        0.5,
        100,
        20,
    )
    assert (gin.imitation_steps, gin.readout, gcn.imitation_steps, gcn.readout) == (
        5000,
        "mlp",
        100,
        "linear",
    )
