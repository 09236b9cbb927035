import re

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import recombine
from recombine import InputError
from recombine.api.labelled import labelled_rows
from recombine.core.registry import INPUT_KINDS
from recombine.planning.pool import choose
from tests.chemistry import assay
from tests.shortcuts import lopsided

SETTINGS = {"factors": "y,setting", "targets": "y", "rule": "official", "page": False}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return recombine.train(lopsided(rows=120), **SETTINGS, out=tmp_path_factory.mktemp("run"))


def test_a_first_batch_takes_from_every_cluster_and_not_from_a_labelled_one():
    rng, cluster = np.random.default_rng(0), np.repeat(np.arange(5), [200, 60, 30, 30, 30])
    z = 10 * np.eye(8)[cluster] + rng.normal(size=(len(cluster), 8)) / 3
    assert set(cluster[choose(z, z[:0], np.ones(len(z)), 8)]) == set(range(5))
    assert 0 not in cluster[choose(z, z[:20], np.ones(len(z)), 3)]


def test_the_picks_favour_the_rare_groups(tmp_path):
    shares = []
    for seed in range(2):
        run = recombine.train(lopsided(seed, rows=120), **SETTINGS, out=tmp_path / str(seed))
        pool = lopsided(10 + seed, at_home=0.9, rows=600)[:600]
        picks = pool.iloc[recombine.plan(run=run, pool=pool[["x"]], budget=30).row]
        shares.append(((picks.y == "cat") != (picks.setting == "sofa")).mean())
    assert np.mean(shares) > 0.18  # the pools have 0.1


def test_typed_labels_are_fed_back_and_never_asked_for_again(run, tmp_path):
    pool, path = lopsided(1, at_home=0.8, rows=600)[:600], tmp_path / "plan.csv"
    np.savez(tmp_path / "pool.npz", z=np.stack(pool.x))
    plan = recombine.plan(run=run, pool=tmp_path / "pool.npz", budget=20, out=path)
    assert plan.row.nunique() == 20
    with pytest.raises(InputError, match="no labels yet"):
        recombine.train(config=run.folder / "config.toml", labelled=path, out=tmp_path / "early")

    plan.assign(y=pool.y[plan.row].to_numpy()).rename(columns=str.title).to_csv(path, index=False)
    plan.to_csv(tmp_path / "plan-2.csv", index=False)  # the next round's, with no labels yet
    again = recombine.train(
        config=run.folder / "config.toml", labelled=tmp_path / "plan*.csv", page=False, out=tmp_path / "more"
    )
    assert again.metrics["test"]["rows"] == run.metrics["test"]["rows"]
    assert not recombine.predict(again, pool).equals(recombine.predict(run, pool))
    assert not set(recombine.plan(run=again, pool=tmp_path / "pool.npz", budget=50).row) & set(plan.row)
    with pytest.raises(InputError, match="edited since"):
        recombine.plan(run=run, pool=tmp_path / "pool.npz", budget=20, out=path)

    np.savez(tmp_path / "pool.npz", z=np.stack(pool.x)[::-1])
    with pytest.raises(InputError, match="has changed since"):
        recombine.train(config=run.folder / "config.toml", labelled=path, out=tmp_path / "late")


def test_rows_of_the_data_and_repeats_are_not_picked(run):
    new = lopsided(1)[:6]
    pool = pd.concat([lopsided(rows=120), new, new], ignore_index=True)[["x"]]
    picked = recombine.plan(run=run, pool=pool, budget=30).row
    assert sorted((picked - 520).where(picked >= 520) % 6) == list(range(6))


def test_a_first_batch_of_pictures_is_shown(dots, tmp_path, run_command):
    heap = pd.read_csv(dots)
    heap.assign(image=[str(dots.parent / name) for name in heap.image])[["image"]].to_csv(
        tmp_path / "heap.csv", index=False
    )
    words = ["--pool", tmp_path / "heap.csv", "--budget", 12, "--targets", "colour"]
    status, _, error = run_command("plan", *words, "--out", tmp_path / "plan.csv")
    assert status == 0, error
    plan = pd.read_csv(tmp_path / "plan.csv")
    assert list(plan) == ["row", "image", "colour", "reason", "pool"]
    assert heap.colour[plan.row].nunique() == 3
    assert (tmp_path / "plan.html").read_text().count("<img ") == 12


def test_molecules_are_planned_and_fed_back(tmp_path):
    table = assay()[["smiles", "active"]].drop_duplicates("smiles")
    table[1::2][["smiles"]].to_csv(tmp_path / "pool.csv", index=False)
    settings = {"model": "forest", "trees": 10, "rule": "random", "page": False}
    run = recombine.train(table[::2], **settings, out=tmp_path / "run")
    plan = recombine.plan(run=run, pool=tmp_path / "pool.csv", budget=8, out=tmp_path / "plan.csv")
    assert plan.smiles.tolist() == table.smiles[1::2].iloc[plan.row].tolist()
    plan.assign(active=1).to_csv(tmp_path / "plan.csv", index=False)
    again = recombine.train(table[::2], **settings, labelled=tmp_path / "plan.csv", out=tmp_path / "again")
    assert recombine.predict(again, plan[["smiles"]]).pred_active.mean() > plan.pred_active.mean() + 0.1


def test_a_first_batch_of_vectors_trains_by_the_command_on_its_page(tmp_path, monkeypatch, run_command):
    monkeypatch.chdir(tmp_path)
    np.save("pool.npy", x := np.random.default_rng(0).normal(size=(200, 3)))
    plan = recombine.plan(pool="pool.npy", budget=60, targets="side", out="plan.csv")
    plan.assign(side=np.where(x[plan.row, 0] > 0, "right", "left")).to_csv("plan.csv", index=False)
    (words,) = re.findall("recombine (train[^<]*)", (tmp_path / "plan.html").read_text())
    assert run_command(*words.split(), "--no-page", "--out", "run")[0] == 0
    assert ((recombine.predict("run", x).pred_side == "right") == (x[:, 0] > 0)).mean() > 0.9


def test_a_heaps_subfolders_are_no_labels(tmp_path):
    rng = np.random.default_rng(0)
    for number in range(16):
        path = tmp_path / ["cells/good", "cells/bad", "heap/monday", "heap/friday"][number % 4]
        path.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(256, size=(16, 16, 3), dtype="u1")).save(path / f"{number}.png")
    plan = recombine.plan(tmp_path / "cells", pool=tmp_path / "heap", budget=3, out=tmp_path / "plan.csv")
    assert (list(plan), set(plan["class"])) == (["row", "path", "class", "reason", "pool"], {""})
    assert "cells --labelled" in (tmp_path / "plan.html").read_text()


def test_texts_are_fed_back_from_a_column_that_the_plan_has_too(tmp_path):
    texts = [
        f"the {thing} was {state} again" for thing in ["lamp", "box", "cup", "pen"] for state in "abcdefgh"
    ]
    pd.DataFrame({"reason": texts}).to_csv(tmp_path / "pool.csv", index=False)
    plan = recombine.plan(pool=tmp_path / "pool.csv", budget=2, input="reason")
    plan.assign(label="x").to_csv(tmp_path / "plan.csv", index=False)
    ((_, (store, rows)),) = labelled_rows(
        str(tmp_path / "plan.csv"), ["label"], INPUT_KINDS["text"], {}, "reason"
    )
    assert list(store.open(rows, {}).take(np.arange(2))) == [texts[row] for row in plan.row]
