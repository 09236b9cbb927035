import os
import shlex
import signal

import pandas as pd
import pytest

import recombine
from recombine.core.errors import Interrupted
from recombine.estimators.networks.training.selection import Evaluator
from recombine.models.runtime.monitor import Monitor
from tests.chemistry import assay


def weights(folder):
    return (folder / "model.safetensors").read_bytes()


def test_the_scores_are_the_first_fits_and_predict_knows_the_held_out_level(tiny, tmp_path):
    # At c=0 no training row is red.
    settings = tiny | {"factors": "colour", "c": 0, "hard": "colour=red", "backbone": "mlp", "width": 16}
    settings |= {"steps": 60, "lr": 0.01}
    plain = recombine.train(out=tmp_path / "plain", **settings)
    run = recombine.train(out=tmp_path / "refit", refit=True, **settings)
    assert run.metrics["test"] == plain.metrics["test"] and run.metrics["test"]["exact_match"] == 0
    assert weights(run.folder / "scored") == weights(plain.folder)
    assert run.metrics["refit"]["rows"] == 144
    predicted = run.predict(tiny["data"])
    assert (predicted["pred_colour"] == predicted["colour"]).mean() > 0.95


def test_molecules_of_the_rarest_scaffolds_train_and_the_shares_are_kept(tmp_path):
    assay().to_csv(table := tmp_path / "assay.csv", index=False)
    small = {"steps": 10, "trees": 10, "width": 8, "depth": 1, "page": False}
    run = recombine.train(table, targets="size", refit=True, out=tmp_path / "run", **small)
    test = pd.read_csv(run.folder / "split.csv")["part"] == "test"
    before, after = (recombine.predict(folder, table)[test] for folder in (run.folder / "scored", run))
    assert before["nearest_similarity"].max() < 1 == after["nearest_similarity"].min()
    assert (after["pred_size"] - after["size"].astype(float)).abs().mean() < (
        before["pred_size"] - before["size"].astype(float)
    ).abs().mean()
    assert run.model().shares[0, 0, 0].item() == run.metrics["details"]["forest_share"]


@pytest.mark.parametrize("more", [{}, {"method": "sem-il", "generations": 2}])
def test_it_trains_only_as_long_as_validation_chose(tiny, tmp_path, monkeypatch, more):
    monkeypatch.setattr(Evaluator, "_score", lambda self, parts: [0])  # so the first weights stay the best
    run = recombine.train(out=tmp_path, refit=True, **tiny | more | {"steps": 120})
    chosen = next(line for line in run.history if line["step"] == run.metrics["details"]["selected_step"])
    assert run.metrics["refit"]["steps"] == chosen["epoch"] * 144 / 16 < 120


def test_a_run_stopped_in_its_second_fit_is_unfinished_and_continues(tiny, tmp_path, monkeypatch):
    settings = tiny | {"model": "factored", "refit": True}
    unbroken = recombine.train(out=tmp_path / "unbroken", **settings)
    folder = tmp_path / "broken"
    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        patch.setattr(
            Monitor,
            "advance",
            lambda *_: (folder / "scored").exists() and os.kill(os.getpid(), signal.SIGTERM),
        )
        recombine.train(out=folder, **settings)
    with pytest.raises(recombine.InputError, match="has not finished"):
        recombine.predict(folder, tiny["data"])
    assert weights(recombine.train(out=folder, **settings).folder) == weights(unbroken.folder)
    assert not list(folder.rglob("checkpoint*"))


def test_the_command_on_the_page_trains_the_model_for_use(tiny, tmp_path, monkeypatch, run_command):
    monkeypatch.chdir(tmp_path)
    page = recombine.report(recombine.train(out="run", **tiny)).read_text()
    command = page.partition("<pre>")[2].partition("</pre>")[0]
    status, printed, _ = run_command(*shlex.split(command)[1:])
    assert status == 0 and "fitted again on all 144 rows" in printed
    assert "the model was fitted again on all 144 rows" in (tmp_path / "run-final/report.html").read_text()
