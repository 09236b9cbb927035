"""Whole commands and library calls. Each function prepares one side of a line, and returns the work to time."""

import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

RECOMBINE = Path(sys.executable).with_name("recombine")
MPI3D = {"colour": 6, "shape": 6, "size": 2, "height": 3, "background": 3, "x": 40, "y": 40}


def lines(options):
    hiv, scratch = options.data / "molecules/HIV.csv", options.scratch
    yield "SMILES to graphs, HIV.csv", 2, partial(featurize, hiv, fresh=True), partial(smiles2graph, hiv)
    yield "RDKit's parser alone, on those SMILES", 1, partial(parse, hiv)
    yield "reopening those graphs", 5, partial(featurize, hiv, fresh=False)
    predicting = [partial(predict, hiv, scratch)]
    if options.chemprop:
        predicting.append(partial(chemprop, hiv, options.chemprop, scratch))
    yield "predict HIV.csv, whole command", 2, *predicting
    yield "orthotopic split of MPI3D's rows", 5, orthotopic
    yield (
        "topographic similarity, 2,000 rows",
        2,
        partial(similarity, plain=False),
        partial(similarity, plain=True),
    )
    yield "recombine --help", 7, partial(command, RECOMBINE, "--help")
    imports = "import gc, os; gc.disable(); import pandas, pydantic.main, typer; os._exit(0)"
    importing = partial(command, sys.executable, "-c", imports)
    yield "split on a small table, against its imports alone", 7, partial(small_split, scratch), importing


def command(*words):
    return partial(subprocess.run, list(map(str, words)), check=True, capture_output=True)


def featurize(table, fresh):
    from recombine.data.inputs.molecules import MoleculeStore
    from recombine.data.tables import read_table

    def work():
        if fresh:
            os.environ["RECOMBINE_CACHE"] = tempfile.mkdtemp(dir=Path(os.environ["RECOMBINE_CACHE"]).parent)
        frame = read_table(table)
        MoleculeStore(frame["smiles"]).open(np.arange(len(frame)), {})

    if not fresh:
        work()
    return work


def smiles2graph(table):
    import pandas as pd
    from ogb.utils import smiles2graph
    from rdkit import rdBase

    def work():
        with rdBase.BlockLogs():
            for smiles in pd.read_csv(table)["smiles"]:
                with suppress(AttributeError):  # the seven that RDKit rejects
                    smiles2graph(smiles)

    return work


def parse(table):
    """On one core."""
    import pandas as pd
    from rdkit import Chem, rdBase

    def work():
        with rdBase.BlockLogs():
            for smiles in pd.read_csv(table)["smiles"]:
                Chem.MolFromSmiles(smiles)

    return work


def predict(table, scratch):
    """Chemprop's default network is 300 wide with three rounds of messages; so is this one."""
    import recombine

    network = {"backbone": "gcn", "width": 300, "depth": 3, "steps": 5}
    run = recombine.train(_sample(table, scratch), out=scratch / "run", page=False, **network)
    return command(RECOMBINE, "predict", run.folder, table, "--out", scratch / "ours.csv")


def chemprop(table, program, scratch):
    """Chemprop stops at a molecule that RDKit rejects, so it is given the table without those seven."""
    import pandas as pd
    from rdkit import Chem, rdBase

    frame = pd.read_csv(table)
    with rdBase.BlockLogs():
        frame[[Chem.MolFromSmiles(smiles) is not None for smiles in frame["smiles"]]].to_csv(
            scratch / "in.csv", index=False
        )
    brief = ["--task-type", "classification", "--epochs", 1, "--warmup-epochs", 0]
    command(program, "train", "-i", _sample(table, scratch), *brief, "-o", scratch / "chemprop")()
    model = scratch / "chemprop/model_0/best.pt"
    return command(
        program, "predict", "-i", scratch / "in.csv", "--model-paths", model, "-o", scratch / "out.csv"
    )


def _sample(table, scratch):
    """A thousand molecules to train on. How well a network is trained does not change its speed."""
    import pandas as pd

    pd.read_csv(table, usecols=["smiles", "HIV_active"])[::40].to_csv(scratch / "sample.csv", index=False)
    return scratch / "sample.csv"


def orthotopic():
    import pandas as pd

    import recombine

    table = pd.DataFrame(np.indices(MPI3D.values()).reshape(len(MPI3D), -1).T, columns=list(MPI3D))
    factors = [name for name in MPI3D if name != "size"]
    return partial(recombine.split, table, factors=factors, thresholds=[5, 4, 2, 2, 34, 34])


def similarity(plain):
    from scipy.stats import spearmanr

    from recombine.analysis import topographic_similarity

    factors, codes = np.random.default_rng(0).integers(0, 10, (2, 2000, 4))

    def double_loop():
        pairs = [
            ((factors[i] != factors[j]).sum(), (codes[i] != codes[j]).sum())
            for i in range(len(codes))
            for j in range(i)
        ]
        return spearmanr(pairs).statistic

    return double_loop if plain else partial(topographic_similarity, factors, codes)


def small_split(scratch):
    (scratch / "small.csv").write_text("a,b\n" + "".join(f"{i % 5},{i % 7}\n" for i in range(350)))
    return command(RECOMBINE, "split", scratch / "small.csv", "--out", scratch / "split.csv")
