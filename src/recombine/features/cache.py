"""A featurizer's blocks in the cache of features: a record for each input."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from recombine.core.cache import cached_records, content_key
from recombine.features.base import CPU_BATCH, GPU_BATCH


def cached_blocks(featurize: Callable[[Any], dict[str, Tensor]], key: str, batch: Any) -> dict[str, Tensor]:
    """What `featurize` gives, on the CPU. The batch is a tensor, or a list of arrays or of what `str` spells."""

    def compute(missing: list[int]) -> list[bytes]:
        inputs = batch[missing] if isinstance(batch, Tensor) else [batch[i] for i in missing]
        return _records(featurize(inputs))

    given, at_once = batch, None
    if isinstance(batch, Tensor):
        # Images lie in memory with their channels last, and are hashed so without a copy.
        given, at_once = batch.movedim(1, -1).cpu().numpy(), 2 * CPU_BATCH if batch.is_cpu else GPU_BATCH
    arrays = (np.ascontiguousarray(each if isinstance(each, np.ndarray) else str(each)) for each in given)
    keys = [
        content_key(f"{key} {each.dtype} {each.shape}", each.ravel().view(np.uint8).data) for each in arrays
    ]
    return _blocks(cached_records(keys, compute, at_once))


def _records(blocks: dict[str, Tensor]) -> list[bytes]:
    """A line of the blocks' names and widths, and then their values."""
    header = json.dumps({name: block.shape[1] for name, block in blocks.items()}).encode() + b"\n"
    return [header + row.tobytes() for row in torch.cat(list(blocks.values()), 1).cpu().float().numpy()]


def _blocks(records: Sequence[bytes]) -> dict[str, Tensor]:
    start = records[0].index(b"\n") + 1
    widths = json.loads(records[0][:start])
    values = torch.from_numpy(np.stack([np.frombuffer(each, np.float32, offset=start) for each in records]))
    return dict(zip(widths, values.split(list(widths.values()), 1), strict=True))
