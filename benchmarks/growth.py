"""Every command on every kind of input, at one size and at ten times that: CPU seconds and peak memory."""

from functools import partial

import numpy as np
import pandas as pd

from benchmarks.scale import watch

# The table, its rows at the larger size, and what a user would say of it.
KINDS = {
    "photographs": ("images/products/labels.csv", 4000, "--factors type,colour"),
    "text": ("text/cebab/labels.csv", 4000, "--factors food,service"),
    "sound": ("sound/fsdd/labels.csv", 1800, "--factors digit,speaker"),
    "vectors": (None, 100_000, "--factors a,b"),
    "components": ("tables/gb1.csv.gz", 100_000, "--targets fitness"),
    "sets": ("tables/avgfp.tsv.gz", 50_000, "--targets score --c 3"),
    "molecules": ("molecules/HIV.csv", 20_000, "--targets HIV_active"),
}
EMBEDDED = ("photographs", "text", "sound", "vectors", "molecules")
EXPORTED = ("photographs", "vectors")


def lines(options):
    for kind in KINDS:
        yield (
            f"growth of every command, {kind}",
            partial(both_sizes, kind, options.data.resolve(), options.scratch),
        )
    yield "growth of studies and pools", partial(studies_and_pools, options.scratch)


def studies_and_pools(scratch):
    """On vectors, where the least time goes to the inputs themselves."""
    found = {}
    for count in (10_000, 100_000):
        (folder := scratch / f"studies-{count}").mkdir()
        table, data, pool = vectors(2 * count), folder / "data.parquet", folder / "pool.parquet"
        table[:count].to_parquet(data, index=False)
        table[count:][["z"]].to_parquet(pool, index=False)
        (study := folder / "study.toml").write_text('data = "data.parquet"\n[grid]\nseed = [0, 1]\n')
        flags = "--factors", "a,b", "--workers", 1
        rivals = "--models", "probe,readouts", "--seeds", 1
        costs = {
            "compare": watch("compare", data, *flags, *rivals, "--out", folder / "compared"),
            "sweep": watch("sweep", study, *flags, "--out", folder / "swept"),
        }
        run = min((folder / "swept/runs").iterdir())
        picks = "--pool", pool, "--budget", 30, "--out", folder / "plan.csv"
        found[f"{count:,} rows"] = costs | {"plan --pool": watch("plan", "--run", run, *picks)}
    return f"\n{pd.DataFrame(found)}"


def both_sizes(kind, data, scratch):
    name, rows, flags = KINDS[kind]
    table = pd.read_csv(data / name, sep="\t" if ".tsv" in name else ",") if name else vectors(rows)
    if "path" in table:
        table["path"] = [str((data / name).parent / path) for path in table["path"]]
    table, found = table.sample(frac=1, random_state=0), {}
    for count in (rows // 10, rows):
        (folder := scratch / f"{kind}-{count}").mkdir()
        table.head(count).to_parquet(folder / "data.parquet", index=False)
        found[f"{count:,} rows"] = {
            words[0]: watch(*words) for words in commands(kind, folder, flags.split())
        }
    return f"\n{pd.DataFrame(found)}"


def commands(kind, folder, flags):
    data, split, run, predicted = (
        folder / name for name in ("data.parquet", "split.csv", "run", "predicted.csv")
    )
    yield "split", data, *flags, "--out", split
    yield "audit", data, "--split", split
    yield "train", data, "--split", split, "--out", run
    yield "predict", run, data, "--out", predicted
    yield "score", data, "--split", split, "--predictions", predicted, "--out", folder / "scored"
    yield "report", run, folder / "scored", "--out", folder / "both"
    if kind != "molecules":  # which have no combinations to plan
        goal = "cover" if kind in EMBEDDED else "max"
        yield "plan", data, "--goal", goal, "--run", run, "--budget", 24, "--out", folder / "plan.csv"
    if kind in EMBEDDED:
        yield "embed", run, data, "--out", folder / "embedded.npy"
        yield "inspect", run
    if kind in EXPORTED:
        yield "export", run, "--out", folder / "model.onnx"


def vectors(rows):
    rng = np.random.default_rng(0)
    a, b = rng.integers(0, 8, (2, rows))
    z = rng.normal(size=(8, 128))[a] + rng.normal(size=(8, 128))[b] + 3 * rng.normal(size=(rows, 128))
    return pd.DataFrame({"z": list(z.astype(np.float32)), "a": a, "b": b})
