"""The two comparison methods that learn a representation before the task (Ren et al. 2023)."""

import math
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from recombine.core.dataset import Dataset
from recombine.core.errors import Checks
from recombine.core.kind import InputKind
from recombine.core.registry import ESTIMATORS
from recombine.core.settings import FitSettings, ModelSettings
from recombine.core.store import Rows
from recombine.estimators.networks.methods.base import Method
from recombine.estimators.networks.methods.iterated import group_cross_entropy
from recombine.estimators.networks.methods.supervised import Simplicial
from recombine.estimators.networks.training.context import TrainContext
from recombine.estimators.networks.training.generations import Generations
from recombine.estimators.networks.training.objectives import Objective
from recombine.estimators.networks.training.phases import Phase, budget, warm_up, with_interactions
from recombine.estimators.training_data import TrainingData
from recombine.models.bottlenecks import Gaussian
from recombine.models.network import Network
from recombine.models.runtime.batches import send


class Pretrained(Method):
    """One phase of its own, then the task."""

    def phases(self, settings: FitSettings, rows: int, all_rows: int) -> list[Phase]:
        pretrain = Phase(1, "pretrain", math.ceil(settings.pretrain_share * budget(settings, rows)))
        return with_interactions(settings, rows, [pretrain, *warm_up(settings, rows, 1)])

    def objective(self, phase: Phase, student: Network, generations: Generations) -> Objective:
        if phase.name == "pretrain":
            return self.pretraining(student, generations.context)
        return super().objective(phase, student, generations)

    def pretraining(self, student: Network, context: TrainContext) -> Objective:
        raise NotImplementedError


class GivenFactors(Pretrained, Simplicial):
    """SEM's group i first learns factor i, and under `factor_loss` keeps it while the task is learnt."""

    oracle = True

    def defaults(self, dataset: Dataset, usual: dict[str, Any]) -> dict[str, Any]:
        """The factors' groups come on top of SEM's, since their classifiers too fail on new combinations."""
        levels, sem = [len(factor.levels) for factor in dataset.factors], ModelSettings().model_dump() | usual
        return {
            "groups": len(levels) + sem["groups"],
            "values": max([sem["values"], *levels]),
            "factor_loss": 0.2,
        }

    def objective(self, phase: Phase, student: Network, generations: Generations) -> Objective:
        task, context = super().objective(phase, student, generations), generations.context
        if phase.name != "interact" or not (weight := context.settings.factor_loss):
            return task
        # Without it, the task's first steps erase the factors from the code.
        factors, count = self.pretraining(student, context), context.data.train.codes.shape[1]
        return replace(
            task,
            loss=lambda batch: task.loss(batch) + weight / count * factors.loss(context.data.labelled[batch]),
        )

    def validate(self, settings: FitSettings, data: TrainingData, kind: InputKind) -> Checks:
        codes = data.train.codes
        yield (
            (codes < 0).any(),
            "given-g needs every factor in every row. Fill in the blanks, or drop those rows.",
        )
        yield (
            not codes.size,
            "given-g first learns the true factors, and there are none. Name them with --factors.",
        )
        yield (
            settings.groups < codes.shape[1] or settings.values <= codes.max(),
            f"given-g gives each factor a group: it needs --groups {codes.shape[1]} and --values {codes.max() + 1} "
            "or more.",
        )
        yield from super().validate(settings, data, kind)

    def pretraining(self, student: Network, context: TrainContext) -> Objective:
        codes = torch.tensor(context.data.train.codes, dtype=torch.long, device=context.device)
        streams = len(student.bottlenecks)

        def loss(positions: Rows) -> Tensor:
            by_stream = student.logits(context.batch(positions), normed=True).unflatten(1, (streams, -1))
            logits = by_stream[:, :, : codes.shape[1]].flatten(1, 2)
            return group_cross_entropy(logits, codes[send(positions, context.device)].repeat(1, streams))

        return Objective(len(codes), loss, [student.wiring, student.bottlenecks], context.settings.lr)


class BetaVAE(Pretrained):
    """First reconstruct the training images through a Gaussian bottleneck."""

    def validate(self, settings: FitSettings, data: TrainingData, kind: InputKind) -> Checks:
        yield not kind.spatial, "beta-vae reconstructs images, and these inputs are not images."
        yield (
            ESTIMATORS[settings.model].stream_per_target,
            f"beta-vae learns one encoder without labels, so the streams of --model {settings.model} could not "
            "differ. Use --model monolithic.",
        )
        yield from super().validate(settings, data, kind)

    def bottleneck(self, settings: ModelSettings, features: int) -> tuple[nn.Module, int]:
        return Gaussian(features, settings.latents), settings.latents

    def pretraining(self, student: Network, context: TrainContext) -> Objective:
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
