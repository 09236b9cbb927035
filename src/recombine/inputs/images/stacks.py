"""Images stacked in one array, with their labels in arrays beside it."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image

from recombine import limits
from recombine.core import Rows, Source
from recombine.errors import InputError, listed
from recombine.files import digest
from recombine.inputs.arrays import Array
from recombine.inputs.images.pixels import Pixels, fit, full_scale, to_bytes
from recombine.inputs.images.store import Images, ImageStore, identity, map_array, write_array

_IMAGE_KEYS = ("images", "imgs", "image", "x", "data")
_MOST_LABELS = 200  # a wider array holds features, not labels
_NAME_KEYS = ("factor_names", "label_names", "names", "columns")


class StackStore(ImageStore):
    """Images [N, H, W], [N, H, W, C] or [N, C, H, W], of bytes, 16-bit integers, floats or zeros and ones."""

    def __init__(self, array: Array) -> None:
        super().__init__(f"{array.path.resolve()}:{array.key}", array.shape[0])
        self.array = array
        shape = array.shape[1:] if len(array.shape) == 4 else (*array.shape[1:], 1)
        self.channels_first = shape[-1] not in (1, 3, 4)
        if len(shape) != 3 or (self.channels_first and shape[0] not in (1, 3, 4)):
            raise InputError(
                f"{array.path}: an array of shape {array.shape} is not a stack of images. "
                "Save it as [N, H, W], [N, H, W, C] or [N, C, H, W], with 1, 3 or 4 channels."
            )
        self.height, self.width, self.channels = (*shape[1:], shape[0]) if self.channels_first else shape
        if self.height * self.width > limits.IMAGE_PIXELS:
            raise InputError(
                f"{array.path} has images of {self.width:,} x {self.height:,} pixels; "
                f"the limit is {limits.IMAGE_PIXELS:,}."
            )
        array.check_size(limits.ARCHIVE_BYTES)

    def stamp(self) -> str:
        status = self.array.path.stat()
        return digest(self.array.key, status.st_size, status.st_mtime_ns)

    def glimpse(self) -> str:
        return digest(self.array.shape, np.ascontiguousarray(next(self.array.blocks())[:8]).tobytes())

    def natural_form(self) -> tuple[int, int]:
        return max(self.height, self.width), min(self.channels, 3)

    def open(self, rows: Rows, preparation: dict[str, Any]) -> Images:
        side, channels = preparation["side"], preparation["channels"]
        shape = (self.count, side, side, channels)
        plain_bytes = not self.array.key and self.array.dtype == np.uint8
        if plain_bytes and self.array.shape == shape and self._range == (0, 255):
            return Images(map_array(self.array.path), rows)  # already what the cache would hold

        def convert(folder: Path) -> None:
            write_array(folder / "pixels.npy", shape, self.blocks(side, channels))

        return Images(map_array(self.cached(f"{side}x{channels}", convert) / "pixels.npy"), rows)

    def blocks(self, side: int, channels: int) -> Iterator[Pixels]:
        """Every image in order, as blocks [B, side, side, channels]."""
        for block in self._own_blocks():
            if block.shape[1:] == (side, side, channels):
                yield block
                continue
            for picture in block[..., 0] if self.channels == 1 else block:
                yield fit(Image.fromarray(picture), side, channels)[None]

    def _own_blocks(self) -> Iterator[Pixels]:
        for values in self.array.blocks():
            block = to_bytes(values, *self._range)
            block = np.moveaxis(block, 1, -1) if self.channels_first else block
            yield block.reshape(-1, self.height, self.width, self.channels)

    @cached_property
    def _range(self) -> tuple[float, float]:
        """The values of black and of white. One scale for the whole stack keeps a dark image dark."""
        low = high = 0.0
        for block in self.array.blocks():
            if not np.isfinite([block.min(), block.max()]).all():
                raise InputError(f"{self.array.path} has pixels that are NaN or infinite. Replace them.")
            low, high = min(low, float(block.min())), max(high, float(block.max()))
            if self.array.dtype == np.uint8 and high > 1:
                break
        if low < 0:
            return (-1, 1) if low >= -1 and high <= 1 else (low, high)
        return 0, full_scale(high, floats=self.array.dtype.kind == "f")

    def identities(self, rows: Rows) -> NDArray[np.int64]:
        hashes = (identity(image.tobytes()) for block in self._own_blocks() for image in block)
        return np.fromiter(hashes, np.int64, self.count)[rows]


def read_stack(path: Path, arrays: dict[str, Array]) -> Source:
    """A user's own file: one stack of images, and a column for every array with as many rows."""
    stacks = [array for array in arrays.values() if len(array.shape) > 2 and array.dtype.kind in "buif"]
    stacks = [array for array in stacks if array.key.lower() in _IMAGE_KEYS] or stacks
    if len(stacks) != 1:
        held = listed(f"{key} {list(array.shape)}" for key, array in arrays.items()) or "no plain array"
        raise InputError(f"{path} should hold one stack of images, best called 'images'. It holds {held}.")
    store = StackStore(stacks[0])
    names = next((arrays[key] for key in _NAME_KEYS if key in arrays and len(arrays[key].shape) == 1), None)
    columns: dict[str, NDArray] = {}
    for key, array in arrays.items():
        if array.shape[0] == store.count and len(array.shape) <= 2 and array.shape[1:] <= (_MOST_LABELS,):
            values = array.read()
            found = _columns(key.rpartition("/")[2], values, names)
            # Under its full key where the names are taken, as by classes beside values.
            columns |= _columns(key, values, None) if found.keys() & columns else found
    frame = pd.DataFrame(columns, index=pd.RangeIndex(store.count))
    return Source(path.name, frame, store)


def _columns(key: str, values: NDArray, names: Array | None) -> dict[str, NDArray]:
    """An array [N] or [N, K] as named columns."""
    if values.dtype.names:
        return {name: _native(values[name]) for name in values.dtype.names if values[name].ndim == 1}
    values = _native(values).reshape(len(values), -1)
    if names is not None and names.shape[0] == values.shape[1]:
        titles = _native(names.read()).astype(str).tolist()
    else:
        titles = [key] if values.shape[1] == 1 else [f"{key}_{i}" for i in range(values.shape[1])]
    return dict(zip(titles, values.T, strict=True))


def _native(values: NDArray) -> NDArray:
    """Values as pandas can hold them: text for bytes, numbers in this machine's byte order."""
    if values.dtype.kind in "SO":
        return np.char.decode(values.astype(bytes), errors="replace")
    return values.astype(np.float32 if values.dtype == np.float16 else values.dtype.newbyteorder("="))
