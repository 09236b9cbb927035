"""What the plain way would have scored: a number means little alone."""

from dataclasses import replace
from typing import Any

import numpy as np

from recombine.api.job import Job
from recombine.core.logs import silence
from recombine.estimators.base import Outcome
from recombine.scoring.scorecard import scorecard


def rival_scores(job: Job, outcome: Outcome) -> dict[str, Any]:
    """For metrics.json, where the model has a rival that is fitted in moments on the same features."""
    name, dataset = outcome.spec.estimator.rival, job.dataset
    if not name or "test" not in job.rows:
        return {}
    spec = replace(job.spec, settings=job.spec.settings.model_copy(update={"model": name}))
    fitting = replace(job.fitting(), spec=spec, data=replace(job.data, unlabelled=None))
    with silence():
        model = spec.estimator.fit(fitting).model
        predicted = np.full(dataset.labels.shape, np.nan)
        predicted[job.rows["test"]] = spec.estimator.predict(model, fitting.loader(job.inputs["test"])).values
    return {"rival": {"model": name} | scorecard(dataset, job.split, predicted).metrics["test"]}
