"""What a user waits for: whole commands from an empty cache, beside those of the checkout `--before`."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import pandas as pd
from PIL import Image, ImageOps

HERE = Path(__file__).parents[1]
PHOTOGRAPHS = {"pacs": "object,style", "products": "type,colour", "set-cards": "number,colour,shading,shape"}
MORE_LABELS = 30
# The slowest of each kind, with the flags that a user would give.
LARGE = {
    "images/set-cards/labels.csv": f"--factors {PHOTOGRAPHS['set-cards']}",
    "images/dsprites/dsprites_downsampled.npz": "--factors shape,scale,x,y",
    "cars3d": "",
    "text/cebab/labels.csv": "--factors food,service",
    "sound/ravdess/labels.csv": "--factors emotion,actor",
    "tables/gb1.csv.gz": "--targets fitness",
    "tables/combisolv.csv": "--targets dg_solv",
    "tables/avgfp.tsv.gz": "--c 2",
    "tables/oneil.csv.gz": "--targets synergy",
    "molecules/HIV.csv": "--targets HIV_active",
    "molecules/ogbg_molhiv": "",
    "molecules/tox21.csv": "",
}


def lines(options):
    data = options.data.resolve()
    sides = partial(_sides, options)
    for name in ("pacs", "set-cards"):
        yield f"waiting for compare, {name}", partial(whole, sides, "compare", *photographs(data, name))
    for name in ("pacs", "products"):
        for precision in ("auto", "float32"):
            words = ["train", *photographs(data, name), "--precision", precision]
            yield f"waiting for train, {name}, {precision}", partial(whole, sides, *words)
    hiv = ["train", data / "molecules/HIV.csv", "--targets", "HIV_active", "--rule", "scaffold"]
    yield "waiting for train, HIV.csv", partial(whole, sides, *hiv)
    yield "waiting after train, pacs", partial(afterwards, sides, data)
    for name, flags in LARGE.items():
        yield f"first score, {name}", partial(first_score, sides, data, name, flags.split())


def photographs(data, name):
    folder = data / "images" / name
    return [folder / "labels.csv", "--factors", PHOTOGRAPHS[name], "--split", folder / "split.csv"]


class Side:
    """One checkout, with a folder and a cache of its own."""

    def __init__(self, checkout, scratch):
        self.folder = Path(tempfile.mkdtemp(dir=scratch))
        own = {"PYTHONPATH": str(checkout.resolve() / "src"), "RECOMBINE_CACHE": str(self.folder / "cache")}
        self.environment = os.environ | own

    def seconds(self, *words, until=None):
        """To the command's end, or to the first line that matches `until`."""
        began, said = time.perf_counter(), []
        whole = [sys.executable, "-m", "recombine", *map(str, words)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        with subprocess.Popen(whole, cwd=self.folder, env=self.environment, **pipes) as process:
            for line in process.stdout:
                said.append(line)
                if until and re.match(until, line):
                    process.kill()
                    return time.perf_counter() - began
        if process.returncode:
            raise RuntimeError("".join(said))
        return time.perf_counter() - began

    def verdict(self):
        """The test score of the run `out`, or of its best model."""
        if (summary := self.folder / "out/summary.csv").exists():
            best = pd.read_csv(summary).iloc[0]
            return f"{best['variant']} {best['test']:.3f}, {best['verdict']} than {best['baseline']}"
        test = json.loads((self.folder / "out/metrics.json").read_text())["test"]
        return f"{test.get('exact_match') or test['roc_auc']:.3f}"


def _sides(options):
    return [Side(checkout, options.scratch) for checkout in (HERE, options.before) if checkout]


def _against(seconds):
    ours, *before = seconds
    return f"{ours:.1f} s" + "".join(f" against {each:.1f} s ({each / ours:.2f}x)" for each in before)


def whole(sides, *words):
    both = sides()
    seconds = [side.seconds(*words, "--out", "out") for side in both]
    return f"{_against(seconds)}; {' against '.join(side.verdict() for side in both)}"


def afterwards(sides, data):
    """`predict`, and `train` once more with new photographs: some of the old ones, mirrored."""
    both, (table, *flags, split) = sides(), photographs(data, "pacs")
    ours, labels = both[0], pd.read_csv(table)
    labels["path"] = [str(table.parent / path) for path in labels["path"]]
    parts = pd.read_csv(split)["part"]
    more = labels[parts == "train"].head(MORE_LABELS + 1).copy()
    for row, path in more["path"].items():
        more.loc[row, "path"] = str(mirrored := ours.folder / f"{row}.jpg")
        ImageOps.mirror(Image.open(path)).save(mirrored)
    pd.concat([labels, more[1:]]).assign(part=[*parts, *["train"] * MORE_LABELS]).to_csv(
        longer := ours.folder / "longer.csv", index=False
    )
    for side in both:
        side.seconds("train", table, *flags, split, "--out", "out")
    seen, one = (
        _against([side.seconds("predict", "out", given, "--out", name) for side in both])
        for name, given in (("seen.csv", table), ("one.csv", more["path"].iloc[0]))
    )
    again = ours.seconds("train", longer, *flags, longer, "--out", "again")
    return (
        f"predict the same, {seen}; one new photograph, {one}; train with {MORE_LABELS} more, {again:.1f} s"
    )


def first_score(sides, data, name, flags):
    ours = sides()[0]
    if name == "cars3d":
        ours.seconds("data", "fetch", name, "--from", data / "images/cars3d-64.tar.xz")
    given = data / name if "/" in name else name
    return f"{ours.seconds('train', given, *flags, until='Early answer'):.0f} s"
