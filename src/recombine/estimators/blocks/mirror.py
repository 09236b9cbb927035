"""Mirror images as examples of missing combinations: a car seen from the left also shows it from the right.

Nothing says which attributes a mirror changes, or how. That is read off the training images themselves.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from recombine.core.errors import log
from recombine.core.store import Inputs, Rows
from recombine.estimators.blocks.learners.base import Sample
from recombine.estimators.blocks.learners.readouts import LENGTH
from recombine.estimators.blocks.learners.readouts.gaussian import additive_gaussian
from recombine.estimators.cooccurrence import Levels
from recombine.features.blocks import BlockTable
from recombine.features.features import Features
from recombine.models.runtime.batches import BatchLoader

# The rows whose mirror images are tried: so many for each level, within these bounds.
TRIED_A_LEVEL, TRIED_ROWS = 10, (200, 1000)
# The share of mirror images that must follow a pairing of the levels, and its least lead over no change.
AGREEMENT, LEAD = 0.7, 0.25
UNPAIRED = -2


def with_mirror_images(sample: Sample, rows: Rows, features: Features, images: Inputs) -> tuple[Sample, Rows]:
    """The sample and its `rows`, followed by those of its mirror images that show a combination which it lacks."""
    attributes, every, cheapest = sample.attributes, np.arange(len(sample)), features.extractors[-1]
    loader = BatchLoader(images, cheapest.device)

    def in_mirror(extract: torch.nn.Module, at: Rows) -> Tensor:
        return loader.map(lambda batch: extract(batch.flip(3)).features, rows[at])

    count = np.clip(TRIED_A_LEVEL * sum(attributes.sizes), *TRIED_ROWS)
    tried = np.sort(np.random.default_rng(0).permutation(every)[:count])
    judge = additive_gaussian(LENGTH * sample.table.parts[-1](every).features, attributes)
    answers = judge(LENGTH * in_mirror(cheapest, tried)).split(attributes.sizes, 1)
    columns = []
    for levels, logits in zip(attributes.levels.T, answers, strict=True):
        partners = pairing(levels[tried], logits.argmax(1).numpy(), logits.shape[1])
        columns.append(np.where(levels < 0, levels, partners[levels]))
    mirrored = np.stack(columns, 1)
    own, theirs = np.split(np.unique([*attributes.levels, *mirrored], axis=0, return_inverse=True)[1], 2)
    new = np.flatnonzero((mirrored != UNPAIRED).all(1) & ~np.isin(theirs, own))
    if not len(new):
        return sample, rows
    log.info(f"{len(new):,} mirror images stand in for missing combinations.")
    longer = replace(
        sample,
        table=BlockTable.of(torch.cat([sample.table[every].features, in_mirror(features, new)])),
        # What a mirror does to a number is not known.
        labels=torch.cat([sample.labels, torch.full_like(sample.labels[new], torch.nan)]),
        attributes=attributes._replace(
            levels=np.concatenate([attributes.levels, mirrored[new]]), context=None
        ),
    )
    return longer, np.concatenate([rows, rows[new]])


def pairing(levels: Levels, in_mirror: Levels, size: int) -> Levels:
    """Each level's partner, from the levels of some images and those read in their mirror images."""
    counts, own = np.zeros((size, size)), np.arange(size)
    np.add.at(counts, (levels[levels >= 0], in_mirror[levels >= 0]), 1 / max((levels >= 0).sum(), 1))
    best = (counts + counts.T).argmax(1)
    mutual = best[best] == own
    if counts[own, best][mutual].sum() >= max(AGREEMENT, counts.trace() + LEAD):
        return np.where(mutual, best, UNPAIRED)
    return own if counts.trace() >= AGREEMENT else np.full(size, UNPAIRED)
