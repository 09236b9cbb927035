from pathlib import Path

import pandas as pd
import pytest
import tomli_w

import recombine
from recombine.studies.grid import expand

STUDIES = sorted((Path(__file__).parents[2] / "studies").rglob("*.toml"))


def runs(study, **flags):
    return list(expand(study, flags, "study").listing())


def sweep(folder, study, **options):
    (folder / "study.toml").write_text(tomli_w.dumps(study))
    return recombine.sweep(folder / "study.toml", out=folder / "out", workers=1, **options)


def test_variants_cross_the_grid_less_the_exclusions():
    study = {
        "grid": {"c": [0, 1], "seed": [0, 1]},
        "variants": [{"model": "ain"}, {"model": "separate", "readout": "fpe"}],
        "exclude": [{"model": "ain", "c": 0}, {"readout": "fpe", "seed": [1]}],
    }
    listed = [(run["model"], run["c"], run["seed"]) for run in runs(study)]
    assert listed == [("ain", 1, 0), ("ain", 1, 1), ("separate", 0, 0), ("separate", 1, 0)]


def test_flags_overrule_the_file():
    assert runs({"epochs": 50, "grid": {"seed": [0, 1]}}, steps=3, seed=7) == [{"steps": 3, "seed": 7}]


@pytest.mark.parametrize(
    ("study", "message"),
    [
        ({"grid": {"modle": ["ain"]}}, "Did you mean 'model'"),
        ({"grid": {"lr": [0.1, -1]}}, "--lr cannot be -1"),
        ({"grid": {"lr": []}}, "empty list"),
        ({"grid": 3}, "must be a table"),
        ({"exclude": [{"c": 1}]}, "leaves no run"),
        ({"grid": {name: list(range(2, 1002)) for name in ("seed", "steps", "width")}}, "1,000,000,000 runs"),
    ],
)
def test_a_faulty_study_is_named(study, message):
    with pytest.raises(recombine.InputError, match=message):
        runs(study)


@pytest.mark.parametrize("path", STUDIES, ids=lambda path: path.stem)
def test_every_shipped_study_passes_a_dry_run_without_its_data(path, run_command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, out, _ = run_command("sweep", path, "--dry-run")
    count = int(out.split()[0].replace(",", ""))
    assert (status, len(out.splitlines())) == (0, count + (count > 1))
    assert not list(tmp_path.iterdir())


def test_a_grown_study_runs_only_what_is_new_and_a_failure_stops_nothing(tiny, tmp_path, run_command):
    first = sweep(tmp_path, tiny | {"grid": {"seed": [0]}}).results
    weights = Path(first["folder"][0], "model.safetensors")
    written = weights.stat().st_mtime_ns
    grown = tiny | {"grid": {"backbone": ["gin", "cnn4"], "seed": [0, 1]}}
    (tmp_path / "study.toml").write_text(tomli_w.dumps(grown))
    status, _, error = run_command(
        "sweep", tmp_path / "study.toml", "--out", tmp_path / "out", "--workers", 1
    )
    results = pd.read_csv(tmp_path / "out/results.csv")
    assert (status, "2 of 4 runs failed" in error) == (1, True)
    assert results["status"].tolist() == ["failed", "done"] * 2
    assert "cannot read images" in results["error"][0]
    assert weights.stat().st_mtime_ns == written


def test_the_winner_on_validation_gets_the_other_seeds(tiny, tmp_path):
    study = tiny | {
        "steps": 60,
        "targets": ["weight"],
        "tune": {"lr": [1e-9, 1e-2]},
        "grid": {"seed": [0, 1]},
    }
    results = sweep(tmp_path, study).results
    assert results[["lr", "seed"]].to_numpy().tolist() == [[1e-2, 0], [1e-2, 1]]
    tuning = pd.read_csv(tmp_path / "out/tuning.csv")
    assert tuning["lr"].tolist() == [1e-9, 1e-2]
    assert "valid_mse" in tuning and "test_mse" not in tuning


def test_a_study_imports_a_backbone_only_when_trusted(tiny, tmp_path):
    with pytest.raises(recombine.InputError, match="trust_code=True"):
        sweep(tmp_path, tiny | {"grid": {"backbone": ["cnn4", "own:make"]}})


def compare(tiny, folder, **options):
    return recombine.compare(out=folder, seeds=1, workers=1, **tiny | {"steps": 6} | options)


def test_compare_gives_every_method_the_same_steps_on_one_split(tiny, tmp_path):
    study = compare(tiny, tmp_path, methods="baseline,sem-il", steps=20)
    assert study.results[["method", "steps"]].to_numpy().tolist() == [["baseline", 20], ["sem-il", 20]]
    assert len({path.read_bytes() for path in tmp_path.rglob("split.csv")}) == 1
    assert "steps" in str(study) and (tmp_path / "report.html").exists()


def test_a_finished_study_gets_a_new_page_for_a_new_baseline_and_only_then(tiny, tmp_path):
    def summary(**options):
        compare(tiny, tmp_path, methods="baseline,sem", **options)
        return (tmp_path / "summary.md").read_text(), (tmp_path / "report.html").stat().st_mtime_ns

    first, second = summary(), summary(baseline="method=sem")
    assert first[0] != second[0]
    assert summary(baseline="method=sem") == second


def test_compare_climbs_the_ladder(tiny, tmp_path):
    results = compare(tiny, tmp_path, c="all").results
    assert results["c"].tolist() == [0, 1, 2, 3]
    assert results["rule"].tolist() == ["orthotopic"] * 3 + ["random"]


def test_compare_runs_every_pair(tiny, tmp_path):
    assert compare(tiny, tmp_path, rule="pairwise").results["pair"].tolist() == [
        "colour,column",
        "colour,line",
        "column,line",
    ]
