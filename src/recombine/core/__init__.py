"""The types that every layer shares."""

from recombine.core.dataset import Dataset, Factor, Inputs, Rows, Source, Store, Target
from recombine.core.kind import Given, InputKind

__all__ = ["Dataset", "Factor", "Given", "InputKind", "Inputs", "Rows", "Source", "Store", "Target"]
