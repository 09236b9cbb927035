"""Rerun the papers' claims, and write their table: `python -m benchmarks.claims [NAME ...] --size manual`.

`quick` takes a few steps on built-in data, and shows only that all of it runs. `manual` is the size in
docs/results.md. `published` runs all of studies/published, each of which gets a page and tables of its own; it needs
the official sets and GPUs. The same command again continues where it stopped.
"""

import argparse
import logging
import sys
from pathlib import Path

import recombine
from benchmarks.claims.estimate import seconds_left
from benchmarks.claims.experiments import EXPERIMENTS, MOLECULES, SIZES, STUDIES
from benchmarks.claims.measures import made_up_molecules
from benchmarks.claims.table import claims_table


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.claims", description=__doc__)
    names = [experiment.name for experiment in EXPERIMENTS]
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(names)}; by default all")
    parser.add_argument("--size", choices=SIZES, default="quick")
    parser.add_argument("--out", type=Path, default=Path("runs/claims"))
    parser.add_argument("--estimate", action="store_true", help="only say how long it would take")
    parser.add_argument("--on", choices=["local", "ray", "slurm"], default="local")
    parser.add_argument("--workers", type=int)
    asked = parser.parse_args()
    if unknown := set(asked.names) - set(names):
        parser.error(f"no experiment {min(unknown)}; there are {', '.join(names)}")
    return asked


def main() -> int:
    asked = parse()
    size, out = asked.size, asked.out.resolve() / asked.size
    (out / "figures").mkdir(parents=True, exist_ok=True)
    if size == "quick":
        made_up_molecules().to_csv(out / MOLECULES, index=False)
    chosen = [each for each in EXPERIMENTS if each.name in (asked.names or [each.name])]
    studies = {file: each.flags(size, out) for each in chosen if (file := each.file(size))}
    if size == "published" and not asked.names:
        studies |= {file: {} for file in sorted(STUDIES.glob("published/*.toml"))}

    logging.getLogger("recombine").setLevel(logging.ERROR)
    print("Minutes of training left, for one core or GPU:")
    for file, flags in studies.items():
        print(f"{seconds_left(file, flags, out / file.stem) / 60:10,.1f}  {file.stem}", flush=True)
    if asked.estimate:
        return 0

    logging.getLogger("recombine").setLevel(logging.ERROR if size == "quick" else logging.INFO)
    failed = 0
    for file, flags in studies.items():
        results = recombine.sweep(
            file, out=out / file.stem, on=asked.on, workers=asked.workers, **flags
        ).results
        for error in results.loc[results["status"] != "done", "error"]:
            print(f"A run of {file.stem} failed: {error}", file=sys.stderr)
            failed += 1
        for each in chosen:
            if each.file(size) == file:
                each.figures(results, size).to_csv(out / "figures" / f"{each.name}.csv", index=False)
    table = claims_table(out / "figures")
    (out / "claims.md").write_text(table, encoding="utf-8")
    print(f"\n{table}\nThis table, each run's figures and each study's page are in {out}")
    return 1 if failed else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except recombine.InputError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
