"""How long the unfinished runs of a study will take here, from a few timed steps of each network."""

from pathlib import Path
from time import perf_counter
from typing import Any

import torch

from benchmarks.steps import ours
from recombine.api.job import settle
from recombine.core.registry import METHODS
from recombine.studies.grid import read_study
from recombine.studies.tasks import Planner

TIMED_STEPS = 3
# Runs that agree on these take about as long over a step.
STEP_COST = ("data", "model", "backbone", "width", "depth", "batch_size", "image_size")


def seconds_left(file: Path, flags: dict[str, Any], out: Path) -> float:
    """For one worker, if no run stops early. Validation and start-up come on top."""
    torch.set_num_threads(1)
    design = read_study(file, flags, trust_code=False)
    plan = Planner(out, named=design.named)
    a_step: dict[str, float] = {}
    total = 0.0
    for cell in design.cells:
        runs = [cell.run(seed, cell.candidates[0]) for seed in cell.seeds]
        runs += [cell.run(cell.seeds[0], candidate) for candidate in cell.candidates[1:]]
        if not (left := [given for given in runs if not plan(given).done]):
            continue
        dataset, settings = plan.resolve(left[0])
        split, settings = settle(dataset, settings)
        rows = split.counts["train"]
        steps = sum(phase.steps for phase in METHODS[settings.method].phases(settings, rows, rows))
        if (cost := str([getattr(settings, name) for name in STEP_COST])) not in a_step:
            work = ours(left[0] | {"batch_size": min(settings.batch_size, rows)}, TIMED_STEPS)
            began = perf_counter()
            work()
            a_step[cost] = (perf_counter() - began) / TIMED_STEPS
        total += len(left) * steps * a_step[cost]
    return total
