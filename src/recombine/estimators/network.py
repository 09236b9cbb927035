"""From a blueprint and material to a trained model."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from numpy.typing import NDArray

from recombine.estimators.spec import ModelSpec
from recombine.estimators.view_selection import select_views
from recombine.models.ensemble import Ensemble
from recombine.models.network import Network
from recombine.models.weights import Weights
from recombine.scoring.predictions import Prediction
from recombine.settings import FitSettings
from recombine.training.batches import BatchLoader
from recombine.training.context import TrainContext, TrainingData
from recombine.training.generations import Generations
from recombine.training.loop import Position, Trainer
from recombine.training.phases import plan


@dataclass
class Outcome:
    """`trace["rows"]` holds positions among the training rows; `details` goes into metrics.json."""

    model: Network | Ensemble
    spec: ModelSpec
    selection: str
    steps: int
    seconds: float
    cpu_seconds: float
    history: list[dict[str, Any]] = field(default_factory=list)
    trace: dict[str, NDArray] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)


def learn(
    spec: ModelSpec,
    data: TrainingData,
    settings: FitSettings,
    checkpoints: Path | None = None,
    start: Weights | None = None,
    member: int | None = None,
) -> Outcome:
    """Train and select. `checkpoints` is a folder; `start` holds weights that the first student inherits."""
    context = TrainContext(data, settings)
    phases = plan(settings, len(data.labelled), len(context.imitation_loader))
    earlier = Position()
    found: dict[str, Any] = {}
    if settings.model == "factored":
        spec, earlier, found = select_views(spec, context, phases[-1].steps, checkpoints)
    generations = Generations(spec.build, context, start)
    name = f"checkpoint-{member}" if member else "checkpoint"
    trainer = Trainer(generations, phases, checkpoints / f"{name}.safetensors" if checkpoints else None)
    which = f"network {member}" if member else f"seed {settings.seed}"
    # Phases reseed torch; the caller's own random stream is handed back as it was.
    with torch.random.fork_rng(devices=[]):
        model = trainer.run(f"{settings.model}, {settings.method}, {which}")
    at, lineage = trainer.at, generations.lineage
    trace = {"rows": generations.traced} | {name: tensor.numpy() for name, tensor in lineage.trace.items()}
    details = {
        "selected_step": lineage.best["step"]
        if lineage.best and settings.select != "last"
        else at.total_steps
    }
    if trainer.evaluator.by_loss:
        details["selected_by"] = "loss"
    return Outcome(
        model,
        spec,
        settings.select,
        earlier.total_steps + at.total_steps,
        earlier.seconds + at.seconds,
        earlier.cpu_seconds + at.cpu_seconds,
        at.history,
        trace,
        details | found,
    )


def predict_all(model: Network | Ensemble, loader: BatchLoader) -> Prediction:
    def answer(batch: Any) -> torch.Tensor:
        return torch.stack([part for part in model.predict(batch) if part is not None], 1)

    model.eval()
    return Prediction(*loader.map(answer).cpu().double().numpy().swapaxes(0, 1))
