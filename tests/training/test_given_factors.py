import numpy as np
import pandas as pd
import torch

import recombine


def test_the_oracle_keeps_the_factors_in_its_code_while_it_learns_the_task(tmp_path):
    rng = np.random.default_rng(0)
    levels = rng.integers(0, 4, (200, 2))
    z = rng.normal(size=(4, 12))[levels[:, 0]] + rng.normal(size=(4, 12))[levels[:, 1]]
    table = pd.DataFrame({"z": list(z), "a": levels[:, 0], "b": levels[:, 1], "y": rng.normal(size=200)})
    settings = {"factors": "a,b", "targets": "y", "rule": "random", "method": "given-g", "page": False}
    settings |= {"steps": 200, "lr": 0.05, "weight_decay": 1.0, "select": "last"}

    def recalled(name, **options):
        run = recombine.train(table, out=tmp_path / name, **settings, **options)
        code = run.model().embed(torch.tensor(z).float()).argmax(-1).numpy()
        assert code.shape[1] > 2  # groups are left for what the factors do not explain
        return (code[:, :2] == levels).mean()

    assert recalled("kept") > 0.85
    assert recalled("erased", factor_loss=0) < 0.5
