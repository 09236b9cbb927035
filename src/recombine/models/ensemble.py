"""A forest on fingerprints beside some graph networks. With no network, it is `--model forest`."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from recombine.errors import InputError
from recombine.inputs.molecules import Graphs
from recombine.models.forest import Forest
from recombine.models.network import Network
from recombine.models.outputs import Outputs, Prediction


class Ensemble(nn.Module):
    """Averages probabilities and standardized numbers. `shares` weighs the forest, then each network."""

    shares: Tensor

    def __init__(self, networks: Sequence[nn.Module], outputs: Outputs) -> None:
        super().__init__()
        self.forest, self.networks, self.outputs = Forest(), nn.ModuleList(networks), outputs
        self.register_buffer("shares", torch.full([1 + len(networks)], 1 / (1 + len(networks))))

    def opinions(self, batch: Graphs) -> Tensor:
        """What each member expects, [members, B, outputs]."""
        opinions = torch.stack([self.forest(batch.vectors), *(net(batch).float() for net in self.networks)])
        forest, networks = opinions[:1], opinions[1:]
        binary = self.outputs.columns[self.outputs.binary]
        networks[..., binary] = networks[..., binary].sigmoid()
        for levels in self.outputs.classes.values():
            networks[..., levels] = networks[..., levels].softmax(-1)
            forest[..., levels] = nn.functional.normalize(forest[..., levels] + 1e-9, p=1, dim=-1)
        return opinions

    def predict(self, batch: Graphs) -> Prediction:
        return self.combine(self.opinions(batch), self.shares)

    def combine(self, opinions: Tensor, shares: Tensor) -> Prediction:
        """The weighted mean in the user's units, and how far the members differ about it."""
        opinions, shares = opinions.cpu().double(), shares.cpu().double()
        expected = torch.einsum("m,mbo->bo", shares / shares.sum(), opinions)
        columns = self.outputs.columns.cpu().repeat(len(expected), 1)
        for target, levels in self.outputs.classes.items():
            columns[:, target] += expected[:, levels].argmax(1)
        mean, deviation = torch.tensor(self.outputs.scaling, dtype=torch.float64).T
        values = expected.gather(1, columns) * deviation + mean
        confidence = torch.full_like(values, torch.nan)
        for target, levels in self.outputs.classes.items():
            confidence[:, target], values[:, target] = expected[:, levels].max(1)
        spread = opinions.std(0).gather(1, columns) * deviation if self.networks else None
        return Prediction(values, confidence, spread)

    def embed(self, batch: Graphs) -> Tensor:
        """The first network's representation."""
        if not self.networks:
            raise InputError(
                "A forest learns no representation. Train a network, such as --model monolithic."
            )
        first = self.networks[0]
        assert isinstance(first, Network)
        return first.embed(batch)
