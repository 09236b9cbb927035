"""From a blueprint and material to a trained model."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from numpy.typing import NDArray

from recombine.models.blueprint import Blueprint
from recombine.models.network import Network
from recombine.models.weights import Weights
from recombine.scoring.predictions import Predictions
from recombine.settings import FitSettings
from recombine.training.feed import Feed
from recombine.training.generations import Generations, inherit
from recombine.training.loop import Trainer
from recombine.training.material import Classroom, Material
from recombine.training.pairings import check_pairings
from recombine.training.plan import plan


@dataclass
class Outcome:
    """`trace["rows"]` holds positions among the training rows; `details` goes into metrics.json."""

    model: Network
    blueprint: Blueprint
    selection: str
    steps: int
    seconds: float
    cpu_seconds: float
    history: list[dict[str, Any]] = field(default_factory=list)
    trace: dict[str, NDArray] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)


def rehearse(
    blueprint: Blueprint, material: Material, settings: FitSettings, start: Weights | None = None
) -> None:
    """Raise now what `learn` would refuse later."""
    check_pairings(settings, material, blueprint.modality)
    plan(settings, len(material.labelled), len(material.train) + len(material.unlabelled or ()))
    with torch.random.fork_rng(devices=[]):
        model = blueprint.build()
    if start:
        inherit(model, start)


def learn(
    blueprint: Blueprint,
    material: Material,
    settings: FitSettings,
    checkpoints: Path | None = None,
    start: Weights | None = None,
) -> Outcome:
    """Train and select. `checkpoints` is a folder; `start` holds weights that the first student inherits."""
    room = Classroom(material, settings)
    generations = Generations(blueprint.build, room, start)
    phases = plan(settings, len(material.labelled), len(room.imitation_feed))
    trainer = Trainer(generations, phases, checkpoints / "checkpoint.safetensors" if checkpoints else None)
    # Phases reseed torch; the caller's own random stream is handed back as it was.
    with torch.random.fork_rng(devices=[]):
        model = trainer.run(f"{settings.model}, {settings.method}, seed {settings.seed}")
    at, lineage = trainer.at, generations.lineage
    trace = {"rows": generations.traced} | {name: tensor.numpy() for name, tensor in lineage.trace.items()}
    details = {
        "selected_step": lineage.best["step"]
        if lineage.best and settings.select != "last"
        else at.total_steps
    }
    if trainer.judge.by_loss:
        details["selected_by"] = "loss"
    return Outcome(
        model,
        blueprint,
        settings.select,
        at.total_steps,
        at.seconds,
        at.cpu_seconds,
        at.history,
        trace,
        details,
    )


@torch.no_grad()
def predict_all(model: Network, feed: Feed) -> Predictions:
    answers = [model.eval().predict(feed(block)) for block in feed.blocks()]
    values, confidence, spread = (
        None if parts[0] is None else torch.cat(parts).cpu().double().numpy()
        for parts in zip(*answers, strict=True)
    )
    assert values is not None
    return Predictions(values, confidence, spread)
