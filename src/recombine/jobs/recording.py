"""After selection: the held-out rows are predicted, once, and the run's files are written."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from recombine.estimators.network import Outcome, predict_all
from recombine.files import atomic, write_json, write_text
from recombine.inputs.molecules.similarity import Neighbours
from recombine.jobs.job import Job
from recombine.jobs.runs import save_model
from recombine.jobs.score import measure_parts
from recombine.models.factored import Factored
from recombine.models.weights import count_parameters
from recombine.page.evidence import gather
from recombine.scoring.predictions import Prediction
from recombine.training.batches import BatchLoader, as_floats, send


def record(job: Job, outcome: Outcome, folder: Path) -> None:
    settings = job.settings
    predictions = _predict(job, outcome)
    neighbours, similarity = _nearness(job)
    save_model(folder, outcome.model, outcome.spec, neighbours)
    write_text(folder / "history.jsonl", "".join(json.dumps(line) + "\n" for line in outcome.history))
    if outcome.trace:
        with atomic(folder / "trace.npz") as draft:
            trace: dict[str, Any] = outcome.trace | {"rows": job.rows["train"][outcome.trace["rows"]]}
            np.savez(draft, **trace)
    evidence = gather(
        job.dataset,
        job.split,
        predictions,
        preparation=job.spec.preparation,
        similarity=similarity,
        attention=partial(_attention, job, outcome),
    )
    write_json(folder / "evidence.json", evidence)
    metrics = {
        "parameters": count_parameters(outcome.model),
        "selection": outcome.selection,
        "oracle": settings.select == "oracle" or settings.method == "given-g",
        "steps": outcome.steps,
        "seconds": outcome.seconds,
        "cpu_seconds": outcome.cpu_seconds,
        **measure_parts(job.dataset, job.split, predictions),
        "details": outcome.details,
    }
    write_json(folder / "metrics.json", metrics)  # last: it marks the run as finished


@torch.no_grad()
def _attention(job: Job, outcome: Outcome, images: NDArray) -> NDArray | None:
    """Where a factored model takes the object to be."""
    wiring = getattr(outcome.model, "wiring", None)
    if not isinstance(wiring, Factored):
        return None
    return wiring.attention(as_floats(send(images, job.runtime.device))).cpu().numpy()


def _nearness(job: Job) -> tuple[Neighbours | None, NDArray | None]:
    """The training molecules' fingerprints, and each test row's similarity to the nearest of them."""
    if job.molecules is None:
        return None, None
    fingerprints, test = job.molecules.packed("fingerprint"), job.split.rows("test")
    neighbours = Neighbours.among(fingerprints, job.rows["train"])
    similarity = np.full(len(job.dataset), np.nan)
    similarity[test] = neighbours.nearest(fingerprints, test)
    return neighbours, similarity


def _predict(job: Job, outcome: Outcome) -> Prediction:
    """A line for every row of the table; those in training or unused stay blank."""
    values, confidence = np.full((2, *job.dataset.labels.shape), np.nan)
    for part in job.rows.keys() - {"train"}:
        predicted = predict_all(outcome.model, BatchLoader(job.inputs[part], job.runtime.device))
        values[job.rows[part]], confidence[job.rows[part]] = predicted.values, predicted.confidence
    return Prediction(values, confidence)
