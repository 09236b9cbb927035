"""Telling that two pictures are one, though saved again in another size, format or as grey."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from recombine.core import Inputs

SIDE = 32
LUMA = np.array([0.299, 0.587, 0.114], np.float32)
# Compression and resizing err along a picture's edges, so the bounds are shares of the edges' strength. The bound
# on any one pixel keeps apart renderings that differ in a small thing.
MEAN_ERROR, WORST_ERROR = 0.08, 0.5
ROUNDING = 0.7
COLOUR_ERROR = 8
DIMENSIONS, CANDIDATES = 16, 4
BATCH = 1024


def thumbnail_side(side: int) -> int:
    """At most half the images' own side, which averages JPEG's noise away, and a multiple of 4."""
    return int(np.clip(side // 8 * 4, 4, SIDE))


def near_copies(images: Inputs, originals: Inputs) -> NDArray[np.bool_]:
    """Which of the thumbnails `images` show the same picture as one of `originals`."""
    from scipy.spatial import KDTree

    sample = _luma(originals.take(np.linspace(0, len(originals) - 1, 128, dtype=np.int64))).reshape(128, -1)
    axes = np.linalg.svd(sample - sample.mean(0), full_matrices=False)[2][:DIMENSIONS].T

    def project(batch: NDArray) -> NDArray:
        return _luma(batch).reshape(len(batch), -1) @ axes

    tree = KDTree(np.concatenate([project(batch) for batch in _batches(originals)]))
    found = []
    for batch in _batches(images):
        edges = _edge_strength(_luma(batch))
        # A projection only shortens distances, so whatever lies beyond this reach is no copy.
        reach = np.maximum(MEAN_ERROR * edges, ROUNDING) * batch.shape[1]
        distances, nearest = tree.query(project(batch), CANDIDATES, eps=0.5, distance_upper_bound=reach.max())
        asked, rank = np.nonzero(distances <= reach[:, None])
        same = _same(batch[asked], originals.take(nearest[asked, rank]), edges[asked]) if len(asked) else []
        found.append(np.bincount(asked, same, len(batch)) > 0)
    return np.concatenate(found)


def _batches(images: Inputs) -> Iterator[NDArray]:
    return (
        images.take(np.arange(start, min(start + BATCH, len(images))))
        for start in range(0, len(images), BATCH)
    )


def _luma(batch: NDArray) -> NDArray[np.float32]:
    return batch[..., 0].astype(np.float32) if batch.shape[-1] == 1 else batch.astype(np.float32) @ LUMA


def _edge_strength(luma: NDArray) -> NDArray:
    return np.sqrt(sum((np.diff(luma, axis=axis) ** 2).mean((1, 2)) for axis in (1, 2)))


def _same(first: NDArray, second: NDArray, edges: NDArray) -> NDArray[np.bool_]:
    """Pair by pair: equally bright everywhere, and of one colour unless either is grey."""
    error = np.abs(_luma(first) - _luma(second))
    same = np.sqrt((error**2).mean((1, 2))) <= np.maximum(MEAN_ERROR * edges, ROUNDING)
    same &= error.max((1, 2)) <= WORST_ERROR * edges + 4 * ROUNDING
    same &= _excess_where_flat(_luma(first), error) <= ROUNDING
    colours = [_colours(batch[same]) for batch in (first, second)]
    grey = np.minimum(*(np.abs(colour).max(1, initial=0) for colour in colours)) < ROUNDING
    same[same] = grey | (np.abs(colours[0] - colours[1]).max(1, initial=0) <= COLOUR_ERROR)
    return same


def _excess_where_flat(luma: NDArray, error: NDArray) -> NDArray:
    """Over the flatter half of each picture. Two exposures of one scene differ there by their noise; copies do not."""
    slope = np.hypot(*np.gradient(luma, axis=(1, 2)))
    flat = slope <= np.median(slope, axis=(1, 2), keepdims=True)
    return (error - 2 * MEAN_ERROR * slope).mean((1, 2), where=flat)


def _colours(batch: NDArray) -> NDArray:
    """What is left of the picture without its brightness, on a 4 x 4 grid, since JPEG blurs colour."""
    cell = batch.shape[1] // 4
    colour = (batch - _luma(batch)[..., None]) * np.ones(3, np.float32)
    return colour.reshape(len(batch), 4, cell, 4, cell, 3).mean((2, 4)).reshape(len(batch), 48)
