"""The methods of one phase."""

from torch import nn

from recombine.methods.base import Method, simplicial
from recombine.settings import ModelSettings


class Baseline(Method):
    plain = True


class BaselinePlus(Method):
    """SEM's linear layer without its softmax."""

    def bottleneck(self, settings: ModelSettings, features: int) -> tuple[nn.Module, int]:
        width = settings.groups * settings.values
        return nn.Linear(features, width), width


class Simplicial(Method):
    def bottleneck(self, settings: ModelSettings, features: int) -> tuple[nn.Module, int]:
        return simplicial(settings, features)
