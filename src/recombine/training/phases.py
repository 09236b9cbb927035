"""A method's schedule: generations, each a list of phases with a number of steps."""

import math
from typing import Literal, NamedTuple

from recombine.errors import InputError
from recombine.settings import FitSettings
from recombine.training.batches import batches_per_epoch

ITERATED = ("il", "sem-il")
PRETRAINED = ("given-g", "beta-vae")


class Phase(NamedTuple):
    generation: int
    name: Literal["pretrain", "imitate", "head", "interact"]
    steps: int


def plan(settings: FitSettings, rows: int, imitation_rows: int) -> list[Phase]:
    """Unless `interaction_epochs` is set, the phases share out one budget: every method gets the same steps."""
    epoch = batches_per_epoch(rows, settings.batch_size)
    generations = settings.generations if settings.method in ITERATED else 1
    interaction = (settings.interaction_epochs or 0) * epoch
    budget = interaction * generations or settings.steps or (settings.epochs or 1) * epoch
    imitation = (
        settings.imitation_steps
        or (settings.imitation_epochs or 0) * batches_per_epoch(imitation_rows, settings.batch_size)
        or math.ceil(settings.imitation_share * budget / generations)
    )
    preparing = []
    if settings.method in PRETRAINED:
        preparing.append(Phase(1, "pretrain", math.ceil(settings.pretrain_share * budget)))
    for generation in range(1, generations + 1):
        if generation > 1:
            preparing.append(Phase(generation, "imitate", imitation))
        if settings.head_epochs and (generation > 1 or settings.method in PRETRAINED):
            preparing.append(Phase(generation, "head", settings.head_epochs * epoch))

    spent = sum(phase.steps for phase in preparing)
    each, extra = (interaction, 0) if interaction else divmod(budget - spent, generations)
    if each < 1:
        raise InputError(
            f"{budget:,} steps are too few for {settings.method}: its other phases take {spent:,}, which leaves "
            f"nothing for {generations} interaction(s). Raise --steps or --epochs, or lower --generations."
        )
    interacting = [Phase(g, "interact", each + (g <= extra)) for g in range(1, generations + 1)]
    return sorted(preparing + interacting, key=lambda phase: phase.generation)


def rate_factor(schedule: str, step: int, steps: int) -> float:
    """The share of the peak learning rate at this step of a phase."""
    if schedule == "constant":
        return 1.0
    warm = 0.25 * steps if schedule == "one-cycle" else 0
    if step < warm:
        return 0.04 + 0.96 * (1 - math.cos(math.pi * step / warm)) / 2
    return (1 + math.cos(math.pi * (step - warm) / (steps - warm))) / 2
