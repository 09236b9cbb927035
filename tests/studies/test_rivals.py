import numpy as np
import pandas as pd
import pytest
from PIL import Image

from recombine.api.resolve import Resolver
from recombine.studies.compare import _usual
from recombine.studies.tasks import Planner

EVERY = ["monolithic", "separate", "ain", "factored", "probe", "adaptive"]


def photographs(folder, side):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"path": [f"{row}.png" for row in range(36)], "a": list("abc") * 12})
    for path in table["path"]:
        Image.fromarray(rng.integers(0, 256, (side, side, 3), np.uint8)).save(folder / path)
    table.assign(b=np.repeat(list("xyz"), 12)).to_csv(folder / "labels.csv", index=False)
    return {"data": str(folder / "labels.csv")}


def models(given, study):
    return [rival["model"] for rival in _usual(Resolver()(given)[0], given, Planner(study))]


@pytest.mark.parametrize(
    ("side", "more", "expected"),
    [
        (80, {}, ["monolithic", "probe", "adaptive"]),
        (64, {}, EVERY),
        (80, {"steps": 5}, EVERY),
        (80, {"encoder": "none"}, [*EVERY[:4], "adaptive"]),
    ],
)
def test_on_photographs_one_network_from_scratch_stands_for_all(side, more, expected, tmp_path):
    assert models(photographs(tmp_path, side) | more, tmp_path / "study") == expected


def test_a_study_keeps_the_rivals_that_it_has(tmp_path, run_command):
    given, brief = photographs(tmp_path, 80), ["--steps", "1", "--width", "4", "--seeds", "1", "--no-page"]
    assert (
        run_command("compare", given["data"], "--models", "ain", *brief, "--out", tmp_path / "study")[0] == 0
    )
    assert models(given, tmp_path / "study") == ["monolithic", "ain", "probe", "adaptive"]


def test_built_in_scenes_have_every_rival(tmp_path):
    assert models({"data": "sprites", "max_rows": 300}, tmp_path) == EVERY
