"""`train`: split, learn, select; then score the test rows, once."""

import os
import platform
from collections.abc import Collection
from importlib.metadata import version
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import torch

from recombine.api.arguments import saved_in
from recombine.api.early import early_answer
from recombine.api.external_inputs import external_stamps
from recombine.api.folders import claim, files_to_write, out_folder
from recombine.api.job import Job
from recombine.api.recording import record
from recombine.api.resolve import Data, Resolver, ask
from recombine.api.run import Run
from recombine.api.split import store_split
from recombine.api.stored_run import MOVABLE, StoredRun, fingerprint
from recombine.core.dataset import Dataset
from recombine.core.errors import InputError, log
from recombine.core.files import PathLike, read_json, remove, write_json
from recombine.core.keywords import in_keywords
from recombine.core.logs import each_warning_once
from recombine.core.settings import Settings
from recombine.core.settings.layers import write_config
from recombine.core.settings.typed import TrainKeywords
from recombine.runs.folder import (
    CHECKPOINTS,
    CONFIG,
    ENVIRONMENT,
    PAGE,
    RUN_FILES,
    SPLIT,
    SPLIT_RECORD,
    has_begun,
    is_finished,
    is_run,
    is_score,
    is_study,
)
from recombine.runs.guard import Guard
from recombine.splits.split import Split


@in_keywords
def train(
    data: Data | None = None,
    *,
    out: PathLike | None = None,
    config: PathLike | None = None,
    trust_code: bool = False,
    overwrite: bool = False,
    **settings: Unpack[TrainKeywords],
) -> Run:
    """Train one model, select it on validation, and score the test rows.

    Args:
        data: A DataFrame, a path, or a set's name. A DataFrame is saved in `out`.
        out: The run's folder; by default a new one under runs/. The same call again continues the run, or
            returns it if it is done.
        config: A TOML file of settings. Keywords win over it.
        trust_code: Import a backbone of your own that a file names.
        overwrite: Replace a file that recombine did not write, or that was edited since.
        **settings: Any setting, such as `targets`, `model`, `steps`, or a `Split` as `split`.

    Returns:
        The finished run.

    Example:
        recombine.train("sprites", model="ain", out="runs/ain").metrics["test"]["exact_match"]
    """
    with out_folder(out, data, config) as folder, saved_in(folder, {**settings, "data": data}) as saved:
        given = ask(config, saved.flags, trust_code)
        if has_begun(folder):
            with each_warning_once():
                return continue_run(folder, given, saved.resolve, alone=True)
        dataset, resolved = saved.resolve(given)
        guard = Guard(overwrite, resolved.identity(), config)
        return begin_run(folder, dataset, resolved, given, guard=guard, alone=True)


def begin_run(
    folder: Path,
    dataset: Dataset,
    settings: Settings,
    asked: Collection[str],
    split: Split | None = None,
    guard: Guard | None = None,
    alone: bool = False,
) -> Run:
    """`asked` names the settings that the user gave. `split` is another run's, to take in place of the rule's.

    A run is `alone` if it is no part of a study.
    """
    if is_score(folder) or is_study(folder):
        raise InputError(f"{folder} holds scored predictions or a study. Choose another --out.")
    in_the_way = []
    if guard and not is_run(folder):
        in_the_way = [*files_to_write(folder, RUN_FILES, settings.split), *folder.glob(CHECKPOINTS)]
        guard.check(*in_the_way)
    job = Job(dataset, settings, split)
    with claim(folder):
        if has_begun(folder):
            raise InputError(f"Another process has begun a run in {folder}. Choose another --out.")
        for path in in_the_way:
            remove(path)
        write_json(folder / ENVIRONMENT, _environment(job) | {"asked": sorted(set(asked) - MOVABLE)})
        store_split(folder / SPLIT, job.split, dataset, job.settings)
        write_config(folder / CONFIG, job.settings.identity())
        if alone:
            early_answer(job)
        _fit(job, folder, alone)
    return _with_page(folder, settings)


def continue_run(folder: Path, given: dict[str, Any], resolve: Resolver, alone: bool = False) -> Run:
    run = StoredRun(folder)
    dataset, settings, split = run.reopen(given, resolve)
    if is_finished(folder):
        log.info(f"{folder} holds this run already, with the settings in its {CONFIG}.")
    else:
        log.info(f"Continuing the run in {folder}, with the settings in its {CONFIG}.")
        job = Job(dataset, settings, split)
        with claim(folder):
            write_json(folder / ENVIRONMENT, run.environment | _environment(job))
            if any(run.settings.get(name) != getattr(settings, name) for name in ("data", "split")):
                write_config(folder / CONFIG, settings.identity())
                write_json(folder / SPLIT_RECORD, _moved(read_json(folder / SPLIT_RECORD), settings))
            _fit(job, folder, alone)
    return _with_page(folder, settings)


def _moved(record: dict[str, Any], settings: Settings) -> dict[str, Any]:
    return record | {"settings": record.get("settings", {}) | {"data": settings.data}}


def _fit(job: Job, folder: Path, alone: bool) -> None:
    outcome = job.spec.estimator.fit(job.fitting(folder))
    record(job, outcome, folder, alone)
    for checkpoint in folder.glob(CHECKPOINTS):
        remove(checkpoint)


def _with_page(folder: Path, settings: Settings) -> Run:
    if settings.page and not (folder / PAGE).exists():
        from recombine.api.report import report

        report(folder)
    return Run(folder)


def _environment(job: Job) -> dict[str, Any]:
    device = job.runtime.device
    return {
        "recombine": version("recombine"),
        "python": platform.python_version(),
        "torch": torch.__version__,
        "numpy": np.__version__,
        "platform": platform.platform(),
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else device.type,
        "cores": os.cpu_count(),
        "threads": torch.get_num_threads(),
        "precision": "bfloat16" if job.runtime.bfloat16 else "float32",
        "fingerprint": fingerprint(job.dataset, job.split),
        "code": job.spec.code,
        "borrowed": external_stamps(job.settings),
    }
