"""What each phase teaches: the rows that it draws, the weights that it moves, and its loss."""

from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from recombine.core import Rows
from recombine.models.network import Network
from recombine.training.batches import send
from recombine.training.bounds import expected_labels
from recombine.training.context import TrainContext
from recombine.training.losses import CombinationLoss


@dataclass
class Objective:
    """`loss` takes a batch of positions below `rows`. Only the `learners` are trained."""

    rows: int
    loss: Callable[[Rows], Tensor]
    learners: list[nn.Module]
    lr: float
    # Modules that only this phase needs, such as a decoder.
    extra: nn.Module = field(default_factory=nn.Identity)
    # Called after so many of the phase's steps.
    observers: dict[int, Callable[[], None]] = field(default_factory=dict)


def interaction(student: Network, context: TrainContext, head_only: bool = False) -> Objective:
    """Learn the task."""
    settings, data = context.settings, context.data
    labels = student.outputs.standardize(torch.tensor(data.train.labels)).to(context.device)
    bounds = None if data.train.bounds is None else send(data.train.bounds, context.device)
    combinations = CombinationLoss(student.outputs, labels) if settings.combination_loss else None

    def loss(positions: Rows) -> Tensor:
        rows = data.labelled[positions]
        on_device = send(rows, context.device)
        with torch.set_grad_enabled(not head_only):
            streams = student.wiring(context.batch(rows))
            z = student.squeeze(streams)
        outputs, truth = student.heads(z), labels[on_device]
        if bounds is not None:
            truth = expected_labels(
                truth, bounds[on_device], outputs.detach()[:, student.outputs.columns].float()
            )
        total = student.outputs.loss(outputs, truth, settings.number_loss, classes=not combinations)
        if combinations:
            total = total + combinations(outputs, on_device)
        if student.auxiliary and settings.aux_loss and not head_only:
            early = student.auxiliary(streams.private)
            total = total + settings.aux_loss * student.outputs.loss(early, truth, settings.number_loss)
        return total

    return Objective(len(data.labelled), loss, [student.heads if head_only else student], settings.lr)
