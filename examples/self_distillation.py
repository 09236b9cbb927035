"""Why imitation compresses: kernel regression refitted to its own predictions keeps ever fewer directions."""

import numpy as np

from recombine.analysis import active_directions, distillation_scales

ROUNDS, RIDGE = 8, 0.2

random = np.random.default_rng(0)
x = np.linspace(0, 1, 60)
signal = np.sin(2 * np.pi * x)
labels = signal + random.normal(0, 0.4, len(x))
gram = np.exp(-np.abs(x[:, None] - x) / 0.2)

active = active_directions(distillation_scales(np.linalg.eigvalsh(gram), [RIDGE] * ROUNDS))

print("round  active directions  error against the noiseless signal")
for number, directions in enumerate(active, 1):
    labels = gram @ np.linalg.solve(gram + RIDGE * np.eye(len(x)), labels)
    print(f"{number:5}  {directions:17}  {np.mean((labels - signal) ** 2):.4f}")
