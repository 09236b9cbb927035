from itertools import product

import h5py
import numpy as np
import onnxruntime
import pandas as pd
import pytest

import recombine
from recombine import InputError
from recombine.data import load

TOY = {"factors": "a,b", "steps": 8, "width": 8, "batch_size": 16, "page": False}


@pytest.fixture(scope="module")
def arrays():
    """Each level adds a direction of its own. The features come in very different units."""
    rng = np.random.default_rng(0)
    a, b, _ = np.array(list(product(range(3), range(4), range(10)))).T
    z = rng.normal(size=(3, 12))[a] + rng.normal(size=(4, 12))[b] + 0.1 * rng.normal(size=(120, 12))
    return {
        "z": ((z + 50) * np.logspace(-6, 4, 12)).astype(np.float32),
        "a": np.array(list("pqr"))[a],
        "b": b,
    }


@pytest.fixture(scope="module")
def frame(arrays):
    return pd.DataFrame(arrays | {"z": list(arrays["z"])})


@pytest.fixture(scope="module")
def npz(arrays, tmp_path_factory):
    np.savez(path := tmp_path_factory.mktemp("vectors") / "embeddings.npz", **arrays)
    return path


@pytest.fixture(scope="module")
def run(npz, tmp_path_factory):
    settings = TOY | {"steps": 150, "width": 32, "model": "monolithic", "method": "sem-il", "generations": 2}
    return recombine.train(npz, **settings, lr=0.02, out=tmp_path_factory.mktemp("run"))


def test_every_format_gives_the_same_data(arrays, frame, npz, tmp_path):
    with h5py.File(tmp_path / "e.h5", "w") as file:
        file.update(arrays | {"a": arrays["a"].astype("S")})
    frame.to_parquet(tmp_path / "e.parquet")
    frame.assign(z=arrays["z"].tolist()).to_csv(tmp_path / "e.csv", index=False)
    datasets = [load({"data": path})[0] for path in (npz, *tmp_path.iterdir())] + [load({}, frame)[0]]
    assert len({dataset.fingerprint for dataset in datasets}) == 1 < len(datasets)
    assert [factor.name for factor in datasets[0].factors] == ["a", "b"]
    np.testing.assert_array_equal(datasets[0].source.store.values, arrays["z"])


def test_features_in_any_units_are_learned_and_predicted_from_any_form(run, arrays, frame, npz, tmp_path):
    assert run.metrics["valid"]["exact_match"] == 1
    np.save(tmp_path / "z.npy", arrays["z"])
    frame.to_parquet(tmp_path / "z.parquet")
    expected = run.predict(npz)["confidence_a"]
    for held in (
        frame,
        frame["z"],
        arrays["z"],
        arrays["z"].tolist(),
        tmp_path / "z.npy",
        tmp_path / "z.parquet",
    ):
        np.testing.assert_allclose(run.predict(held)["confidence_a"], expected, atol=1e-5)
    assert run.predict(arrays["z"][0])["confidence_a"].tolist() == pytest.approx([expected[0]], abs=1e-5)
    recombine.predict(run, tmp_path / "z.parquet", out=tmp_path / "p.csv")
    assert list(pd.read_csv(tmp_path / "p.csv"))[:4] == ["row", "a", "b", "pred_a"]


@pytest.mark.onnx
def test_the_other_commands_take_vectors(run, arrays, frame, npz, tmp_path):
    assert recombine.embed(run, npz).shape == (120, 256)
    assert {"topography", "ladder", "imitation"} <= recombine.inspect(run).keys()
    assert "vectors in column 'z', of 12 numbers each" in str(recombine.data.show(npz))
    assert recombine.torch_dataset(frame, "test")[0][0].shape == (12,)
    session = onnxruntime.InferenceSession(recombine.export(run, out=tmp_path / "model.onnx"))
    assert list(session.run(["pred_a"], {"vectors": arrays["z"]})[0]) == list(run.predict(npz)["pred_a"])


def test_compare_runs_to_a_page(npz, tmp_path, run_command):
    toy = ["--seeds", 1, "--steps", 5, "--trees", 4, "--workers", 1]
    status, output, _ = run_command("compare", npz, "--factors", "a,b", *toy, "--out", tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert status == 0 and "What each attribute is read from" in page
    models = ("monolithic", "separate", "ain", "forest", "probe", "readouts")
    assert all(model in output and model in page for model in models)


@pytest.mark.parametrize(
    "settings",
    [
        {"model": "ensemble", "trees": 4, "rule": "random"},
        {"model": "ain", "method": "il", "generations": 2, "rule": "combinations", "train_share": 0.6},
        {"method": "given-g", "rule": "interpolation"},
        {"task": "linear", "train_share": 0.6, "method": "sem"},
    ],
)
def test_other_models_methods_and_rules_score_as_they_predict(npz, settings, tmp_path):
    run = recombine.train(npz, **TOY, **settings, out=tmp_path)
    scored = recombine.score(npz, split=tmp_path / "split.csv", predictions=run.predict(npz))["test"]
    name = "mse" if "task" in settings else "exact_match"
    assert scored[name] == pytest.approx(run.metrics["test"][name], rel=1e-4)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "factored"}, "needs images"),
        ({"method": "beta-vae"}, "not images"),
        ({"backbone": "cnn4"}, "cannot read vectors"),
        ({"preset": "paper"}, "Neither paper"),
        ({"rule": "scaffold"}, "needs molecules"),
    ],
)
def test_what_makes_no_sense_is_refused(npz, settings, message, tmp_path):
    with pytest.raises(InputError, match=message):
        recombine.train(npz, **TOY | settings, out=tmp_path)


def test_a_vector_with_a_gap_is_left_out_and_never_predicted(run, frame, caplog):
    frame = frame.copy()
    frame.at[3, "z"], frame.at[7, "z"] = None, np.full(12, np.inf)
    assert recombine.split(frame).rows("unused").tolist() == [3, 7] and "rows 3, 7" in caplog.text
    predicted = run.predict(frame)
    assert predicted.index[predicted["pred_a"] == ""].tolist() == [3, 7] and "NaN" in predicted["error"][3]


def test_vectors_of_another_length_are_refused(run, arrays, frame):
    with pytest.raises(InputError, match="have 11 numbers each, and the model reads 12"):
        run.predict(arrays["z"][:, 1:])
    with pytest.raises(InputError, match=r"row 119: the vector in 'z' has 2 numbers"):
        recombine.split(frame.assign(z=[*frame["z"][:-1], [1, 2]]))


def test_an_ambiguous_file_is_refused_until_the_array_is_named(arrays, tmp_path, caplog):
    np.savez(
        path := tmp_path / "two.npz", clip=arrays["z"], dino=arrays["z"][:, :6], a=arrays["a"], b=arrays["b"]
    )
    with pytest.raises(InputError, match=r"clip \[120, 12\], dino \[120, 6\]"):
        recombine.data.show(path)
    assert "of 6 numbers each" in str(recombine.data.show(path, input="dino"))
    np.savez(path, z=arrays["z"], a=arrays["a"].astype(object), b=arrays["b"])
    assert list(recombine.data.show(path).factors) == ["b"] and "holds a as a pickle" in caplog.text
