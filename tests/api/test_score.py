"""Scores that must not mislead, of predictions made elsewhere."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

import recombine
from tests.chemistry import assay
from tests.splits.test_orthotopic import grid


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    cells = grid(a=5, b=5, copy=8)[["a", "b"]]
    return cells.assign(
        small=rng.normal(size=200), large=1000 * rng.normal(size=200), ok=rng.integers(2, size=200)
    )


def predict(table, **columns):
    return pd.DataFrame(
        {"row": range(len(table))} | {f"pred_{name}": values for name, values in columns.items()}
    )


def summary(tmp_path, *folders):
    page = recombine.report(*(tmp_path / folder for folder in folders), out=tmp_path / "all")
    return pd.read_csv(page.with_name("summary.csv")), page.read_text()


def test_a_deployed_model_is_scored_from_one_table_beside_the_trivial_score(tmp_path, run_command):
    frame = pd.DataFrame(
        {"kind": ["ok"] * 98 + ["cracked"] * 2, "pred_kind": "ok", "weight": np.linspace(1, 2, 100)}
    )
    frame.to_csv(tmp_path / "log.csv", index=False)
    found = json.loads(run_command("score", tmp_path / "log.csv", "--json", "--out", tmp_path / "out")[1])
    assert found["test"]["exact_match"] == found["trivial"]["test"]["exact_match"] == 0.98
    assert found["intervals"]["test"]["exact_match"][0] < 0.935
    assert found["balance"]["test"] == {"kind": {"cracked": 2, "ok": 98}}
    assert (
        "Always answering the commonest class gives 98.0% exact match"
        in (tmp_path / "out/report.html").read_text()
    )
    assert "The test has 100 rows. kind is ok in 98% of test" in run_command("score", tmp_path / "log.csv")[1]


def test_numbered_classes_are_classes_and_one_that_no_row_has_is_wrong(caplog):
    frame = pd.DataFrame({"digit": [3, 5, 8] * 10, "pred_digit": [3, 5, 9] * 10})
    assert recombine.score(frame)["test"]["exact_match"] == pytest.approx(2 / 3)
    assert "10 rows of 'pred_digit' name a class that no row has" in caplog.text
    assert recombine.score(frame.assign(pred_digit=frame["digit"] + 0.5))["test"]["rmse"] == 0.5


def test_two_tables_are_joined_by_a_key(table, caplog):
    labels = table.assign(id=[f"{n:03}" for n in range(200)])
    theirs = labels.assign(pred_small=labels["small"] + 1)[["id", "pred_small"]][::-1]
    extra = pd.concat([theirs, pd.DataFrame({"id": ["new"], "pred_small": [9.0]})])
    found = recombine.score(labels, predictions=extra, key="id")["test"]
    assert (found["rows"], found["rmse"], found["spearman"]) == pytest.approx((200, 1, 1))
    assert "1 predictions have no label" in caplog.text
    for spoilt, key, message in [
        (theirs[3:], "id", "3 of the 200 test rows have no prediction"),
        (pd.concat([theirs, theirs[:2]]), "id", "of which 2 repeat a id"),
        (theirs.assign(id=theirs["id"] + "x"), "id", "share no id"),
        (theirs, "name", "no column 'name'"),
        (theirs, None, "name a column of both tables with `key`"),
    ]:
        with pytest.raises(recombine.InputError, match=message):
            recombine.score(labels, predictions=spoilt, key=key)


def test_the_test_rows_alone_are_enough_and_the_trivial_score_is_trainings_mean(table):
    split = recombine.split(table, factors="a,b", targets="small")
    train, test = (table["small"].iloc[split.rows(part)] for part in ("train", "test"))
    found = recombine.score(
        table, split=split, predictions=predict(table, small=0.0).iloc[split.rows("test")]
    )
    assert found["valid"]["rows"] == 0
    assert found["trivial"]["test"]["mse"] == pytest.approx(((test - train.mean()) ** 2).mean())
    assert found["units"]["test"].items() >= {"unit": "combination", "count": 9, "combinations": 9}.items()


def test_errors_in_whole_groups_widen_the_interval():
    frame = pd.DataFrame({"video": np.arange(600) // 50, "y": "cat"})
    frame["y"], frame["pred_y"] = np.tile(["cat", "dog"], 300), "cat"
    frame["pred_y"] = frame["y"].where(frame["video"] < 8, frame["y"].shift(1))
    by_row, by_video = (
        recombine.score(frame, by=by)["intervals"]["test"]["exact_match"] for by in (None, "video")
    )
    assert np.ptp(by_video) > 5 * np.ptp(by_row)


def test_folders_of_one_name_and_columns_in_any_order_meet_in_one_table_where_units_do_not_count(
    table, tmp_path
):
    split, noise = (
        recombine.split(table, factors="a,b", targets="small"),
        np.random.default_rng(1).normal(size=200),
    )
    # The first is a little worse on the large target, and far better on the small one.
    models = {
        "good": predict(table, small=table["small"], large=table["large"] + 110 * noise),
        "bad": predict(table, large=table["large"] + 100 * noise, small=table["small"] + noise),
    }
    for name, predictions in models.items():
        recombine.score(table, split=split, predictions=predictions, out=tmp_path / name / "eval")
    lines, _ = summary(tmp_path, "bad/eval", "good/eval", "good/../good/eval")
    assert lines["variant"].tolist() == ["eval in good/eval", "eval in bad/eval"]
    assert lines[["measure", "verdict"]].iloc[0].tolist() == ["r2", "better"]


def test_coin_flips_are_no_clear_difference(table, tmp_path):
    split, rng = (
        recombine.split(table, factors="a,b", targets="ok", test_share=0.15),
        np.random.default_rng(1),
    )
    for name in ("heads", "tails"):
        recombine.score(
            table, split=split, predictions=predict(table, ok=rng.random(200)), out=tmp_path / name
        )
    lines, page = summary(tmp_path, "heads", "tails")
    assert "no clear difference" in lines["verdict"].tolist() and "<h1>No clear difference between" in page
    assert (lines["test_low"] < 0.4).all() and (lines["test_high"] > 0.6).all()


@pytest.fixture
def wrong(shared):
    return shared.parent / "cases/wrong"


def test_predictions_whose_own_columns_show_another_order_are_refused(wrong):
    with pytest.raises(recombine.InputError, match="predict all of it, in its own order"):
        recombine.score(
            wrong / "plain.csv", split=wrong / "plain_split.csv", predictions=wrong / "pred_of_sorted.csv"
        )


def test_predictions_of_a_refitted_run_are_refused_on_its_split(wrong, tmp_path):
    data = wrong / "plain.csv"
    run = recombine.train(data, targets="yield", model="additive", refit=True, page=False, out=tmp_path)
    with pytest.raises(recombine.InputError, match="would be a leak"):
        recombine.score(data, split=tmp_path / "split.csv", predictions=run.predict(data))
    honest = recombine.predict(tmp_path / "scored", data)
    found = recombine.score(data, split=tmp_path / "split.csv", predictions=honest)
    assert found["test"]["r2"] == pytest.approx(run.metrics["test"]["r2"])


def test_test_molecules_that_the_model_has_met_are_refused():
    table = assay()
    split, theirs = recombine.split(table, targets="active"), predict(table, active=0.3)
    recombine.score(table, split=split, predictions=theirs.assign(nearest_similarity=0.6))
    with pytest.raises(recombine.InputError, match="would be a leak"):
        recombine.score(table, split=split, predictions=theirs.assign(nearest_similarity=1.0))


@pytest.mark.parametrize(("name", "hint"), [("inverted", "give 1 minus it"), ("hard", "holds hard labels")])
def test_yes_or_no_predictions_that_are_hardly_meant_get_a_hint(wrong, caplog, name, hint):
    recombine.score(wrong / "v1prob.csv")
    assert hint not in caplog.text
    recombine.score(wrong / f"{name}.csv")
    assert hint in caplog.text


def test_hard_labels_can_be_scored_by_accuracy(wrong):
    assert recombine.score(wrong / "hard.csv", nominal="sick")["test"]["exact_match"] == pytest.approx(
        208 / 240
    )


@pytest.mark.parametrize("flags", [{}, {"factors": "site,device"}, {"factors": "label,site"}, {"by": "site"}])
def test_a_row_with_a_blank_group_counts(wrong, flags):
    found = recombine.score(wrong / "blank_group.csv", **flags)["test"]
    assert (found["rows"], found["exact_match"]) == (200, 0.8)


def test_a_key_of_whole_numbers_is_joined_however_it_is_written(tmp_path):
    (tmp_path / "labels.csv").write_text("id,y\n1,0.5\n2,1.5\n10,4.5\n")
    (tmp_path / "log.csv").write_text("id,pred_y\n10.0,4.5\n1.0,0.5\n2.00,1.5\n")
    assert (
        recombine.score(tmp_path / "labels.csv", predictions=tmp_path / "log.csv", key="id")["test"]["mse"]
        == 0
    )


def test_whole_numbers_that_are_nearly_hit_are_numbers_and_many_numbered_classes_are_classes(wrong):
    assert recombine.score(wrong / "int_log.csv")["test"]["r2"] > 0.9
    log = pd.read_csv(wrong / "int_log.csv").rename_axis("row").reset_index()
    assert "r2" in recombine.score(log[["yield"]], predictions=log[["row", "pred_yield"]])["test"]
    rng = np.random.default_rng(0)
    truth = rng.integers(40, size=400)
    guesses = np.where(np.arange(400) < 100, (truth + rng.integers(1, 40, 400)) % 40, truth)
    assert recombine.score(pd.DataFrame({"y": truth, "pred_y": guesses}))["test"]["exact_match"] == 0.75


def test_two_logs_in_different_orders_are_paired_by_their_paths(wrong, tmp_path):
    shuffled = pd.read_csv(wrong / "v1.csv").sample(frac=1, random_state=0)
    for name, log in {"v1": wrong / "v1.csv", "v2": wrong / "v2shuf.csv", "again": shuffled}.items():
        recombine.score(log, out=tmp_path / name)
    first, again = (json.loads((tmp_path / name / "resamples.json").read_text()) for name in ("v1", "again"))
    assert first == again
    lines, _ = summary(tmp_path, "v1", "v2")
    assert lines["verdict"].isin(["better", "worse", "no clear difference"]).sum() == 1


@pytest.mark.parametrize(
    ("name", "flags"),
    [("v1", {}), ("v1prob", {}), ("v1prob", {"factors": "y,wafer"}), ("v1", {"factors": "state,wafer"})],
)
def test_a_log_is_scored_by_class_and_nuisance(wrong, tmp_path, name, flags):
    log = pd.read_csv(wrong / "v1.csv")
    shares = (log["state"] == log["pred_state"]).groupby([log["state"], log["wafer"]]).mean()
    found = recombine.score(wrong / f"{name}.csv", out=tmp_path, **flags)
    groups = pd.read_csv(tmp_path / "groups.csv")
    assert list(groups.drop(columns=groups.columns[1])) == ["part", "wafer", "rows", "score", "low", "high"]
    assert groups["score"].tolist() == pytest.approx(sorted(shares))
    worst, exact = found["units"]["test"]["worst_group"], binomtest(round(50 * shares.min()), 50)
    assert (found["test"]["worst_group"], worst["rows"]) == (pytest.approx(shares.min()), 50)
    assert worst["levels"]["wafer"] == shares.idxmin()[1]
    assert found["intervals"]["test"]["worst_group"] == pytest.approx(exact.proportion_ci(method="wilson"))


def test_a_run_of_numbers_names_its_largest_error_and_is_refitted_on_every_row(wrong, tmp_path):
    flags = {"targets": "yield", "by": "plate", "model": "additive", "refit": True, "page": False}
    metrics = recombine.train(wrong / "plates.csv", out=tmp_path, **flags).metrics
    groups = pd.read_csv(tmp_path / "groups.csv").query("part == 'test'")
    assert np.average(groups["score"], weights=groups["rows"]) == pytest.approx(metrics["test"]["mse"])
    assert metrics["test"]["worst_group"] == pytest.approx(groups["score"].max())
    assert (groups["low"] < groups["score"]).all() and (groups["score"] < groups["high"]).all()
    assert metrics["refit"]["rows"] == 192 and "worst_group" in metrics["valid"]


def test_the_other_columns_are_looked_at_once_however_many_targets_there_are(tmp_path, monkeypatch):
    looked = []
    monkeypatch.setattr("recombine.data.labels.measurements._may_qualify", looked.append)
    columns = [f"{prefix}t{n}" for prefix in ("", "pred_") for n in range(20)]
    pd.DataFrame(np.random.default_rng(0).normal(size=(30, 40)), columns=columns).to_csv(
        tmp_path / "log.csv", index=False
    )
    assert recombine.score(tmp_path / "log.csv")["test"]["tasks_scored"] == len(looked) == 20
