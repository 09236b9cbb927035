"""A network is a wiring of backbones, a bottleneck on each stream, and a readout for each target."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from recombine.core import Target
from recombine.errors import InputError
from recombine.models.bottlenecks import SEM, Gaussian
from recombine.models.outputs import Outputs, Prediction
from recombine.models.own import running
from recombine.models.readouts import Heads
from recombine.models.wirings import AIN, Parallel, Streams
from recombine.settings import ModelSettings


class Network(nn.Module):
    """Maps a batch to outputs [B, outputs]. `example` is any batch of two; it shows how wide the features are."""

    def __init__(
        self,
        wiring: nn.Module,
        settings: ModelSettings,
        targets: Sequence[Target],
        outputs: Outputs,
        example: Any,
    ) -> None:
        super().__init__()
        self.wiring, self.outputs = wiring, outputs
        streams = _try_out(wiring, example, settings.backbone)
        made = [_bottleneck(settings, features.shape[1]) for features in streams.features]
        self.bottlenecks = nn.ModuleList(module for module, _ in made)
        self.heads = Heads(settings.readout, [width for _, width in made], targets)
        private = [features.shape[1] for features in streams.private]
        self.auxiliary = Heads("linear", private, targets) if private else None

    def forward(self, batch: Any) -> Tensor:
        return self.heads(self.squeeze(self.wiring(batch)))

    def squeeze(self, streams: Streams) -> list[Tensor]:
        """Each stream after its bottleneck: what the readouts see."""
        return [bottleneck(x) for bottleneck, x in zip(self.bottlenecks, streams.features, strict=True)]

    def embed(self, batch: Any) -> Tensor:
        """z: SEM's probabilities [B, groups, values], else features [B, D]. Streams stand side by side."""
        z = torch.cat(self.squeeze(self.wiring(batch)), 1).float()
        first = self.bottlenecks[0]
        return z.unflatten(1, (-1, first.shape[1])) if isinstance(first, SEM) else z

    def logits(self, batch: Any) -> Tensor:
        """The logits of every stream's SEM, [B, groups, values]."""
        pairs = zip(self.bottlenecks, self.wiring(batch).features, strict=True)
        return torch.cat([sem.logits(x) for sem, x in pairs if isinstance(sem, SEM)], 1).float()

    def predict(self, batch: Any) -> Prediction:
        return self.outputs.decode(self(batch))


def wire(settings: ModelSettings, backbone: Callable[[], nn.Module], targets: int) -> nn.Module:
    if settings.model == "ain":
        return AIN(backbone, targets, settings.private_stages)
    return Parallel(backbone, targets if settings.model == "separate" else 1)


def _bottleneck(settings: ModelSettings, features: int) -> tuple[nn.Module, int]:
    """The method's bottleneck, and the width of what comes out of it."""
    width = settings.groups * settings.values
    match settings.method:
        case "baseline-plus":
            return nn.Linear(features, width), width
        case "sem" | "sem-il" | "given-g":
            return SEM(
                features, settings.groups, settings.values, settings.temperature, settings.sem_norm
            ), width
        case "beta-vae":
            return Gaussian(features, settings.latents), settings.latents
    return nn.Identity(), features


def _try_out(wiring: nn.Module, example: Any, name: str) -> Streams:
    when = f" on inputs of shape {list(example.shape[1:])}" if isinstance(example, Tensor) else ""
    with running(name, when), torch.no_grad():
        streams = wiring.eval()(example)
    wiring.train()
    if any(features.ndim != 2 or len(features) != 2 for features in (*streams.features, *streams.private)):
        raise InputError(
            f"The backbone {name} must keep the batch first, and return features [B, D], tokens [B, T, D] or "
            "maps [B, D, H, W]."
        )
    return streams
