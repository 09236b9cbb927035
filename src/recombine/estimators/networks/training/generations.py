"""Iterated learning (Ren et al. 2023): each generation imitates its teacher, then learns the task.

Ordinary training is the case of one generation.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from torch import Tensor

from recombine.core.errors import InputError
from recombine.estimators.networks.training.context import TrainContext
from recombine.estimators.networks.training.selection import Score
from recombine.models.network import Network
from recombine.models.weights import Weights, load_weights, weights_of

TRACED_ROWS = 512
INHERITED = ("wiring.", "bottlenecks.")


@dataclass
class Lineage:
    """What passes from one generation to the next; all of it goes into a checkpoint."""

    teacher: Weights | None = None
    elder: Weights | None = None  # what the next student inherits, unless it is fresh
    teacher_merit: Score | None = None
    elder_merit: Score | None = None
    # The best weights on validation, as {"merit", "weights", "step"}: in this generation, and in all.
    generation_best: dict[str, Any] | None = None
    best: dict[str, Any] | None = None
    stale: int = 0  # validations since `generation_best` changed
    trace: dict[str, Tensor] = field(default_factory=dict)


class Generations:
    """Makes the students, and keeps what they achieve. `start` is `--init`'s weights."""

    def __init__(
        self, build: Callable[[], Network], context: TrainContext, start: Weights | None = None
    ) -> None:
        self.build, self.context, self.start = build, context, start
        self.lineage = Lineage()
        rows = len(context.loader)
        self.traced = np.sort(np.random.default_rng(0).choice(rows, min(rows, TRACED_ROWS), replace=False))

    def student(self, generation: int) -> Network:
        """A new network. Its head is its own, unless a seeded student is to keep its elder's."""
        student, settings = self.build(), self.context.settings
        inherited = {"fresh": None, "checkpoint": self.start}.get(settings.student, self.lineage.elder)
        if parent := self.start if generation == 1 else inherited:
            if settings.keep_head and parent is self.lineage.elder:
                load_weights(student, parent)
            else:
                inherit(student, parent)
        return self.context.runtime.place(student)

    def network(self, weights: Weights) -> Network:
        network = self.build()
        load_weights(network, weights)
        return self.context.runtime.place(network).eval()

    def consider(self, student: Network, score: Score, step: int) -> None:
        lineage = self.lineage
        lineage.stale += 1
        if lineage.generation_best is None or score > lineage.generation_best["merit"]:
            lineage.generation_best = {"merit": score, "weights": weights_of(student), "step": step}
            lineage.stale = 0
            if lineage.best is None or score > lineage.best["merit"]:
                lineage.best = lineage.generation_best

    def graduate(self, student: Network, generation: int) -> None:
        lineage = self.lineage
        if self.context.settings.teacher == "best" and lineage.generation_best:
            result = self.network(lineage.generation_best["weights"])
        else:
            result = student.eval()
        # If the teacher always became the elder, odd and even generations would be two lines that never share
        # weights. Each loses units of its own for good, so one of them can stay twice as bad as the other.
        outdone = (lineage.teacher_merit or []) < (lineage.elder_merit or [])
        if not (self.context.settings.student == "best" and outdone):
            lineage.elder, lineage.elder_merit = lineage.teacher, lineage.teacher_merit
        lineage.teacher = weights_of(result)
        lineage.teacher_merit = lineage.generation_best["merit"] if lineage.generation_best else None
        lineage.trace[f"z_{generation}"] = self.context.loader.map(result.embed, self.traced).cpu().half()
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
