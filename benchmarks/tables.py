"""Tables of components: accuracy on new combinations and new levels, prediction intervals, time and memory.

    python benchmarks/tables.py ../shared/data --out runs/tables --chemprop chemprop-env/bin/chemprop

Each run is one whole command on one thread, without its page. Finished runs are kept.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

TARGETS = {"buchwald.csv": "yield", "gb1.csv.gz": "fitness", "combisolv.csv": "dg_solv"}
# The training rows at the top of each published sheet.
ADDITIVES = {"Test1": 3057, "Test2": 3055, "Test3": 3058, "Test4": 3055}
SPLITS = 5


def timed(command, folder):
    """Run a command that fills `folder`, unless it has; return what it cost."""
    record = folder / "time.json"
    if not record.exists():
        start, environment = time.monotonic(), os.environ | {"OMP_NUM_THREADS": "1"}
        process = subprocess.Popen(list(map(str, command)), env=environment, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"The run in {folder} failed.")
        cost = {"cpu_seconds": usage.ru_utime + usage.ru_stime, "peak_mb": usage.ru_maxrss / 1024}
        record.write_text(json.dumps({"seconds": time.monotonic() - start} | cost))
    return json.loads(record.read_text())


def train(folder, table, target, *flags):
    command = [sys.executable, "-m", "recombine", "train", table, "--targets", target, "--no-page", *flags]
    cost = timed([*command, "--out", folder], folder)
    metrics = json.loads((folder / "metrics.json").read_text())
    intervals = metrics["prediction_intervals"][target]["all"]
    return {name: metrics["test"][name] for name in ("r2", "rmse")} | intervals | cost


def write_split(path, parts):
    pd.DataFrame({"row": np.arange(len(parts)), "part": parts}).to_csv(path, index=False)
    return path


def fixed(asked, seed):
    """New combinations, on the fixed orthotopic splits."""
    for name in ("buchwald.csv", "gb1.csv.gz"):
        table = asked.data / "tables" / name
        yield name, table, TARGETS[name], "--split", table.with_name(name.replace(".csv", "_split.csv"))


def additives(asked, seed):
    """New levels, on the published tests. A fiftieth of their training rows validates."""
    for sheet, rows in ADDITIVES.items():
        table = asked.out / f"{sheet}.csv"
        if not table.exists():
            pd.read_excel(asked.data / "tables" / "buchwald_published.xlsx", sheet).to_csv(table, index=False)
        parts = np.where(np.arange(len(pd.read_csv(table))) < rows, "train", "test")
        split = write_split(asked.out / f"{sheet}-split.csv", parts)
        yield sheet, table, "Output", "--split", split, "--valid-share", 0.02


def solvation_parts(frame, held):
    """A fifth of the pairs or of the solutes test, and 8% validate."""
    groups = pd.factorize(frame.solute if held == "solutes" else frame.solute + " " + frame.solvent)[0]
    places = (np.random.default_rng(0).permutation(groups.max() + 1) / (groups.max() + 1))[groups]
    return np.where(places < 0.2, "test", np.where(places < 0.28, "valid", "train"))


def solvation(asked, seed):
    table = asked.data / "tables" / "combisolv.csv"
    for held in ("pairs", "solutes"):
        split = write_split(asked.out / f"{held}-split.csv", solvation_parts(pd.read_csv(table), held))
        yield held, table, "dg_solv", "--split", split


def chemprop(asked, held, seed):
    frame, folder = (
        pd.read_csv(asked.data / "tables" / "combisolv.csv"),
        asked.out / f"chemprop-{held}-{seed}",
    )
    parts, table = solvation_parts(frame, held), asked.out / f"{held}.csv"
    frame.assign(part=np.where(parts == "valid", "val", parts)).to_csv(table, index=False)
    command = [asked.chemprop, "train", "--data-path", table, "--smiles-columns", "solvent", "solute"]
    command += ["--target-columns", "dg_solv", "--splits-column", "part", "--output-dir", folder]
    cost = timed([*command, "--task-type", "regression", "--pytorch-seed", seed, "--data-seed", seed], folder)
    truth = frame.dg_solv[parts == "test"].to_numpy()
    mse = np.mean((pd.read_csv(folder / "model_0" / "test_predictions.csv").dg_solv - truth) ** 2)
    return {"r2": 1 - mse / truth.var(), "rmse": mse**0.5} | cost


def intervals(asked, seed):
    """Splits that test about 40% of the rows, with other hard levels for each seed; for molecules, other scaffolds."""
    for name, target in TARGETS.items():
        table, rng = asked.data / "tables" / name, np.random.default_rng(seed)
        frame = pd.read_csv(table)
        order = {column: rng.permutation(frame[column].unique()) for column in frame.columns.drop(target)}
        share = 0.6 if len(order) == 2 else 0.36
        hard = sum(
            frame[column].isin(levels[: round(share * len(levels))]) for column, levels in order.items()
        )
        parts = np.where(hard > 1, "test", np.where(rng.random(len(frame)) < 0.1, "valid", "train")).astype(
            object
        )
        parts[rng.permutation(len(frame))[10_000:]] = "unused"
        yield (
            f"{name} orthotopic",
            table,
            target,
            "--split",
            write_split(asked.out / f"{name}-{seed}.csv", parts),
        )
    table = asked.data / "molecules" / "chembl2034_ki.csv"
    yield f"{table.name} scaffold", table, "y [pEC50/pKi]", "--split-seed", seed


def whole(asked, seed):
    """All of gb1, of which 2% is held out."""
    yield (
        "gb1 whole",
        asked.data / "tables" / "gb1.csv.gz",
        "fitness",
        "--rule",
        "random",
        "--test-share",
        0.01,
        "--valid-share",
        0.01,
    )


PARTS = {part.__name__: part for part in (fixed, additives, solvation, intervals, whole)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds tables/ and molecules/")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--models", nargs="*", default=["default"], help="or sem, sem-il, or any --model")
    parser.add_argument("--seeds", type=int, help=f"default: 3, and {SPLITS} for intervals")
    parser.add_argument("--chemprop", help="the chemprop command, to run it on the solvation splits")
    asked = parser.parse_args()
    asked.out.mkdir(parents=True, exist_ok=True)
    lines = []
    for part in asked.parts:
        for seed in range(asked.seeds or (SPLITS if part == "intervals" else 3)):
            for name, table, target, *flags in PARTS[part](asked, seed):
                for model in asked.models:
                    chosen = (
                        [] if model == "default" else ["--method" if "sem" in model else "--model", model]
                    )
                    folder = asked.out / f"{model}-{name.replace(' ', '-')}-{seed}"
                    scores = train(folder, table, target, *flags, *chosen, "--seed", seed)
                    lines.append({"set": name, "model": model} | scores)
                if part == "solvation" and asked.chemprop:
                    lines.append({"set": name, "model": "chemprop"} | chemprop(asked, name, seed))
    measures = {"r2": ["count", "mean", "std"], "rmse": ["mean", "std"], "coverage": ["mean", "min", "max"]}
    measures |= {"width": "mean", "seconds": "mean", "cpu_seconds": "mean", "peak_mb": "max"}
    print(pd.DataFrame(lines).groupby(["set", "model"], sort=False).agg(measures).round(3).to_string())


if __name__ == "__main__":
    main()
