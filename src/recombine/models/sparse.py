"""Gathering and summing rows as one sparse product, which is most of what a graph network does."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor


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

    @classmethod
    def from_rows(cls, columns: Tensor, width: int) -> "Sparse":
        """With a 1 in each of a row's `columns` [rows, entries]."""
        rows = torch.arange(columns.shape[0], device=columns.device)[:, None].expand_as(columns)
        return cls(rows.flatten(), columns.flatten(), (columns.shape[0], width))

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
        """The columns in the order of their rows, where each row starts among them, and their weights."""
        if not self.rows.is_cpu:
            ranked, order = self.rows.sort(stable=True)
            starts = torch.searchsorted(ranked, torch.arange(self.shape[0], device=ranked.device))
            return self.columns[order], starts, None if self.weights is None else self.weights[order]
        rows = self.rows.numpy()
        lengths = np.bincount(rows, minlength=self.shape[0])
        starts = torch.from_numpy(lengths.cumsum() - lengths)
        if (rows[:-1] <= rows[1:]).all():
            return self.columns, starts, self.weights
        # NumPy sorts short integers by radix, several times faster.
        order = torch.from_numpy(rows.astype(np.min_scalar_type(self.shape[0])).argsort(kind="stable"))
        weights = None if self.weights is None else self.weights.index_select(0, order)
        return self.columns.index_select(0, order), starts, weights

    def times(self, x: Tensor) -> Tensor:
        """The product, outside autograd."""
        columns, starts, weights = self._bags
        weights = None if weights is None else weights.to(x.dtype)
        return torch.embedding_bag(x.detach().contiguous(), columns, starts, per_sample_weights=weights)[0]


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, matrix: Sparse) -> Tensor:
        context.matrix = matrix
        return matrix.times(x)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        back, (gradient,) = context.matrix.transposed, gradients
        return back @ gradient if torch.is_grad_enabled() else back.times(gradient), None
