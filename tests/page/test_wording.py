import json

import numpy as np
import pandas as pd
import pytest

import recombine
from recombine.page.comparison import compare_runs
from recombine.page.wording import shortened, yardsticks
from recombine.runs.results import run_line


def test_long_names_stay_apart_when_they_are_cut():
    screws = [f"Stainless countersunk screw, series {number:03}" for number in (1, 20, 300)]
    assert shortened(screws, 14) == ["…" + name[-13:] for name in screws]
    assert shortened(["a very long name, the first", "b"], 11) == ["a ver…first", "b"]
    assert shortened(["size1", "size2"], 14) == ["size1", "size2"]


def test_a_mistake_without_a_name_goes_by_its_levels_and_never_by_its_vector(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"z": list(rng.normal(size=(60, 4))), "site": list("xyz") * 20, "y": rng.normal(size=60)}
    )
    run = recombine.train(
        table, factors="site", targets="y", model="probe", rule="random", page=False, out=tmp_path
    )
    mistakes = json.loads((run.folder / "evidence.json").read_text())["mistakes"]
    assert (
        [each["name"] for each in mistakes]
        == [f"row {each['row']}, site {table['site'][each['row']]}" for each in mistakes]
        != []
    )


@pytest.mark.parametrize(("signal", "doubted"), [(0, True), (3, False)])
def test_a_model_that_does_not_clearly_beat_the_mean_is_called_so(signal, doubted, tmp_path):
    rng = np.random.default_rng(0)
    z = rng.normal(size=(200, 4))
    table = pd.DataFrame({"z": list(z), "y": signal * z[:, 0] + rng.normal(size=200)})
    run = recombine.train(table, targets="y", model="probe", rule="random", page=False, out=tmp_path)
    (comparison,) = compare_runs(pd.DataFrame([run_line(run.folder) | {"folder": run.folder}]))
    assert yardsticks(comparison).endswith("The model is not clearly better than that.") == doubted
