"""Gathering and summing rows as one sparse product, which is most of what a graph network does."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F


@dataclass(frozen=True, eq=False)
class Sparse:
    """A matrix of `shape` with `weights` (default 1) at (`rows`, `columns`); `matrix @ x` is differentiable.

    Product and gradient are each one `embedding_bag`: a single pass that stores nothing for each entry,
    and adds in a fixed order on every device. The entries are sorted once, for all the layers.
    """

    rows: Tensor
    columns: Tensor
    shape: tuple[int, int]
    weights: Tensor | None = None

    def __matmul__(self, x: Tensor) -> Tensor:
        if torch.compiler.is_compiling():  # a compiler fuses the plain form by itself
            entries = x[self.columns] if self.weights is None else x[self.columns] * self.weights[:, None]
            rows = self.rows[:, None].expand_as(entries)
            return entries.new_zeros(self.shape[0], x.shape[1]).scatter_add(0, rows, entries)
        return _Product.apply(x, self)

    @cached_property
    def transposed(self) -> "Sparse":
        return Sparse(self.columns, self.rows, self.shape[::-1], self.weights)

    @cached_property
    def _bags(self) -> tuple[Tensor, Tensor, Tensor | None]:
        order, starts = _grouped(self.rows, self.shape[0])
        weights = None if self.weights is None else self.weights.index_select(0, order)
        return self.columns.index_select(0, order), starts, weights

    def times(self, x: Tensor) -> Tensor:
        """The product, outside autograd."""
        columns, starts, weights = self._bags
        weights = None if weights is None else weights.to(x.dtype)
        return F.embedding_bag(
            columns, x.detach().contiguous(), starts, mode="sum", per_sample_weights=weights
        )


def _grouped(rows: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The order that sorts `rows`, and where each of the `count` rows then starts."""
    if not rows.is_cpu:
        rows, order = rows.sort(stable=True)
        return order, torch.searchsorted(rows, torch.arange(count, device=rows.device))
    # NumPy sorts short integers by radix, several times faster.
    short = rows.numpy().astype(np.min_scalar_type(count))
    lengths = np.bincount(short, minlength=count)
    return torch.from_numpy(short.argsort(kind="stable")), torch.from_numpy(lengths.cumsum() - lengths)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, matrix: Sparse) -> Tensor:
        context.matrix = matrix
        return matrix.times(x)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return context.matrix.transposed.times(gradients[0]), None
