import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import recombine

QUICK = {"targets": "y", "rule": "random", "steps": 60, "width": 16, "members": 1, "trees": 5, "page": False}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """The target sums a picture's brightness, a chain's length and a dose, each of the same variance."""
    folder, rng = tmp_path_factory.mktemp("mixed"), np.random.default_rng(0)
    brightness, length, dose = rng.uniform(size=120), rng.integers(8, size=120), rng.uniform(size=120)
    for row, share in enumerate(brightness):
        Image.fromarray((200 * share + rng.uniform(0, 50, (8, 8))).astype(np.uint8)).save(
            folder / f"{row}.png"
        )
    columns = {
        "photo": [f"{row}.png" for row in range(120)],
        "smiles": ["OC" + "C" * each for each in length],
    }
    pd.DataFrame(columns | {"dose": dose, "y": 10 + brightness + length / 8 + dose}).to_csv(
        folder / "t.csv", index=False
    )
    return folder / "t.csv"


def test_a_picture_a_molecule_and_a_number_in_one_row(table, tmp_path):
    run = recombine.train(table, inputs="photo,smiles,dose", out=tmp_path, **QUICK | {"page": True})
    assert run.metrics["test"]["r2"] > 0.9
    mistakes = json.loads((tmp_path / "evidence.json").read_text())["mistakes"]
    assert mistakes[0]["picture"].startswith("data:image/")
    predicted = recombine.predict(run, table)
    assert (predicted.pred_y - predicted.y.astype(float)).abs().mean() < 0.1
    broken = pd.read_csv(table)[:2].assign(photo=[str(table.with_name("0.png")), "lost.png"])
    assert recombine.predict(run, broken).error.str.startswith("photo: ").tolist() == [False, True]


@pytest.mark.parametrize("inputs", ["photo,smiles", "photo,dose", "smiles,dose"])
def test_no_two_of_them_are_enough(table, tmp_path, inputs):
    assert (
        recombine.train(table, inputs=inputs, out=tmp_path, **QUICK | {"model": "additive"}).metrics["test"][
            "r2"
        ]
        < 0.8
    )
