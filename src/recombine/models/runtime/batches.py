"""Whole batches as tensors on the device."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from recombine.core.dataset import Censoring
from recombine.core.store import Inputs, Rows

RESIDENT_SHARE = 0.25
INFERENCE_BATCH = 256
# The memory of a larger batch comes new from the system each time, which takes longer than filling it.
REUSED_VALUES = 6_000_000


@dataclass(frozen=True)
class Examples:
    """Rows to learn from or to validate on: `labels` [rows, targets], level positions `codes` [rows, factors]."""

    inputs: Inputs
    labels: NDArray[np.float64]
    codes: NDArray[np.int32]
    censored: Censoring | None = None
    # Where the test holds out whole groups, such as scaffolds, a number for each row's.
    groups: Rows | None = None

    def __len__(self) -> int:
        return len(self.labels)

    def at(self, positions: Rows) -> "Examples":
        rest: Any = (None if each is None else each[positions] for each in (self.censored, self.groups))
        return Examples(Subset(self.inputs, positions), self.labels[positions], self.codes[positions], *rest)

    def followed_by(self, more: "Examples") -> "Examples":
        """The further rows have exact labels, and each is a group of its own."""
        censored, groups = self.censored, self.groups
        return Examples(
            Joined(self.inputs, more.inputs),
            np.concatenate([self.labels, more.labels]),
            np.concatenate([self.codes, more.codes]),
            None if censored is None else np.pad(censored, ((0, len(more)), (0, 0))),
            None if groups is None else np.append(groups, groups.max() + 1 + np.arange(len(more))),
        )


@dataclass(frozen=True, eq=False)
class Subset(Inputs):
    inputs: Inputs
    positions: Rows

    def __len__(self) -> int:
        return len(self.positions)

    def take(self, positions: Rows) -> Any:
        return self.inputs.take(self.positions[positions])

    def ready(self, batch: Any) -> Any:
        return self.inputs.ready(batch)


@dataclass(frozen=True)
class Joined(Inputs):
    """Two sets of inputs as one."""

    first: Inputs
    second: Inputs

    def __len__(self) -> int:
        return len(self.first) + len(self.second)

    def take(self, positions: Rows) -> Any:
        runs = np.split(positions, np.flatnonzero(np.diff(positions < len(self.first))) + 1)
        return _joined(
            [
                self.first.take(at) if at[0] < len(self.first) else self.second.take(at - len(self.first))
                for at in runs
            ]
        )

    def ready(self, batch: Any) -> Any:
        return self.first.ready(batch)


def _joined(batches: list[Any]) -> Any:
    first = batches[0]
    if isinstance(first, dict):
        return {name: _joined([batch[name] for batch in batches]) for name in first}
    if isinstance(first, np.ndarray | Tensor):
        return (np.concatenate if isinstance(first, np.ndarray) else torch.cat)(batches)
    return reduce(operator.add if isinstance(first, list) else type(first).followed_by, batches)


class BatchLoader:
    """Called with positions among the inputs, it gives that batch as a model reads it."""

    def __init__(self, inputs: Inputs, device: torch.device) -> None:
        self.inputs, self.device = inputs, device
        self.resident = self._resident() if device.type == "cuda" and len(inputs) else None

    def __len__(self) -> int:
        return len(self.inputs)

    def __call__(self, positions: Rows) -> Any:
        if self.resident is not None:
            return self.inputs.ready(self.resident[send(positions, self.device)])
        return self.inputs.ready(send_batch(self.inputs.take(positions), self.device))

    @cached_property
    def block(self) -> int:
        """The rows that pass a model at once."""
        first = self.inputs.take(np.arange(1)) if self.device.type == "cpu" and len(self) else None
        values = first.size if isinstance(first, np.ndarray) else 0
        return min(max(REUSED_VALUES // max(values, 1) // 16, 1) * 16, INFERENCE_BATCH)

    def blocks(self, positions: Rows | None = None) -> Iterator[Rows]:
        positions = np.arange(len(self)) if positions is None else positions
        return (positions[start : start + self.block] for start in range(0, len(positions), self.block))

    @torch.no_grad()
    def map(self, function: Callable[[Any], Tensor], positions: Rows | None = None) -> Tensor:
        """The function's results on these rows, or on all, without gradients."""
        rows, done, results = len(self if positions is None else positions), 0, torch.empty(0)
        for block in self.blocks(positions):
            result = function(self(block))
            # One tensor for all: small results kept between large batches fragment the heap without bound.
            results = results if done else result.new_empty((rows, *result.shape[1:]))
            results[done : done + len(block)] = result
            done += len(block)
        return results

    def _resident(self) -> Tensor | None:
        """All the inputs on the GPU, where they are one array and leave room to train."""
        first = self.inputs.take(np.arange(1))
        free, _ = torch.cuda.mem_get_info(self.device)
        if not isinstance(first, np.ndarray) or first.nbytes * len(self) > RESIDENT_SHARE * free:
            return None
        dtype = torch.as_tensor(first).dtype
        resident = torch.empty((len(self), *first.shape[1:]), dtype=dtype, device=self.device)
        for block in self.blocks():
            resident[block[0] : block[-1] + 1] = torch.from_numpy(self.inputs.take(block))
        return resident


def send(array: NDArray | Tensor, device: torch.device) -> Tensor:
    """From pinned memory a copy does not wait for the GPU, so the next batch is cut while this one runs."""
    tensor = torch.as_tensor(array)
    if device.type == "cuda" and not tensor.is_cuda:
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def send_batch(batch: Any, device: torch.device) -> Any:
    """An array, or a named tuple or a dict of some, as tensors on the device."""
    if isinstance(batch, dict):
        return {name: send_batch(part, device) for name, part in batch.items()}
    if isinstance(batch, tuple):
        return type(batch)(*(send_batch(part, device) for part in batch))
    return send(batch, device) if isinstance(batch, np.ndarray | Tensor) else batch


def batches_per_epoch(rows: int, batch_size: int) -> int:
    """Batches are cut to nearly equal sizes, so that none is a lone row that batch normalization rejects."""
    return max(min(-(-rows // batch_size), rows // 2), 1)


def shuffled_batches(rows: int, batch_size: int, seed: list[int], start: int) -> Iterator[Rows]:
    """Endless batches from step `start` on. An epoch's order follows from the seed, so a step is a position."""
    count = batches_per_epoch(rows, batch_size)
    epoch, skip = divmod(start, count)
    while True:
        order = np.random.default_rng([*seed, epoch]).permutation(rows)
        yield from map(
            np.sort, np.array_split(order, count)[skip:]
        )  # sorted rows read a mapped file in order
        epoch, skip = epoch + 1, 0
