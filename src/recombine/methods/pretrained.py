"""The two comparison methods that learn a representation before the task (Ren et al. 2023)."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from recombine.core import Rows
from recombine.methods.iterated import group_cross_entropy
from recombine.models.bottlenecks import Gaussian
from recombine.models.network import Network
from recombine.training.batches import send
from recombine.training.context import TrainContext
from recombine.training.objectives import Objective


def true_factors(student: Network, context: TrainContext) -> Objective:
    """given-g, an oracle: SEM's group i learns factor i."""
    codes = torch.tensor(context.data.train.codes, dtype=torch.long, device=context.device)
    streams = len(student.bottlenecks)

    def loss(positions: Rows) -> Tensor:
        by_stream = student.logits(context.batch(positions)).unflatten(1, (streams, -1))
        logits = by_stream[:, :, : codes.shape[1]].flatten(1, 2)
        return group_cross_entropy(logits, codes[send(positions, context.device)].repeat(1, streams))

    return Objective(len(codes), loss, [student.wiring, student.bottlenecks], context.settings.lr)


def beta_vae(student: Network, context: TrainContext) -> Objective:
    """Reconstruct the training images through a Gaussian bottleneck."""
    encoder = student.bottlenecks[0]
    assert isinstance(encoder, Gaussian)
    _, channels, side, _ = context.loader(context.data.labelled[:1]).shape
    decoder = context.runtime.place(_decoder(context.settings.latents, channels, side))

    def loss(positions: Rows) -> Tensor:
        images = context.batch(positions)
        (features,) = student.wiring(images).features
        mean, log_variance = encoder.mean(features).float(), encoder.log_variance(features).float()
        drawn = decoder(mean + torch.randn_like(mean) * (log_variance / 2).exp()).float()
        reconstruction = functional.binary_cross_entropy_with_logits(drawn, images, reduction="sum")
        divergence = (mean.square() + log_variance.exp() - log_variance - 1).sum() / 2
        # Per pixel, so that the task's learning rate suits this phase too.
        return (reconstruction + context.settings.beta * divergence) / images.numel()

    return Objective(
        len(context.loader), loss, [student.wiring, encoder, decoder], context.settings.lr, decoder
    )


def _decoder(latents: int, channels: int, side: int, width: int = 32) -> nn.Sequential:
    layers = [nn.Linear(latents, 256), nn.ReLU(), nn.Linear(256, width * 16), nn.Unflatten(1, (width, 4, 4))]
    doublings = max(math.ceil(math.log2(side / 4)), 1)
    for after in [width] * (doublings - 1) + [channels]:
        layers += [nn.ReLU(), nn.ConvTranspose2d(width, after, 4, stride=2, padding=1)]
    return nn.Sequential(*layers, nn.Upsample(side, mode="nearest"))
