"""While a long fit is waited for: the score of a quick model on a sample. Nothing is chosen by it, or stored."""

import logging
from contextlib import suppress

import numpy as np

from recombine.api.job import Job
from recombine.api.rival import fit_and_score
from recombine.core.errors import InputError, log
from recombine.core.logs import silence
from recombine.core.registry import ESTIMATORS
from recombine.estimators.recipes.base import recipe_of
from recombine.page import wording
from recombine.splits.split import Part, Split

# The other parts' rows, for each that trains.
SHARES = {Part.TRAIN: 1, Part.VALID: 0.1, Part.TEST: 0.4}
# A job of fewer times the sample's rows is soon done anyway.
LONG = 3


def early_answer(job: Job) -> None:
    """Of the default model only, since the quick one stands in for that. The features that it computes are kept."""
    dataset, recipe = job.dataset, recipe_of(job.dataset.kind)
    rows, quick = recipe.early_model(job.spec.preparation)
    long = "test" in job.rows and sum(map(len, job.rows.values())) > LONG * rows
    if not (
        quick and long and job.settings.model == recipe.model(dataset, {}) and log.isEnabledFor(logging.INFO)
    ):
        return
    plain = {"method": "baseline", "labelled": None, "unlabelled": None}
    settings = job.settings.model_copy(update=plain | dict(ESTIMATORS[quick["model"]].defaults) | quick)
    # A sample may lack what the whole has, such as any row of a rare target.
    with suppress(InputError):
        with silence():
            small = Job(dataset, settings, _thinned(job.split, rows))
            metrics = fit_and_score(small, small.fitting())
        intervals = metrics["intervals"]["test"]
        if measure := next((name for name in ("exact_match", "roc_auc", "r2") if intervals.get(name)), None):
            low, high = (wording.number(end, measure) for end in intervals[measure])
            log.info(
                f"Early answer: {wording.measure_name(measure)} {wording.score(metrics['test'][measure], measure)} "
                f"({low} to {high}) on {len(small.rows['test']):,} of the test rows, by a quick model of "
                f"{len(small.rows['train']):,} training rows. The full model usually does better."
            )


def _thinned(split: Split, rows: int) -> Split:
    rng, parts = np.random.default_rng(0), np.full_like(split.parts, Part.UNUSED)
    for part, share in SHARES.items():
        parts[rng.permutation(np.flatnonzero(split.parts == part))[: round(share * rows)]] = part
    return Split(parts, split.rule, split.details)
