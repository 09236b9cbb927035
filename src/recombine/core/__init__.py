"""The types that every layer shares."""

from recombine.core.dataset import Bounds, Dataset, Factor, Inputs, Rows, Source, Store, Target
from recombine.core.kind import Given, InputKind

__all__ = ["Bounds", "Dataset", "Factor", "Given", "InputKind", "Inputs", "Rows", "Source", "Store", "Target"]
