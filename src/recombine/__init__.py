"""Measure how models fail on unseen combinations, and train models that fail less.

Every command is a function of the same name here, and takes its flags as keywords:

    study = recombine.compare("sprites", seeds=3, out="runs/sprites")
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from recombine import analysis as analysis
    from recombine import data as data
    from recombine import models as models
    from recombine.errors import InputError as InputError
    from recombine.jobs.adapters import CrossValidator as CrossValidator
    from recombine.jobs.adapters import torch_dataset as torch_dataset
    from recombine.jobs.embed import embed as embed
    from recombine.jobs.export import export as export
    from recombine.jobs.fit import fit as fit
    from recombine.jobs.inspect import inspect as inspect
    from recombine.jobs.plan import plan as plan
    from recombine.jobs.predict import predict as predict
    from recombine.jobs.report import report as report
    from recombine.jobs.score import score as score
    from recombine.jobs.split import audit as audit
    from recombine.jobs.split import split as split
    from recombine.jobs.train import train as train
    from recombine.runs import Run as Run
    from recombine.splits.split import Split as Split
    from recombine.studies.compare import compare as compare
    from recombine.studies.sweep import Study as Study
    from recombine.studies.sweep import sweep as sweep

__version__ = "0.1.0"

# Imported on first use, so that splitting and scoring never load torch.
_HOMES = {
    "CrossValidator": "jobs.adapters",
    "InputError": "errors",
    "Run": "runs",
    "Split": "splits.split",
    "Study": "studies.sweep",
    "audit": "jobs.split",
    "compare": "studies.compare",
    "embed": "jobs.embed",
    "export": "jobs.export",
    "fit": "jobs.fit",
    "inspect": "jobs.inspect",
    "plan": "jobs.plan",
    "predict": "jobs.predict",
    "report": "jobs.report",
    "score": "jobs.score",
    "split": "jobs.split",
    "sweep": "studies.sweep",
    "torch_dataset": "jobs.adapters",
    "train": "jobs.train",
}
_PACKAGES = ("analysis", "data", "models")
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, *_PACKAGES]
