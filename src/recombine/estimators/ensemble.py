"""Forests and ensembles: train the networks, grow the forest, and weigh the two on validation."""

from dataclasses import replace
from pathlib import Path
from time import monotonic, process_time

import numpy as np
import torch
from torch import Tensor

from recombine.estimators.network import Outcome, learn
from recombine.estimators.spec import ModelSpec
from recombine.estimators.trees import grow
from recombine.models.ensemble import Ensemble
from recombine.models.outputs import Outputs
from recombine.models.weights import Weights
from recombine.settings import FitSettings
from recombine.training.batches import BatchLoader, Examples
from recombine.training.context import TrainingData
from recombine.training.runtime import Runtime

# Validation can tell whether the forest is the stronger side, but not its exact worth. Ties take the first.
FOREST_SHARES = (0.5, 0.75, 0.25)


def learn_ensemble(
    spec: ModelSpec,
    data: TrainingData,
    settings: FitSettings,
    checkpoints: Path | None = None,
    start: Weights | None = None,
) -> Outcome:
    """As `learn`. Each network has a seed and a checkpoint of its own; the trace is the first one's."""
    seeds = np.random.SeedSequence(settings.seed).generate_state(spec.members).tolist()
    members = [
        learn(spec, data, settings.model_copy(update={"seed": seed}), checkpoints, start, member)
        for member, seed in enumerate(seeds, 1)
    ]
    wall, cpu = monotonic(), process_time()
    runtime = Runtime.choose(settings)
    model = Ensemble([member.model for member in members], Outputs(spec.targets, spec.scaling))
    model.forest.plant(grow(data, model.outputs, settings))
    runtime.place(model).eval()
    if members:
        model.shares = _best_shares(model, data.validation["valid"], runtime)
    history, steps = [], 0
    for number, member in enumerate(members, 1):
        history += [line | {"member": number, "step": steps + line["step"]} for line in member.history]
        steps += member.steps
    details = {"trees": model.forest.roots.numel(), "forest_share": model.shares[0].item()}
    whole = Outcome(
        model,
        spec,
        settings.select if members else "last",
        steps,
        monotonic() - wall + sum(member.seconds for member in members),
        process_time() - cpu + sum(member.cpu_seconds for member in members),
        history,
        details=details,
    )
    return replace(whole, trace=members[0].trace, details=members[0].details | details) if members else whole


def _best_shares(model: Ensemble, valid: Examples, runtime: Runtime) -> Tensor:
    """The shares with the least squared error on validation; for probabilities, that is the Brier score."""
    opinions = BatchLoader(valid.inputs, runtime.device).map(
        lambda batch: model.opinions(batch).permute(1, 2, 0)
    )
    truth = model.outputs.expectations(torch.tensor(valid.labels)).to(runtime.device)
    networks = len(model.networks)
    candidates = opinions.new_tensor(
        [[share, *[(1 - share) / networks] * networks] for share in FOREST_SHARES]
    )
    errors = (opinions @ candidates.T - truth[..., None]).square().nansum((0, 1))
    return candidates[errors.argmin()]
