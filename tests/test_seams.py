"""An estimator and a method are each one class and one registration."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import recombine
from recombine.core.registry import ESTIMATORS, METHODS
from recombine.estimators.base import Estimator, Outcome
from recombine.estimators.networks.methods.base import Method
from recombine.estimators.networks.training.objectives import Objective
from recombine.estimators.networks.training.phases import Phase, with_interactions
from recombine.models.network import Network
from recombine.models.wirings import Parallel
from tools.check_names import compared


class LeastSquares(Estimator):
    def build(self, spec):
        wiring, bottleneck = Parallel(nn.Flatten, 1), lambda width: (nn.Identity(), width)
        return Network(wiring, bottleneck, spec.settings, spec.targets, spec.outputs(), spec.example())

    def fit(self, fitting):
        spec, data = fitting.spec, fitting.data
        model = self.build(spec)
        x = nn.functional.pad(torch.tensor(data.train.inputs.take(data.labelled)), (0, 1), value=1)
        y = model.outputs.expectations(torch.tensor(data.train.labels[data.labelled]))
        solution, readout = torch.linalg.lstsq(x, y).solution, model.heads.readouts[0]
        readout.weight.data, readout.bias.data = solution[:-1].T, solution[-1]
        return Outcome(model, spec)


class Settled(Method):
    """First draws the features toward zero, and always squashes them."""

    def bottleneck(self, settings, features):
        return nn.Tanh(), features

    def phases(self, settings, rows, all_rows):
        return with_interactions(settings, rows, [Phase(1, "settle", 3)])

    def objective(self, phase, student, generations):
        if phase.name != "settle":
            return super().objective(phase, student, generations)
        loader = generations.context.loader
        return Objective(
            len(loader), lambda rows: student.embed(loader(rows)).square().mean(), [student], 0.01
        )


@pytest.fixture
def table():
    counts = pd.DataFrame(product(range(1, 7), repeat=3), columns=list("abc"))
    return counts.assign(vector=list(counts.to_numpy(float)), y=counts @ np.array([1.0, 2.5, -1.0]))


def through_the_product(table, folder, **settings):
    run = recombine.train(table, factors="a,b", targets="y", out=folder, steps=100, width=16, **settings)
    assert (run.predict(table)["pred_y"] - table["y"]).abs().mean() < 0.3 * table["y"].std()
    return run, (folder / "report.html").read_text()


def test_a_new_estimator(table, tmp_path, monkeypatch):
    monkeypatch.setitem(ESTIMATORS.classes, "least-squares", LeastSquares)
    run, page = through_the_product(table, tmp_path, model="least-squares")
    assert run.metrics["test"]["mse"] < 1e-6 and ">least-squares</td>" in page


def test_a_new_method(table, tmp_path, monkeypatch):
    monkeypatch.setitem(METHODS.classes, "settled", Settled)
    run, page = through_the_product(table, tmp_path, method="settled", lr=0.03)
    assert [run.history[0][key] for key in ("phase", "step")] == [
        "settle",
        3,
    ] and "settled</td>" in page
    assert np.abs(recombine.embed(run, table)).max() <= 1


@pytest.mark.parametrize(
    "code",
    [
        'model == "ain"',
        'kind not in ("image", "other")',
        'SLOW = ("sem-il",)\nmethod in SLOW',
        'match method:\n    case "sem": pass',
    ],
)
def test_the_lint_finds_a_comparison_with_a_members_name(code):
    assert len(list(compared(code))) == 1
    assert not list(compared('rates = {"ain": 1}; rule == "random"'))
