"""After selection: the test rows are predicted, once, and the run's files are written."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from recombine.analysis.evidence.gathering import gather, shown_rows
from recombine.api.familiarity import familiarity
from recombine.api.guessed import record_guesses
from recombine.api.job import Job
from recombine.api.prior import save_prior
from recombine.api.reliability import Trial
from recombine.api.rival import rival_scores
from recombine.api.trained import Trained
from recombine.core.errors import log
from recombine.core.files import atomic, remove, write_json, write_text
from recombine.estimators.base import Outcome
from recombine.models.runtime.batches import BatchLoader
from recombine.models.weights import count_parameters
from recombine.runs.folder import EVIDENCE, HISTORY, METRICS, REFITTING, SCORED, TRACE
from recombine.runs.models import save_model
from recombine.scoring.predictions import Prediction
from recombine.scoring.scorecard import scorecard


def record(job: Job, outcome: Outcome, folder: Path, alone: bool) -> None:
    """A run that is `alone` has no study's other runs to be set against."""
    settings, spec, trained = job.settings, outcome.spec, Trained(job, outcome, folder)
    with_prior = _save(trained, folder / SCORED if settings.refit else folder)
    write_text(folder / HISTORY, "".join(json.dumps(line) + "\n" for line in outcome.history))
    if outcome.trace and not settings.labelled:  # it is read by the table's row numbers
        with atomic(folder / TRACE) as draft:
            trace: dict[str, Any] = outcome.trace | {"rows": job.rows["train"][outcome.trace["rows"]]}
            np.savez(draft, **trace)
    tests = [trained.trial("test")] if "test" in job.rows else []
    predictions = _by_row(job, [*trained.validation, *tests])
    guesses = record_guesses(trained, predictions.values, folder)
    write_json(folder / EVIDENCE, _evidence(trained, predictions) | guesses)
    card = scorecard(job.dataset, job.split, predictions.values, settings.by)
    card.store(folder)
    metrics = {
        "parameters": count_parameters(outcome.model),
        "selection": outcome.selection,
        "oracle": settings.select == "oracle" or spec.method.oracle,
        "steps": outcome.steps,
        "seconds": outcome.seconds,
        "cpu_seconds": outcome.cpu_seconds,
        **card.metrics,
        **(trained.reliability.measure(job.dataset, spec, *tests) if tests else {}),
        **(rival_scores(job, outcome) if alone else {}),
        "details": outcome.details | trained.scores_on_folds() | with_prior,
    }
    if job.leaks:
        metrics["leak"] = True
    if settings.refit:
        metrics["refit"] = _refit(trained, tests, folder)
    write_json(folder / METRICS, metrics)  # last: it marks the run as finished


def _save(trained: Trained, folder: Path) -> dict[str, Any]:
    """Returns what metrics.json says of the prior."""
    save_model(
        folder, trained.outcome.model, *trained.reliability.stored(trained.outcome.spec, trained.memory)
    )
    return save_prior(trained.job, trained.outcome, folder)


def _by_row(job: Job, trials: Sequence[Trial]) -> Prediction:
    """A line for every row of the table; those in training or unused stay blank."""
    parts = np.full((len(Prediction._fields), *job.dataset.labels.shape), np.nan)
    for trial in trials:
        parts[:, trial.rows] = tuple(trial.prediction)
    return Prediction(*parts)


def _evidence(trained: Trained, predictions: Prediction) -> dict[str, Any]:
    job, spec, test = trained.job, trained.outcome.spec, trained.job.split.rows("test")
    familiar = familiarity(job.store, test, trained.memory)
    evidence = gather(job.dataset, job.split, predictions, preparation=spec.preparation, familiarity=familiar)
    if len(test):
        shown = BatchLoader(job.store.open(shown_rows(test), spec.preparation), job.runtime.device)
        evidence |= spec.estimator.evidence(trained.outcome.model, shown)
    return evidence


def _refit(scored: Trained, tests: Sequence[Trial], folder: Path) -> dict[str, Any]:
    """`--refit`: fit on every row, and store that as the run's model. Returns what metrics.json says of it."""
    job = Job(scored.job.dataset, scored.job.settings, scored.job.split, every_row=True)
    log.info(f"Fitting again on all {len(job.rows['train']):,} rows.")
    outcome = job.spec.estimator.refit(scored.outcome, job.fitting(folder / REFITTING))
    _save(Trained(job, outcome, None, [*scored.trials, *tests]), folder)
    remove(folder / REFITTING)
    return {"rows": len(job.rows["train"]), "steps": outcome.steps, "seconds": outcome.seconds}
