"""`compare`: the main job, as a small study."""

from collections.abc import Sequence
from itertools import combinations
from typing import Unpack

from recombine.api.arguments import saved_in
from recombine.api.folders import out_folder
from recombine.api.resolve import Data, ask
from recombine.core.dataset import Dataset
from recombine.core.errors import InputError, listed, log
from recombine.core.files import PathLike
from recombine.core.keywords import in_keywords
from recombine.core.logs import each_warning_once
from recombine.core.registry import ESTIMATORS
from recombine.core.settings import Settings, presets
from recombine.core.settings.base import as_list
from recombine.core.settings.typed import CompareKeywords
from recombine.estimators.recipes.base import recipe_of
from recombine.runs.folder import has_begun
from recombine.studies.grid import Given, expand
from recombine.studies.sweep import Study, Where, conduct
from recombine.studies.tasks import Planner, prepare


@in_keywords
def compare(
    data: Data | None = None,
    *,
    models: str | Sequence[str] | None = None,
    methods: str | Sequence[str] | None = None,
    seeds: int = 3,
    baseline: str | None = None,
    out: PathLike | None = None,
    on: Where = "local",
    workers: int | None = None,
    address: str | None = None,
    config: PathLike | None = None,
    trust_code: bool = False,
    overwrite: bool = False,
    **settings: Unpack[CompareKeywords],
) -> Study:
    """Train each model with each method under several seeds, on one split and for equally many steps.

    Args:
        data: A DataFrame, a path, or a set's name. A DataFrame is saved in `out`.
        models: The models. Default: the usual rivals for this kind of input.
        methods: The methods.
        seeds: How many seeds, counted from `seed`.
        baseline: What the others are set against, as in "model=ain".
        out: The study's folder; by default a new one under runs/. The same call again continues the study.
        on: Where the runs execute.
        workers: Runs at a time. Default: one a GPU, else one a core.
        address: The Ray cluster to join. Default: start one here.
        config: A TOML file of settings. Keywords win over it.
        trust_code: Import a backbone of your own that a file names.
        overwrite: Replace a file that recombine did not write, or that was edited since.
        **settings: Any setting of `train`. `c="all"` climbs the ladder from extrapolation to in-distribution;
            `rule="pairwise"` without a pair runs every pair.

    Returns:
        The study, which prints as a table. Its page is report.html in its folder.

    Example:
        print(recombine.compare("sprites", models=["monolithic", "ain"], seeds=3))
    """
    from recombine.api.early import early_answer
    from recombine.api.job import Job

    if seeds < 1:
        raise InputError(f"--seeds cannot be {seeds}: it is how many seeds to run, so at least 1.")
    ladder = settings.get("c") == "all"
    with (
        out_folder(out, data, config) as folder,
        saved_in(folder, {**settings, "data": data}) as saved,
        each_warning_once(),
    ):
        given = ask(config, saved.flags | ({"c": None} if ladder else {}), trust_code)
        plan = Planner(folder, saved.resolve, {"model", "method"})
        dataset, resolved = plan.resolve(plan.with_roles(given))
        rivals = _variants(dataset, given, as_list(models), as_list(methods)) or _usual(dataset, given, plan)
        hard: Given = {name: given.pop(name) for name in ("thresholds", "hard") if ladder and name in given}
        splits = _ladder(dataset, resolved, hard) if ladder else _pairs(dataset, resolved, given)
        variants = [split | rival for split in splits for rival in rivals]
        first = given.pop("seed", 0)
        study = {
            "variants": variants,
            "grid": {"seed": list(range(first, first + seeds))},
            "baseline": baseline,
        }
        design = expand(given | study, {}, "compare")
        first_split: list[Job] = []
        for cell in design.cells:
            # Any mistake shows now, before the first run trains.
            if (task := plan(cell.run(first, {}))).refusal:
                raise InputError(task.refusal)
            if not has_begun(task.folder):
                job = Job(*prepare(task, plan.resolve))
                if len(first_split) < len(rivals):
                    first_split.append(job)
        for job in first_split:
            early_answer(job)
        # Here every core serves, and the runs then take about as long as each other.
        for job in first_split if on == "local" else ():
            job.spec.estimator.prefetch(job.fitting(), job.inputs.values())
        return conduct(design, folder, plan, on, workers, address, overwrite, config)


def _usual(dataset: Dataset, given: Given, plan: Planner) -> list[Given]:
    """The rivals that bear on this data, and those that the study has begun already."""
    recipe = recipe_of(dataset.kind)
    begun = {run.settings["model"] for run in plan.earlier.runs}
    rivals = recipe.baselines(dataset, given)
    if unpromising := {rival["model"] for rival in rivals} & set(recipe.unpromising(dataset, given)) - begun:
        every = ",".join(rival["model"] for rival in rivals)
        log.info(
            f"{listed(sorted(unpromising))} rarely win on such data, and are left out. For all: --models {every}"
        )
    return [rival for rival in rivals if rival["model"] not in unpromising]


def _variants(
    dataset: Dataset, given: Given, models: Sequence[str] | None, methods: Sequence[str] | None
) -> list[Given]:
    models = models or ([given["model"]] if "model" in given else None)
    methods = methods or ([given["method"]] if "method" in given else None)
    if not models and not methods:
        return []
    rivals = [
        {"model": model, "method": method}
        for model in models or ["monolithic"]
        for method in methods or ["baseline"]
    ]
    # A model without a network has no bottleneck and no phases, so it stands once beside all the methods.
    return [
        rival if ESTIMATORS[rival["model"]].takes_method else rival | {"method": "baseline"}
        for rival in rivals
    ]


def _ladder(dataset: Dataset, settings: Settings, hard: Given) -> list[Given]:
    if settings.rule != "orthotopic":
        raise InputError(
            "--c all is the orthotopic rule's ladder, so it takes no other --rule and no --split."
        )
    # At the top no combination is held out, and the test rows are a random share.
    top: Given = {"c": len(dataset.factors), "rule": "random"}
    if settings.valid_ood != "none":
        top["valid_ood"] = "random"
    return [*({"c": c} | hard for c in range(len(dataset.factors))), top]


def _pairs(dataset: Dataset, settings: Settings, given: Given) -> list[Given]:
    names = [factor.name for factor in dataset.factors]
    if settings.rule == "pairwise" and not settings.pair and len(names) > 2:
        as_published = settings.preset and not given.keys() & {"factors", "task"}
        published = presets.PAIRS.get(dataset.source.preset or "") if as_published else None
        return [{"pair": list(pair)} for pair in published or combinations(names, 2)]
    return [{}]
