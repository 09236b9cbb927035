"""What stands between a backbone and its readouts (Ren et al. 2023)."""

from torch import Tensor, nn


class SEM(nn.Module):
    """Simplicial embedding (Ren et al. 2023): [B, features] to [B, groups * values].

    Args:
        features: The width that comes in.
        groups: The number of softmaxes (m).
        values: The size of each (v).
        temperature: Theirs (tau).
        norm: Batch-normalize the logits before the softmax.

    Example:
        nn.Sequential(backbone, SEM(128, groups=4, values=10), nn.Linear(40, 1))
    """

    def __init__(
        self, features: int, groups: int, values: int, temperature: float = 1.0, norm: bool = False
    ) -> None:
        super().__init__()
        self.shape, self.temperature = (groups, values), temperature
        self.project = nn.Linear(features, groups * values)
        self.norm = nn.BatchNorm1d(groups * values) if norm else nn.Identity()

    def logits(self, x: Tensor, normed: bool = False) -> Tensor:
        """[B, groups, values], at the layer's temperature: before the norm, or after it."""
        logits = self.project(x)
        return (self.norm(logits) if normed else logits).unflatten(1, self.shape) / self.temperature

    def forward(self, x: Tensor) -> Tensor:
        return self.logits(x, normed=True).softmax(-1).flatten(1)


class Gaussian(nn.Module):
    """A variational encoder's last layer. The task reads the mean."""

    def __init__(self, features: int, latents: int) -> None:
        super().__init__()
        self.mean = nn.Linear(features, latents)
        self.log_variance = nn.Linear(features, latents)

    def forward(self, x: Tensor) -> Tensor:
        return self.mean(x)
