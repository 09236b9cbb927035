"""Iterated learning (Ren et al. 2023): each generation imitates its teacher, then learns the task.

Ordinary training is the case of one generation.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from recombine.errors import InputError
from recombine.methods import pretrained as pretraining
from recombine.methods.iterated import imitation
from recombine.models.network import Network
from recombine.models.weights import Weights, load_weights, weights_of
from recombine.training.context import TrainContext
from recombine.training.objectives import Objective, interaction
from recombine.training.phases import Phase
from recombine.training.selection import Score

TRACED_ROWS = 512
INHERITED = ("wiring.", "bottlenecks.")


@dataclass
class Lineage:
    """What passes from one generation to the next; all of it goes into a checkpoint."""

    teacher: Weights | None = None
    elder: Weights | None = None  # the teacher's teacher
    # The best weights on validation, as {"merit", "weights", "step"}: in this generation, and in all.
    generation_best: dict[str, Any] | None = None
    best: dict[str, Any] | None = None
    stale: int = 0  # validations since `generation_best` changed
    trace: dict[str, Tensor] = field(default_factory=dict)


class Generations:
    """Makes the students and their lessons, and keeps what they achieve. `start` is `--init`'s weights."""

    def __init__(
        self, build: Callable[[], Network], context: TrainContext, start: Weights | None = None
    ) -> None:
        self.build, self.context, self.start = build, context, start
        self.lineage = Lineage()
        rows = len(context.loader)
        self.traced = np.sort(np.random.default_rng(0).choice(rows, min(rows, TRACED_ROWS), replace=False))

    def student(self, generation: int) -> Network:
        """A new network, whose head is always its own."""
        student = self.build()
        inherited = {"fresh": None, "seeded": self.lineage.elder, "checkpoint": self.start}
        if parent := self.start if generation == 1 else inherited[self.context.settings.student]:
            inherit(student, parent)
        return self.context.runtime.place(student)

    def network(self, weights: Weights) -> Network:
        network = self.build()
        load_weights(network, weights)
        return self.context.runtime.place(network).eval()

    def objective(self, phase: Phase, student: Network) -> Objective:
        if phase.name == "imitate":
            assert self.lineage.teacher is not None
            return imitation(student, self.network(self.lineage.teacher), self.context, phase.steps)
        if phase.name == "pretrain":
            given_g = self.context.settings.method == "given-g"
            return (pretraining.true_factors if given_g else pretraining.beta_vae)(student, self.context)
        return interaction(student, self.context, head_only=phase.name == "head")

    def consider(self, student: Network, score: Score, step: int) -> None:
        lineage = self.lineage
        lineage.stale += 1
        if lineage.generation_best is None or score > lineage.generation_best["merit"]:
            lineage.generation_best = {"merit": score, "weights": weights_of(student), "step": step}
            lineage.stale = 0
            if lineage.best is None or score > lineage.best["merit"]:
                lineage.best = lineage.generation_best

    def watch_imitation(self, student: Network, progress: float) -> None:
        """Note the student's probability for its teacher's likeliest value, for `inspect`."""
        trace = self.lineage.trace
        trace["learned"] = (
            self.context.loader.map(student.eval().logits, self.traced).softmax(-1).cpu().half()
        )
        chosen = trace["learned"].gather(-1, trace["taught"].argmax(-1, keepdim=True)).squeeze(-1)
        for name, now in (("curves", chosen[None]), ("moments", torch.tensor([progress]))):
            trace[name] = torch.cat([trace[name], now]) if name in trace else now

    def graduate(self, student: Network, generation: int) -> None:
        lineage = self.lineage
        if self.context.settings.teacher == "best" and lineage.generation_best:
            result = self.network(lineage.generation_best["weights"])
        else:
            result = student.eval()
        lineage.elder, lineage.teacher = lineage.teacher, weights_of(result)
        lineage.trace[f"z_{generation}"] = self.context.loader.map(result.embed, self.traced).cpu().half()
        if generation == 1 and self.context.settings.method == "sem-il":
            # What labels are drawn from, which a norm or the teacher's temperature sets apart from z.
            logits = (
                self.context.loader.map(result.logits, self.traced)
                / self.context.settings.teacher_temperature
            )
            lineage.trace["taught"] = logits.softmax(-1).cpu().half()
        lineage.generation_best, lineage.stale = None, 0


def inherit(student: Network, parent: Weights) -> None:
    """Copy the backbone, and the bottleneck where it has the same shape."""
    own = weights_of(student)
    fitting = {
        name: tensor
        for name, tensor in parent.items()
        if name.startswith(INHERITED) and name in own and own[name].shape == tensor.shape
    }
    if missing := [name for name in own if name.startswith("wiring.") and name not in fitting]:
        raise InputError(
            f"--init holds another wiring or backbone than this run's: nothing there fits {missing[0]}."
        )
    load_weights(student, own | fitting)
