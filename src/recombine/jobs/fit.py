"""`fit`: your own module and tensors, through any method."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from recombine.core import Inputs, Rows, Target
from recombine.errors import InputError
from recombine.estimators.dry_run import dry_run
from recombine.estimators.spec import ModelSpec
from recombine.keywords import in_keywords
from recombine.models.network import Network
from recombine.models.weights import weights_of
from recombine.registry import ESTIMATORS, INPUT_KINDS
from recombine.settings import FitSettings
from recombine.training.batches import Examples, batches_per_epoch
from recombine.training.context import TrainingData


@in_keywords
def fit(
    backbone: nn.Module,
    inputs: Tensor,
    labels: Tensor,
    *,
    valid: tuple[Tensor, Tensor],
    unlabelled: Tensor | None = None,
    **settings: Any,
) -> Network:
    """Train copies of `backbone`, which maps a batch of inputs to features [B, D], and return the best on `valid`.

    `labels` is [N] or [N, targets]: floats are numbers (NaN is a blank), integers classes, booleans yes/no.
    The first generation starts from the backbone's own weights; with `student="checkpoint"`, every one does.

        model = recombine.fit(backbone, x, y, valid=(x_valid, y_valid), method="sem-il")
        model.predict(x_new).values  # [N, targets]
    """
    chosen = FitSettings.parse({"backbone": type(backbone).__name__} | settings)
    if not ESTIMATORS[chosen.model].wires_any_backbone:
        raise InputError(
            f"fit wires your backbone as monolithic, separate or ain; {chosen.model} has none to wire."
        )
    kind = INPUT_KINDS["image" if inputs.ndim == 4 else "vector"]
    if not (chosen.epochs or chosen.steps or chosen.interaction_epochs):
        steps = kind.default_steps(batches_per_epoch(len(inputs), chosen.batch_size))
        chosen = chosen.model_copy(update={"steps": steps})
    train, validation = _examples(inputs, labels), _examples(*valid)
    targets = _targets(torch.cat([labels.cpu(), valid[1].cpu()]))
    data = TrainingData(
        targets, train, {"valid": validation}, None if unlabelled is None else _Tensors(unlabelled)
    )

    def spec(make: Callable[[], nn.Module]) -> ModelSpec:
        return _Own(chosen, kind.name, {}, targets, data.scaling(), make=make, sample=inputs[:2].cpu())

    anew = spec(lambda: _reset(copy.deepcopy(backbone).cpu()))
    dry_run(anew, data, chosen)
    with torch.random.fork_rng(devices=[]):
        as_given = spec(lambda: copy.deepcopy(backbone).cpu()).build()
    start = {name: value for name, value in weights_of(as_given).items() if name.startswith("wiring.")}
    model = anew.estimator.fit(anew, data, chosen, None, start).model
    assert isinstance(model, Network)
    return model.cpu()


@dataclass(frozen=True)
class _Own(ModelSpec):
    make: Callable[[], nn.Module] = nn.Identity
    sample: Tensor | None = None

    def backbone(self) -> nn.Module:
        return self.make()

    def example(self) -> Any:
        return self.sample


@dataclass(frozen=True)
class _Tensors(Inputs):
    values: Tensor

    def __len__(self) -> int:
        return len(self.values)

    def take(self, positions: Rows) -> Tensor:
        return self.values[torch.from_numpy(positions)]


def _examples(inputs: Tensor, labels: Tensor) -> Examples:
    if len(inputs) != len(labels) or not len(labels):
        raise InputError(
            f"There are {len(inputs):,} inputs and {len(labels):,} labels; each input needs one."
        )
    columns = labels.detach().cpu().reshape(len(labels), -1).double().numpy()
    return Examples(_Tensors(inputs.detach()), columns, np.empty((len(labels), 0), np.int32))


def _targets(labels: Tensor) -> list[Target]:
    columns = labels.reshape(len(labels), -1).T
    if labels.is_floating_point():
        return [Target(f"y{i}", "number") for i in range(len(columns))]
    if labels.dtype == torch.bool:
        return [Target(f"y{i}", "binary", ("False", "True")) for i in range(len(columns))]
    if labels.min() < 0:
        raise InputError("Classes are counted from 0. To predict whole numbers, pass them as floats.")
    return [Target(f"y{i}", "class", tuple(map(str, range(int(c.max()) + 1)))) for i, c in enumerate(columns)]


def _reset(module: nn.Module) -> nn.Module:
    """Draw new weights for every layer that knows how, unless the user froze it."""
    for layer in module.modules():
        frozen = any(not parameter.requires_grad for parameter in layer.parameters(recurse=False))
        reset = getattr(layer, "reset_parameters", None) or getattr(layer, "_reset_parameters", None)
        if reset and not frozen:
            reset()
    return module
