"""Probe every GIN of some studies on the same molecules, whatever it was trained on.

    python benchmarks/probe_runs.py ../shared/data/molecules/ogbg_molhiv runs/tox21_methods runs/tox21_easier

The probes are fitted on the folder's validation molecules and scored on its test molecules.
"""

import sys
from pathlib import Path

import pandas as pd
import torch

from recombine import Run
from recombine.analysis.probing import probe_substructures
from recombine.estimators.storage import load_model
from recombine.inputs.molecules import read_ogb
from recombine.training.batches import BatchLoader


def probe(model, source):
    def embed(rows):
        loader = BatchLoader(source.store.open(rows, {}), torch.device("cpu"))
        return loader.map(model.eval().embed).flatten(1).numpy()

    return probe_substructures(source.store, embed, source.official["valid"], source.official["test"])["mean"]


def main(molecules, *studies):
    source, lines = read_ogb(Path(molecules)), []
    for metrics in sorted(path for study in studies for path in Path(study).glob("runs/*/metrics.json")):
        settings, (model, spec) = Run(metrics.parent).settings, load_model(metrics.parent)
        if settings["backbone"] != "gin" or settings["rule"] == "scaffold-half":
            continue
        size = f"{len(settings['targets'])} tasks, {settings.get('max_rows', 'all')} rows"
        task = f"{Path(settings['data']).stem}, {size}"
        lines.append((task, settings["method"], probe(model, source)))
        if settings["method"] == "baseline":
            baseline = spec
    for seed in range(3):
        torch.manual_seed(seed)
        lines.append(("untrained", "baseline", probe(baseline.build(), source)))
    table = pd.DataFrame(lines, columns=["trained on", "method", "roc_auc"])
    print(table.groupby(["trained on", "method"])["roc_auc"].agg(["mean", "std", "count"]).round(3))


if __name__ == "__main__":
    main(*sys.argv[1:])
