"""The library as a notebook uses it: frames, splits, pictures and arrays in, and no file in between."""

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from torch import nn

import recombine
from recombine import InputError
from recombine.core.keywords import as_keywords
from recombine.models.runtime.monitor import Monitor


@pytest.fixture
def frame(dots, monkeypatch):
    monkeypatch.chdir(dots.parent)
    return pd.read_csv(dots).set_axis(range(500, 644))


@pytest.fixture
def toy(tiny):
    return {name: value for name, value in tiny.items() if name != "data"}


@pytest.fixture(scope="module")
def run(tiny, tmp_path_factory):
    return recombine.train(**tiny, out=tmp_path_factory.mktemp("run"))


def test_a_frame_trains_as_its_file_does_and_continues_from_its_folder_alone(
    frame, toy, run, tmp_path, monkeypatch
):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Monitor, "advance", lambda _, step: 1 / (step - 5))
        recombine.train(frame, **toy, out=tmp_path, checkpoint_seconds=0)
    monkeypatch.chdir(tmp_path.parent)
    resumed = recombine.train(config=tmp_path / "config.toml", out=tmp_path, page=False)
    assert resumed.metrics["test"] == run.metrics["test"]


def test_a_refused_frame_leaves_nothing_and_replaces_nothing(frame, toy, tmp_path):
    with pytest.raises(InputError, match="Unknown column 'colur'"):
        recombine.train(frame, **toy | {"targets": "colur"}, out=tmp_path / "runs" / "new")
    assert not any(tmp_path.iterdir())
    recombine.train(frame, **toy, out=tmp_path)
    before = set(tmp_path.iterdir())
    with pytest.raises(InputError, match="other data"):
        recombine.train(frame[:-1], **toy, out=tmp_path)
    assert set(tmp_path.iterdir()) == before


def test_a_split_passes_from_call_to_call_and_fits_only_its_table(frame, toy, tmp_path):
    split = recombine.split(frame, factors=["colour", "column"], hard={"colour": "blue", "column": "0"})
    run = recombine.train(frame, **toy | {"factors": None}, split=split, out=tmp_path)
    assert run.settings["factors"] == ["colour", "column"] and run.metrics["test"]["rows"] == 12
    scores = recombine.score(frame, split=split, predictions=run.predict(frame))
    assert scores["test"]["accuracy"] == run.metrics["test"]["accuracy"]
    assert recombine.audit(frame, split=split)["effective_c"] == 1
    with pytest.raises(InputError, match="another order"):
        recombine.audit(frame[::-1], split=split)


@pytest.fixture
def assays():
    acid, base = np.indices((6, 6)).reshape(2, -1)
    table = pd.DataFrame({"acid": [f"a{n}" for n in acid], "base": [f"b{n}" for n in base]})
    return table.assign(**{"yield": 10 + 3.1 * acid + base, "purity": 90 - acid - 0.7 * base})


@pytest.mark.parametrize(
    ("at_split", "at_train", "expected"),
    [("purity", None, "purity"), ("purity", "yield", "yield"), (None, None, "yield")],
)
def test_a_split_passes_on_its_targets(assays, tmp_path, at_split, at_train, expected):
    split = recombine.split(assays, factors="acid,base", targets=at_split)
    run = recombine.train(assays, split=split, targets=at_train, model="monolithic", steps=2, out=tmp_path)
    assert run.settings["targets"] == [expected]


@pytest.mark.parametrize(
    ("at_split", "expected"), [("sort,purity", ["sort", "purity"]), ("purity", ["sort"])]
)
def test_positive_replaces_a_splits_targets_only_by_naming_another(assays, tmp_path, at_split, expected):
    assays["sort"] = ["oil", "solid", "solid", "oil"] * 9
    split = recombine.split(assays, factors="acid,base", targets=at_split)
    run = recombine.train(assays, split=split, positive="Sort=oil", model="monolithic", steps=2, out=tmp_path)
    assert run.settings["targets"] == expected


def test_a_split_passes_on_a_target_that_is_one_of_its_factors(frame, toy, tmp_path):
    split = recombine.split(frame, factors="colour,column", targets="colour")
    run = recombine.train(frame, **toy | {"factors": None}, split=split, out=tmp_path)
    assert run.settings["targets"] == ["colour"]


def test_pictures_predict_alike_however_they_are_held(run, frame):
    paths = list(frame["image"][::50])
    pictures = [Image.open(path) for path in paths]
    pixels = np.stack(pictures)
    expected = run.predict(paths).drop(columns="path")
    for held in (pictures, pixels, list(pixels), pixels / 255, torch.tensor(pixels).permute(0, 3, 1, 2)):
        pd.testing.assert_frame_equal(run.predict(held), expected)
    pd.testing.assert_frame_equal(run.predict(pictures[0]), expected[:1], atol=1e-5)
    for wrong, message in [
        (pixels[0], "Put it in a list"),
        ([], "empty"),
        ([paths[0], pixels[0]], "do not mix"),
    ]:
        with pytest.raises(InputError, match=message):
            run.predict(wrong)


def test_results_show_themselves_with_the_users_text_as_text(frame, toy, tmp_path):
    frame = frame.replace("red", "<b>red")
    split = recombine.split(frame, factors=["colour", "column"], hard={"colour": "<b>red", "column": "0"})
    assert "Hard in colour: &lt;b&gt;red" in split._repr_html_() and "<td>12</td>" in split._repr_html_()
    study = recombine.compare(frame, **toy, split=split, seeds=1, out=tmp_path / "a<i>")
    run = recombine.Run(study.results["folder"][0])
    assert f"<td>{run.metrics['test']['exact_match']:.4g}</td>" in run._repr_html_()
    for shown in (study._repr_html_(), run._repr_html_()):
        assert "monolithic" in shown and "a&lt;i&gt;" in shown and "<i>" not in shown


def test_an_error_names_the_keyword_to_a_program_and_the_flag_on_the_command_line(dots, run_command):
    with pytest.raises(InputError, match=r"^`test_share` cannot be 7"):
        recombine.split(dots, test_share=7)
    assert "--test-share cannot be '7'" in run_command("split", dots, "--test-share", 7)[2]


@pytest.mark.parametrize(
    ("flags", "keywords"),
    [
        ("Take --c 2, or use --rule random.", 'Take c=2, or use rule="random".'),
        ("Add --bins pose=5, or drop --strict.", 'Add bins="pose=5", or drop strict=True.'),
        ("The user's --views names '--x' in runs/--y.", "The user's `views` names '--x' in runs/--y."),
        ("Then run: recombine data fetch x --from FILE", "Then run: recombine data fetch x --from FILE"),
    ],
)
def test_flags_are_respelt_and_the_users_words_are_not(flags, keywords):
    assert as_keywords(flags) == keywords


def test_fit_takes_pandas_and_reads_a_frame_by_its_names():
    x = pd.DataFrame(np.random.default_rng(0).integers(-3, 4, (300, 2)), columns=["a", "b"])
    y = pd.DataFrame({"sum": x["a"] + 0.5 * x["b"], "side": np.where(x["a"] > 0, "right", "left")})
    backbone = nn.Sequential(nn.Linear(2, 32), nn.ReLU())
    model = recombine.fit(backbone, x[:250], y[:250], valid=(x[250:], y[250:]), steps=150, lr=0.05)
    predicted = np.asarray(model.predict(x[["b", "a"]]))
    np.testing.assert_allclose(predicted[:, 0], y["sum"], atol=0.5)
    assert list(np.array(model.targets[1].levels)[predicted[:, 1].astype(int)]) == list(y["side"])
    np.testing.assert_array_equal(model.predict(x.to_numpy()).values.numpy(), predicted)
    with pytest.raises(InputError, match="lacks b"):
        model.predict(x[["a"]])


def test_fit_leaves_frozen_batch_statistics_alone_and_refuses_what_it_cannot_do():
    x = np.random.default_rng(0).normal(5, 1, (40, 3))
    frozen = nn.Sequential(
        nn.Linear(3, 3), nn.BatchNorm1d(3, affine=False), nn.BatchNorm1d(3)
    ).requires_grad_(False)
    frozen[1].running_mean.fill_(2)
    arguments = (nn.Sequential(frozen, nn.Linear(3, 4)), x, x[:, 0])
    model = recombine.fit(*arguments, valid=(x, x[:, 0]), steps=20, method="il", generations=2, select="last")
    torch.testing.assert_close(model.wiring.backbones[0][0].state_dict(), frozen.state_dict())
    for wrong, message in [({"init": "runs/a"}, "takes no `init`"), ({"select": "oracle"}, "no test rows")]:
        with pytest.raises(InputError, match=message):
            recombine.fit(*arguments, valid=(x, x[:, 0]), **wrong)
