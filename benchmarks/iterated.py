"""What informed the defaults of iterated learning on images: `python -m benchmarks.iterated PART ...`.

Prints validation MSE x 1000, as the mean and standard deviation over seeds. The target and the splits are none that
the claims use. Finished runs are kept under --out.
"""

import argparse
import logging
from itertools import product
from pathlib import Path

import pandas as pd

import recombine
from recombine.core.files import digest

DSPRITES = Path(__file__).parents[2] / "shared/data/images/dsprites/dsprites_downsampled.npz"
TASK = {
    "data": str(DSPRITES.resolve()),
    "where": "orientation=1",
    "factors": "shape,scale,x,y",
    "keep_levels": {"x": 10, "y": 10},
    "image_size": 32,
    "width": 16,
    "task": "linear",
    "task_seed": 6,
    "rule": "combinations",
    # As many training rows as at alpha 0.2, and enough validation rows to rank by.
    "train_share": 0.3,
    "valid_share": 0.4,
}


def train(seed, out, **settings):
    given = TASK | settings | {"seed": seed, "split_seed": seed, "page": False}
    return recombine.train(**given, out=out / digest(sorted(given.items())))


def search(seed, out):
    for lr, decay in product((0.01, 0.03, 0.1, 0.3), (0.03, 0.1, 0.3, 1.0)):
        yield (
            lr,
            decay,
            train(seed, out, method="baseline", lr=lr, weight_decay=decay).metrics["valid"]["mse"],
        )


def students(seed, out):
    for student in ("fresh", "seeded", "best"):
        run = train(seed, out, method="sem-il", student=student, generations=10, steps=6000)
        last = {line["generation"]: line["valid"]["mse"] for line in run.history if "valid" in line}
        yield from ((generation, student, error) for generation, error in last.items())


def main():
    parts = {part.__name__: part for part in (search, students)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--seeds", nargs="+", type=int, default=range(100, 103))
    parser.add_argument("--out", type=Path, default=Path("runs/iterated"))
    asked = parser.parse_args()
    logging.getLogger("recombine").setLevel(logging.ERROR)
    for part in asked.parts:
        cells = pd.DataFrame(cell for seed in asked.seeds for cell in parts[part](seed, asked.out))
        summary = 1000 * cells.groupby([0, 1])[2].agg(["mean", "std"])
        print(summary.unstack().round(1).to_string(), flush=True)


if __name__ == "__main__":
    main()
