import pytest
import torch

import recombine
from recombine.data.inputs.molecules import features
from recombine.estimators.networks import side_by_side
from tests.chemistry import assay

TOY = {"targets": "active", "steps": 6, "width": 4, "trees": 2, "page": False}


@pytest.fixture
def two_threads():
    yield 2
    torch.set_num_threads(1)


@pytest.mark.system
def test_networks_trained_side_by_side_are_those_trained_in_turn(two_threads, tmp_path, monkeypatch):
    recombine.train(assay(), **TOY, threads=1, out=tmp_path / "in-turn")
    monkeypatch.setattr(side_by_side, "FEWEST_STEPS", 0)
    monkeypatch.setattr(
        "recombine.estimators.networks.training.loop.take_step",
        lambda *_: pytest.fail("Trained in this process."),
    )
    recombine.train(assay(), **TOY, threads=two_threads, out=tmp_path / "at-once")
    first, second = (path.read_bytes() for path in tmp_path.glob("*/model.safetensors"))
    assert first == second


def test_a_default_run_parses_each_molecule_once(tmp_path, monkeypatch):
    parsed, parse = [], features.try_parse
    monkeypatch.setenv("RECOMBINE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(features, "try_parse", lambda text, *more: parsed.append(text) or parse(text, *more))
    recombine.train(assay(), **TOY, out=tmp_path / "run")
    assert len(parsed) == len(assay())
