"""What the plain way would have scored: a number means little alone."""

from dataclasses import replace
from typing import Any

import numpy as np

from recombine.api.job import Job
from recombine.core.logs import silence
from recombine.estimators.base import Fitting, Outcome
from recombine.scoring.scorecard import scorecard


def rival_scores(job: Job, outcome: Outcome) -> dict[str, Any]:
    """For metrics.json, where the model has a rival that is fitted in moments on the same features."""
    name = outcome.spec.estimator.rival
    if not name or "test" not in job.rows:
        return {}
    spec = replace(job.spec, settings=job.spec.settings.model_copy(update={"model": name}))
    fitting = replace(job.fitting(), spec=spec, data=replace(job.data, unlabelled=None))
    with silence():
        return {"rival": {"model": name} | fit_and_score(job, fitting)["test"]}


def fit_and_score(job: Job, fitting: Fitting) -> dict[str, Any]:
    """The metrics, on the job's test rows, of a model that is not kept."""
    outcome, predicted = fitting.spec.estimator.fit(fitting), np.full(job.dataset.labels.shape, np.nan)
    loader = fitting.loader(job.inputs["test"])
    predicted[job.rows["test"]] = outcome.spec.estimator.predict(outcome.model, loader).values
    return scorecard(job.dataset, job.split, predicted, job.settings.by).metrics
