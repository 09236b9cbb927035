"""`sweep`: run a study, or what is left of it, and sum it up."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Unpack

import pandas as pd

from recombine.api.arguments import saved_in
from recombine.api.folders import claim, out_folder
from recombine.core.errors import InputError, log, unknown
from recombine.core.files import PathLike, read_json, remove, write_json
from recombine.core.keywords import in_keywords
from recombine.core.logs import each_warning_once
from recombine.core.settings import MachineSettings
from recombine.core.settings.typed import SweepKeywords
from recombine.data.tables import write_table
from recombine.page.display import summary_html
from recombine.page.summary import Summary, summarize
from recombine.runs.folder import (
    METRICS,
    PAGE,
    RESULTS,
    RUNS,
    STUDY,
    STUDY_FILES,
    TUNING,
    is_finished,
    is_run,
    is_score,
    stored_baseline,
)
from recombine.runs.guard import Guard
from recombine.runs.results import flat, read_results, run_line
from recombine.scoring.measures import LOWER_IS_BETTER, criterion
from recombine.studies.clock import Clock
from recombine.studies.grid import Cell, Given, StudyDesign, read_study
from recombine.studies.tasks import Planner, Task

Where = Literal["local", "ray", "slurm"]
MACHINE = frozenset(MachineSettings.model_fields)
# An executor runs tasks, and yields each as it ends.
Executor = Callable[[Sequence[Task]], Generator[Task, None, None]]


@dataclass(frozen=True)
class Study:
    """A study's folder. It prints, and shows in a notebook, as its table and its answer.

    Args:
        folder: Where `compare` or `sweep` wrote it.
        baseline: What the others are set against. Default: as on its page.

    Example:
        recombine.Study(Path("runs/sprites")).results[["model", "seed", "test_exact_match"]]
    """

    folder: Path
    baseline: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "folder", Path(self.folder))

    def __fspath__(self) -> str:
        return str(self.folder)

    @cached_property
    def results(self) -> pd.DataFrame:
        """results.csv: a line for each run, with its `status`, settings, measures and `folder`."""
        return read_results([self.folder])

    def summary(self) -> Summary:
        return summarize(self.results, self.baseline or stored_baseline(self.folder))

    def __str__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return summary_html(self.summary(), self.folder)


@in_keywords
def sweep(
    study: PathLike,
    *,
    out: PathLike | None = None,
    on: Where = "local",
    workers: int | None = None,
    address: str | None = None,
    trust_code: bool = False,
    overwrite: bool = False,
    **settings: Unpack[SweepKeywords],
) -> Study:
    """Run every run of a study file that `out` does not hold yet.

    Args:
        study: The study's TOML file.
        out: The study's folder; by default a new one under runs/.
        on: Where the runs execute.
        workers: Runs at a time. Default: one a GPU, else one a core.
        address: The Ray cluster to join. Default: start one here.
        trust_code: Import a backbone of your own that a file names.
        overwrite: Replace a file that recombine did not write, or that was edited since.
        **settings: Any setting of `train`. These overrule the file's.

    Returns:
        The study. A run that fails is in its `results` with an `error`, and does not stop the others.

    Example:
        recombine.sweep("study.toml", out="runs/study", on="ray").results
    """
    with out_folder(out, study) as folder, saved_in(folder, settings) as saved, each_warning_once():
        design = read_study(Path(study), saved.flags, trust_code)
        for cell in design.cells:
            cell.given.setdefault("page", False)  # `report` builds any one run's page on request
        plan = Planner(folder, saved.resolve, design.named)
        return conduct(design, folder, plan, on, workers, address, overwrite, study)


def conduct(
    design: StudyDesign,
    folder: Path,
    plan: Planner,
    on: Where,
    workers: int | None,
    address: str | None,
    overwrite: bool,
    config: PathLike | None,
) -> Study:
    if is_run(folder) or is_score(folder):
        raise InputError(f"{folder} holds a single run. Choose another --out.")
    trials = [[plan(cell.run(cell.seeds[0], each)) for each in cell.candidates] for cell in design.cells]
    if all(task.refusal for tried in trials for task in tried):
        raise InputError(trials[0][0].error)
    guard = Guard(overwrite, config, *(task.settings for tried in trials for task in tried), owns=folder)
    tunes = any(len(tried) > 1 for tried in trials)
    guard.check(*(folder / name for name in STUDY_FILES if tunes or name != TUNING))
    execute = _executor(design, folder, plan, on, workers, address)
    with claim(folder):
        tuning = [task for tried in trials if len(tried) > 1 for task in tried]
        _run(tuning, execute)
        winners = [_winner(cell, tried) for cell, tried in zip(design.cells, trials, strict=True)]
        # Seed by seed, so that a study that is stopped early has every variant to show.
        by_turn = [
            (turn, replace(plan(cell.run(seed, winner)), tuned=",".join(winner) * ("fold" in cell.given)))
            for cell, winner in zip(design.cells, winners, strict=True)
            for turn, seed in enumerate(cell.seeds)
        ]
        tasks = list({task.folder: task for _, task in sorted(by_turn, key=lambda pair: pair[0])}.values())
        tried = {task.folder for task in tuning}
        ran = _run([task for task in tasks if task.folder not in tried], execute)
        if ran or not _up_to_date(folder, tasks, design.baseline):
            _sum_up(folder, tasks, tuning, design.baseline, guard)
    return Study(folder, design.baseline)


def _executor(
    design: StudyDesign, folder: Path, plan: Planner, on: Where, workers: int | None, address: str | None
) -> Executor:
    if on not in ("local", "ray", "slurm"):
        raise unknown("executor", on, ["local", "ray", "slurm"])
    if address and on != "ray":
        raise InputError("--address names a Ray cluster, so it needs --on ray.")
    if workers is not None and workers < 1:
        raise InputError(f"--workers cannot be {workers}: it should be at least 1.")
    given = design.cells[0].given
    machine = MachineSettings.parse({name: given.get(name) for name in ("threads", "device")})
    if on == "ray":
        from recombine.studies.on_ray import OnRay

        return OnRay(address, workers, machine.threads, machine.device)
    if on == "slurm":
        from recombine.studies.on_slurm import OnSlurm

        return OnSlurm(folder, design.slurm, workers, machine.threads)
    from recombine.studies.local import Local

    return Local(design.size, workers, machine.threads, machine.device, plan.resolve)


def _run(tasks: list[Task], execute: Executor) -> bool:
    """Execute what is not done yet, and tell whether there was any."""
    waiting = list({task.folder: task for task in tasks if not task.refusal and not task.done}.values())
    if not waiting:
        return False
    log.info(f"{len(waiting):,} of {len(tasks):,} runs to do.")
    clock, asked = Clock(waiting), {key for task in waiting for key in task.asked}
    varied = [
        key
        for key in sorted(asked - {"model", "method", "fold", "seed"})
        if any(task.settings.get(key) != waiting[0].settings.get(key) for task in waiting)
    ]
    with closing(execute(waiting)) as ended:
        for count, task in enumerate(ended, 1):
            name = ", ".join(str(task.settings[key]) for key in ("model", "method")) + "".join(
                f", {key} {flat(task.settings[key])}"
                for key in (*varied, "fold", "seed")
                if key in task.settings
            )
            left = clock.seconds_left(task)
            if not task.done:
                log.warning(f"{name} failed: {task.error}")
            log.info(f"[{count}/{len(waiting)}] {name}" + f"; about {left / 60:.1f} min left" * (left > 0))
    return True


def _winner(cell: Cell, tried: list[Task]) -> Given:
    """The candidate that did best on validation: on unseen combinations, where the split validates on some."""

    def merit(task: Task) -> float:
        metrics = read_json(task.folder / METRICS)
        measures = metrics.get("valid_ood") or metrics["valid"]
        name = criterion(measures)
        return measures.get(name, 0.0) * (-1 if name in LOWER_IS_BETTER else 1)

    finished = [index for index, task in enumerate(tried) if len(tried) > 1 and task.done]
    return cell.candidates[max(finished, key=lambda index: merit(tried[index]), default=0)]


def _up_to_date(folder: Path, tasks: list[Task], baseline: str | None) -> bool:
    written = all((folder / name).exists() for name in (RESULTS, PAGE, STUDY))
    if not written or stored_baseline(folder) != baseline:
        return False
    listed = read_results([folder])
    return list(listed["run"]) == [task.folder.name for task in tasks] and (listed["status"] == "done").all()


def _sum_up(folder: Path, tasks: list[Task], tuning: list[Task], baseline: str | None, guard: Guard) -> None:
    from recombine.api.report import report

    _warn_of_dropped(folder, tasks)
    guard.check(folder / PAGE)
    remove(folder / PAGE)  # written last, so that its presence vouches for the rest
    with guard.writing(folder / RESULTS):
        write_table(_table(tasks), folder / RESULTS)
    if tuning:
        with guard.writing(folder / TUNING):
            # Without test scores: nobody should be tempted to choose again.
            write_table(_table(tuning).filter(regex="^(?!test_(?!share))"), folder / TUNING)
    write_json(folder / STUDY, {"baseline": baseline})
    report(folder, overwrite=guard.overwrite)


def _warn_of_dropped(folder: Path, tasks: list[Task]) -> None:
    with suppress(InputError):  # there is no earlier table
        before = {Path(run) for run in read_results([folder])["folder"]}
        kept = {task.folder.name for task in tasks}
        if dropped := [run for run in before if run.name not in kept and is_finished(run)]:
            log.warning(
                f"{len(dropped):,} of the runs that results.csv listed had other settings, data or code, and leave "
                f"it. Their folders stay: `recombine report {folder / RUNS}/* --out all` shows every run."
            )


def _table(tasks: list[Task]) -> pd.DataFrame:
    def failure(task: Task) -> dict[str, Any]:
        settings = {name: flat(value) for name, value in task.settings.items() if name not in MACHINE}
        planned = {"planned_steps": settings.pop("steps")} if "steps" in settings else {}
        return {"run": task.folder.name, "status": "failed", "error": task.error} | settings | planned

    lines = [run_line(task.folder) if task.done else failure(task) for task in tasks]
    lines = [
        line | {"tuned": task.tuned} if task.tuned else line for line, task in zip(lines, tasks, strict=True)
    ]
    # As objects, a whole number stays whole in a column that has blanks.
    return pd.DataFrame(lines, dtype=object)
