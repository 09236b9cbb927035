import json
import re
import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import recombine
from recombine.cli import COMMANDS
from tests.components import screen


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_a_short_help(run_command, name, monkeypatch):
    monkeypatch.setattr("typer.rich_utils.MAX_WIDTH", 120)
    status, out, _ = run_command(name, "--help")
    assert (status, f"recombine {name}" in out) == (0, True)
    assert len(out.splitlines()) <= 60 and len(re.findall(r"^\W+--\w", out, re.MULTILINE)) <= 20
    assert run_command(name, "--help-all")[0] == 0


def test_the_rarer_flags_wait_in_the_whole_help(run_command):
    assert [run_command("train", flag)[1].count("--latents") for flag in ("--help-all", "--help")] == [1, 0]


@pytest.mark.parametrize("command", ["split", "train", "compare"])
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gone.csv"], "gone.csv"),
        (["DOTS", "--factors", "color,line"], "Did you mean 'colour'?"),
        (["DOTS", "--factors", "colour,line", "--thresholds", "2,9"], "9 is out of range for line"),
        (["DOTS", "--factors", "colour,line", "--thresholds", "0,0"], "train side empty"),
        (["DOTS", "--thresholds", "two"], "--thresholds cannot be 'two'"),
        (["DOTS", "--rule", "ortho"], "'orthotopic'"),
        (["DOTS", "--config", "typo.toml"], "Did you mean 'batch_size'?"),
        ([], "Name the data"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(
    run_command, dots, tmp_path, monkeypatch, command, arguments, message
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "typo.toml").write_text("batchsize = 3")
    status, out, error = run_command(command, *(dots if word == "DOTS" else word for word in arguments))
    assert (status, out, error.count("\n")) == (2, "", 1)
    assert message in error
    assert [path.name for path in tmp_path.iterdir()] == ["typo.toml"]


def test_flags_win_over_a_config_file(run_command, dots, tmp_path):
    (tmp_path / "c.toml").write_text(
        f'data = "{dots}"\nfactors = ["colour", "line"]\nthresholds = [1, 1]\nlr = 1'
    )
    _, out, _ = run_command(
        "split", "--config", tmp_path / "c.toml", "--thresholds", "2,3", "--out", tmp_path / "s.csv"
    )
    assert "hard colour: red\n" in out


def test_out_never_overwrites_the_input(run_command, tmp_path):
    table = tmp_path / "t.csv"
    table.write_text(content := "a,b\n" + "0,0\n0,1\n1,0\n1,1\n" * 5)
    assert run_command("split", table, "--out", table)[0] == 2
    assert table.read_text() == content


def test_help_split_score_and_a_studys_listing_load_neither_torch_nor_rdkit(tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n" + "0,0\n0,1\n1,0\n1,1\n" * 5)
    (tmp_path / "p.csv").write_text("row,pred_a\n" + "".join(f"{row},0\n" for row in range(20)))
    (tmp_path / "study.toml").write_text('data = "sprites"')
    program = """
import sys
from recombine.cli import main
score = "score t.csv --split split.csv --predictions p.csv --out page"
for line in ["--help", "split t.csv", score, "sweep study.toml --dry-run"]:
    try:
        main(line.split())
    except SystemExit as stop:
        assert stop.code == 0, line
assert not {"torch", "rdkit"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


@pytest.mark.parametrize(
    ("model", "cost"),
    [("monolithic", r"monolithic, baseline: [\d,]+ parameters, 2 steps, fitted in \d+ s"),
     ("additive", r"additive, fitted in \d+ s")],
)  # fmt: skip
def test_train_answers_in_the_users_words_and_says_what_to_run_next(run_command, tmp_path, model, cost):
    screen().to_csv(table := tmp_path / "screen.csv", index=False)
    flags = ["--targets", "yield", "--model", model, "--steps", 2, "--no-page", "--out", tmp_path / "run"]
    held_out, answer, yardsticks, _, advice, *rest = run_command("train", table, *flags)[1].splitlines()
    hard = json.loads((tmp_path / "run/split.json").read_text())["details"]["hard"]
    assert held_out.startswith("Held out: the rows that have two or more of these: ")
    assert all(factor in held_out for factor in hard)
    rmse = recombine.Run(tmp_path / "run").metrics["test"]["rmse"]
    assert answer.startswith(f"The model has a typical error of {rmse:#.3g} in yield (")
    assert re.fullmatch(r"Main effects alone give R² .* Always answering the mean gives .*\d\.", yardsticks)
    assert any(re.fullmatch(cost, line) for line in rest)
    assert run_command(*shlex.split(advice)[1:])[0] == 0
    assert "refit" in recombine.Run(tmp_path / "run-final").metrics


def test_train_sets_a_probe_beside_the_readouts_and_names_what_a_split_file_holds_out(run_command, tmp_path):
    rng, levels = np.random.default_rng(0), np.indices((3, 3, 12)).reshape(3, -1)
    z = rng.normal(size=(3, 8))[levels[0]] + rng.normal(size=(3, 8))[levels[1]] + rng.normal(size=(108, 8))
    np.savez(data := tmp_path / "z.npz", z=z, a=levels[0], b=levels[1])
    parts = np.where((levels[0] == 2) & (levels[1] == 1), "test", np.where(levels[2] < 2, "valid", "train"))
    pd.DataFrame({"row": range(108), "part": parts}).to_csv(split := tmp_path / "own.csv", index=False)
    flags = [data, "--factors", "a,b", "--split", split, "--no-page"]
    held_out, _, yardsticks, *_ = run_command("train", *flags, "--out", tmp_path / "run")[1].splitlines()
    run_command("train", *flags, "--model", "probe", "--out", tmp_path / "probe")
    probe = recombine.Run(tmp_path / "probe").metrics["test"]["exact_match"]
    assert held_out == "Held out: 12 rows in 1 combination that training lacks, such as a 2, b 1."
    assert yardsticks.startswith(f"A linear probe on the same features gives {probe:.1%} exact match.")


def test_an_error_on_log10_is_told_as_a_factor(run_command, tmp_path):
    frame = screen()
    frame.assign(**{"yield": 10 ** (frame["yield"] / 20)}).to_csv(table := tmp_path / "ki.csv", index=False)
    flags = ["--log-targets", "yield", "--model", "additive", "--no-page", "--out", tmp_path / "run"]
    printed = run_command("train", table, "--targets", "yield", *flags)[1]
    factor = 10 ** recombine.Run(tmp_path / "run").metrics["test"]["rmse"]
    assert f"a typical error of {factor:#.3g}-fold in yield" in printed
