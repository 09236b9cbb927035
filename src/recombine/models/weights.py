"""A module's state as plain tensors, with shared weights stored once."""

import torch
from torch import Tensor, nn

Weights = dict[str, Tensor]


class StoredElsewhere(nn.Module):
    """A part of a model that loads its own weights, so that a run need not hold a copy."""


def weights_of(module: nn.Module) -> Weights:
    """A copy on the CPU that later training leaves alone."""
    return {
        name: tensor.detach().to("cpu", memory_format=torch.contiguous_format, copy=True)
        for name, tensor in _distinct(module).items()
    }


def load_weights(module: nn.Module, weights: Weights) -> None:
    own = _distinct(module)
    if differing := own.keys() ^ weights.keys():
        raise ValueError(f"only one of the model and the weights has {min(differing)}")
    try:
        module.load_state_dict(weights, strict=False)
    except RuntimeError as error:
        raise ValueError(str(error).splitlines()[1].strip()) from error


def count_parameters(module: nn.Module) -> int:
    return sum(parameter.numel() for parameter in module.parameters())


def frozen_layers(module: nn.Module) -> list[nn.Module]:
    """Those that have parameters, none of which learns."""
    return [layer for layer in module.modules() if {p.requires_grad for p in layer.parameters()} == {False}]


def _distinct(module: nn.Module) -> Weights:
    first_names: dict[int, tuple[str, Tensor]] = {}
    elsewhere = tuple(
        f"{name}." for name, part in module.named_modules() if isinstance(part, StoredElsewhere)
    )
    for name, tensor in module.state_dict(keep_vars=True).items():
        if not name.startswith(elsewhere):
            first_names.setdefault(id(tensor), (name, tensor))
    return dict(first_names.values())
