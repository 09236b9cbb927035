"""All the views of an input, for images and for vectors."""

import numpy as np
import torch
from torch import Tensor, nn

RANDOM_FEATURES = 512
# Images that pass at once. An encoder keeps every layer's tokens, and small batches stay in the CPU's cache.
CPU_BATCH, GPU_BATCH = 16, 128


class VectorViews(nn.Module):
    """Vectors [B, D] as they are, and through random ReLU units, for what no straight boundary separates."""

    weight: Tensor
    bias: Tensor
    mean: Tensor
    scale: Tensor

    def __init__(self, mean: list[float], scale: list[float]) -> None:
        super().__init__()
        random = np.random.RandomState(0)
        weight, bias = (
            random.randn(len(mean), RANDOM_FEATURES) / len(mean) ** 0.5,
            random.uniform(-1, 1, RANDOM_FEATURES),
        )
        for name, values in {"weight": weight, "bias": bias, "mean": mean, "scale": scale}.items():
            self.register_buffer(name, torch.tensor(values).float(), persistent=False)

    def forward(self, vectors: Tensor) -> dict[str, Tensor]:
        standard = (vectors - self.mean) / self.scale
        return {"vector": standard, "random features": (standard @ self.weight + self.bias).relu()}


def look(source: nn.Module, batch: Tensor) -> dict[str, Tensor]:
    """A source's views of a batch of any size."""
    if torch.compiler.is_compiling():  # an exported model takes the batch whole
        return source(batch)
    pieces = [source(piece) for piece in batch.split(CPU_BATCH if batch.is_cpu else GPU_BATCH)]
    return {name: torch.cat([piece[name] for piece in pieces]) for name in pieces[0]}
