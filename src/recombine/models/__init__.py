"""Backbones, wirings, bottlenecks and readouts: plain torch modules that also work in your own loop."""

from recombine.models.bottlenecks import SEM
from recombine.models.readouts import FPE
from recombine.models.wirings import AIN

__all__ = ["AIN", "FPE", "SEM"]
