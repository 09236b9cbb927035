"""Backbones by name."""

import inspect
from collections.abc import Callable
from typing import Any

from torch import nn

from recombine.errors import InputError, unknown
from recombine.models import graphs, images
from recombine.models.own import import_factory
from recombine.settings import ModelSettings

IMAGE_BACKBONES: dict[str, Callable[..., nn.Module]] = {
    "mlp": images.mlp,
    "cnn4": images.cnn4,
    "resnet-small": images.resnet_small,
    "resnet18": images.resnet18,
}


def is_built_in(name: str) -> bool:
    return name in IMAGE_BACKBONES or name in graphs.GRAPH_BACKBONES or name.startswith("timm:")


def make_backbone(settings: ModelSettings, modality: str, preparation: dict[str, Any]) -> nn.Module:
    name = settings.backbone
    sizes = settings.model_dump(include={"width", "depth"}, exclude_none=True)
    if settings.pretrained and not name.startswith("timm:"):
        raise InputError(f"--pretrained needs a timm:NAME backbone; {name} has no published weights.")
    if settings.imports_code:
        return _call(import_factory(name), name, preparation | sizes | {"dropout": settings.dropout})
    if not is_built_in(name):
        raise InputError(
            f"{unknown('backbone', name, [*IMAGE_BACKBONES, *graphs.GRAPH_BACKBONES])} "
            "Others are written timm:NAME, or package.module:factory for your own."
        )
    for_molecules = name in graphs.GRAPH_BACKBONES
    if for_molecules != (modality == "molecule"):
        fitting = graphs.GRAPH_BACKBONES if modality == "molecule" else IMAGE_BACKBONES
        raise InputError(f"The backbone {name} cannot read {modality}s. Choose from: {', '.join(fitting)}.")
    if for_molecules:
        return graphs.graph_backbone(name, dropout=settings.dropout, **sizes)
    if name.startswith("timm:"):
        from recombine.models.zoo import timm_backbone

        return timm_backbone(name.removeprefix("timm:"), pretrained=settings.pretrained, **preparation)
    return _call(IMAGE_BACKBONES[name], name, preparation | sizes)


def _call(factory: Callable[..., nn.Module], name: str, offered: dict[str, Any]) -> nn.Module:
    """Call the factory with those of the offered arguments that it names."""
    signature = inspect.signature(factory)
    arguments = {key: value for key, value in offered.items() if key in signature.parameters}
    try:
        signature.bind(**arguments)
    except TypeError as error:
        raise InputError(f"The backbone {name} is offered only {', '.join(offered)}: {error}.") from error
    backbone = factory(**arguments)
    if not isinstance(backbone, nn.Module):
        raise InputError(f"The backbone {name} must return a torch.nn.Module, not {type(backbone).__name__}.")
    return backbone
