"""A made-up screen of amide couplings, whose yield multiplies each component's effect."""

from itertools import product

import numpy as np
import pandas as pd

SUBSTITUENTS = {"": 0.0, "C": 0.2, "CC": 0.3, "CCC": 0.4, "OC": 0.5, "F": -0.4, "Cl": -0.5, "Br": -0.5}
ACIDS = {f"OC(=O)c1ccc(cc1){group}": effect for group, effect in SUBSTITUENTS.items()}
AMINES = {"N" + "C" * length: 1 - length / 8 for length in range(1, 7)}
BASES = {"DIPEA": 1.0, "pyridine": 0.7, "": 0.3}
# Enough to learn the screen.
QUICK = {"targets": "yield", "steps": 60, "width": 16, "members": 1, "trees": 5, "page": False}


def screen():
    lines = list(product(ACIDS, AMINES, BASES))
    frame = pd.DataFrame(lines, columns=["acid", "amine", "base"])
    yields = [60 * (1 + ACIDS[acid]) * AMINES[amine] * BASES[base] for acid, amine, base in lines]
    return frame.assign(**{"yield": (yields + np.random.default_rng(0).normal(0, 1, len(frame))).round(2)})
