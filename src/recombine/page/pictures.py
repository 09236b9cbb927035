"""Inputs as small pictures that can stand inside the page."""

import base64
import io
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from recombine.core import Dataset, Rows, Store
from recombine.inputs.molecules import MoleculeStore

LARGEST_SIDE = 96


def data_uri(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def painter(dataset: Dataset, preparation: dict[str, Any] | None) -> Callable[[Rows], list[str]] | None:
    """What turns rows into pictures, where they have any."""
    store = dataset.source.store
    if isinstance(store, MoleculeStore) and store.has_structures:
        return lambda rows: [data_uri(store.drawing(row).encode(), "svg+xml") for row in rows]
    if store is None or preparation is None or store.modality != "image":
        return None
    return lambda rows: [thumbnail(image) for image in images(store, rows, preparation)]


def images(store: Store, rows: Rows, preparation: dict[str, Any]) -> NDArray[np.uint8]:
    return np.array(store.open(rows, preparation).take(np.arange(len(rows))))


def thumbnail(pixels: NDArray[np.uint8]) -> str:
    """An image [H, W, C] as a PNG."""
    image = Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)
    image.thumbnail((LARGEST_SIDE, LARGEST_SIDE))
    image.save(buffer := io.BytesIO(), "PNG")
    return data_uri(buffer.getvalue(), "png")


def spotlight(pixels: NDArray[np.uint8], mask: NDArray) -> str:
    """An image [H, W, C] in faint grey, tinted where the mask [H, W] is high."""
    weight = (mask / max(float(mask.max()), 1e-9)).clip(0, 1)[..., None] * 0.85
    grey = 150 + 0.35 * pixels.mean(-1, keepdims=True)
    return thumbnail(((1 - weight) * grey + weight * np.array([217, 83, 30])).astype(np.uint8))
