"""Runs gathered into variants, and variants into comparisons on one table and split."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from recombine.core.errors import unknown
from recombine.core.files import read_json
from recombine.core.settings import ModelSettings
from recombine.page.paths import last_parts, with_short_paths
from recombine.runs.folder import METRICS, RESULTS, RUNS
from recombine.runs.results import MEASURE, PROBLEM, is_setting
from recombine.scoring.bootstrap import Resampled
from recombine.scoring.measures import LOWER_IS_BETTER, criterion, headline
from recombine.scoring.scorecard import read_resamples
from recombine.scoring.statistics import Estimate, Runs, RunScore, difference, estimate, pareto_front

Line = dict[str, Any]
Item = TypeVar("Item")
# These read well without their setting's name.
AXES = ("model", "method", "backbone")
# What a run is unless it says otherwise.
PLAIN = {name: ModelSettings.model_fields[name].default for name in AXES}


@dataclass(eq=False)
class Variant:
    """Runs that differ only in their seed and their fold."""

    label: str
    runs: list[Line]
    _estimates: dict[str, Estimate] = field(default_factory=dict, repr=False)

    def setting(self, name: str) -> str:
        return spell(self.runs[0].get(name, ""))

    def is_on(self, name: str) -> bool:
        return self.setting(name).lower() in ("true", "1")

    def scores(self, column: str) -> Runs:
        return {
            _turn(run): RunScore(run[column], resamples.get(column))
            for run, resamples in zip(self.runs, self._resamples, strict=True)
            if column in run
        }

    def __getitem__(self, column: str) -> Estimate:
        if column not in self._estimates:
            found = MEASURE.fullmatch(column)
            self._estimates[column] = estimate(self.scores(column), found[2] if found else "")
        return self._estimates[column]

    @cached_property
    def _resamples(self) -> list[dict[str, Resampled]]:
        return [read_resamples(Path(run["folder"])) if "folder" in run else {} for run in self.runs]

    @property
    def resampled(self) -> bool:
        """Whether its intervals count the test rows. Not every stored run has resamples."""
        return all(self._resamples)

    @property
    def seeds(self) -> int:
        return len({seed for _, seed in map(_turn, self.runs)})

    @cached_property
    def folds(self) -> dict[int, "Variant"]:
        """Its runs on each fold, counted from 1; without folds, all of them under 0."""
        by_fold = grouped(sorted(self.runs, key=_turn), lambda run: _turn(run)[0])
        return {_turn(runs[0])[0]: Variant(self.label, runs) for runs in by_fold}

    @property
    def oracle(self) -> bool:
        """Whether it was shown what a user's model cannot have: test scores, or the true factors."""
        return self.is_on("oracle")

    @property
    def leaks(self) -> bool:
        """Whether --init or --unlabelled showed it what the test holds out."""
        return any(spell(run.get("leak", "")).lower() in ("true", "1") for run in self.runs)

    @property
    def fair(self) -> bool:
        return not (self.oracle or self.leaks)

    @property
    def name(self) -> str:
        return self.label + " (oracle)" * self.oracle + " (leak)" * self.leaks


@dataclass(eq=False)
class Comparison:
    """Variants that were scored on the same rows."""

    title: str
    variants: list[Variant]
    wanted_baseline: str | None = None

    def setting(self, name: str) -> str:
        return next((value for variant in self.variants if (value := variant.setting(name))), "")

    @cached_property
    def measure(self) -> str:
        """On a lopsided table the mean would reward the shortcut."""
        leads = [fold.get("shortcut", {}).get("leads") for fold in self.context]
        return "worst_group" if leads and all(leads) else self.overall_measure

    @cached_property
    def overall_measure(self) -> str:
        lines = (run for variant in self.variants for run in variant.runs[:1])
        found = {match[2]: line[key] for line in lines for key in line if (match := MEASURE.fullmatch(key))}
        return (
            headline(found) if self.setting("task") else criterion(found)
        )  # synthetic targets share a scale

    @cached_property
    def context(self) -> list[dict[str, Any]]:
        """For each fold one run's metrics.json, where that tells of the test rows: units, balance, trivial score."""
        runs = [fold.runs[0] for fold in max(self.variants, key=lambda each: each.resampled).folds.values()]
        paths = [Path(run["folder"]) / METRICS for run in runs if "folder" in run]
        found = [read_json(path) for path in paths if path.exists()]
        return found if all("test" in metrics.get("units", {}) for metrics in found) else []

    def trivial(self, measure: str | None = None) -> float:
        """The test score of always answering the commonest class, or the mean, of training."""
        folds = (fold["trivial"]["test"].get(measure or self.measure) for fold in self.context)
        return float(pd.Series(folds, dtype=float).mean())

    @property
    def may_be_trivial(self) -> bool:
        """Whether the leader's interval reaches the trivial score."""
        found = self.ranked[0][f"test_{self.measure}"]
        return found.high >= self.trivial() if self.lower_is_better else found.low <= self.trivial()

    @property
    def lower_is_better(self) -> bool:
        return self.measure in LOWER_IS_BETTER

    def gain(self, variant: Variant, part: str = "test") -> float:
        """The mean score, signed so that more is better; a missing one is worst."""
        mean = variant[f"{part}_{self.measure}"].mean
        return -np.inf if np.isnan(mean) else -mean if self.lower_is_better else mean

    def top(self, part: str, among: Sequence[Variant] = ()) -> Variant:
        """The best on one part. An oracle leads only where nothing else ran."""
        return max(among or self.variants, key=lambda variant: (variant.fair, self.gain(variant, part)))

    @cached_property
    def ranked(self) -> list[Variant]:
        return sorted(self.variants, key=lambda variant: (not variant.fair, -self.gain(variant)))

    @cached_property
    def baseline(self) -> Variant:
        """The variant asked for, else the plainest. Where several fit, validation picks the tuned one."""
        wishes = [self.wanted_baseline, "model=monolithic,method=baseline", "method=baseline"]
        for wish in filter(None, wishes):
            if fitting := self.matching(wish):
                return self.top("valid", fitting)
        return self.variants[0]

    def matching(self, wish: str) -> list[Variant]:
        """Variants with this label, or with all of these settings: 'ain', 'method=sem,groups=4'."""
        terms = [term.strip().rpartition("=") for term in wish.split(",")]
        return [variant for variant in self.variants if wish == variant.label] or [
            variant
            for variant in self.variants
            if all(value in map(variant.setting, [name] if name else AXES) for name, _, value in terms)
        ]

    def difference(self, variant: Variant, rival: Variant | None = None) -> Estimate:
        """Its test score less the rival's, by default the baseline's."""
        column = f"test_{self.measure}"
        return difference(variant.scores(column), (rival or self.baseline).scores(column))

    def front(self, cost: str) -> set[Variant]:
        """The Pareto front of the test score against a cost. Oracles do not compete."""
        fair = [variant for variant in self.variants if variant.fair]
        on_front = pareto_front([variant[cost].mean for variant in fair], [self.gain(v) for v in fair])
        return {variant for variant, is_on in zip(fair, on_front, strict=True) if is_on}


def compare_runs(results: pd.DataFrame, baseline: str | None = None) -> list[Comparison]:
    """Sort a results table's finished runs into comparisons, in the table's order."""
    scores = [column for column in results if MEASURE.fullmatch(column)]
    finished = with_short_paths(results).dropna(subset=scores, how="all")
    present = finished.notna().to_numpy()
    lines = [
        {name: value for name, value, known in zip(finished.columns, values, mask, strict=True) if known}
        for values, mask in zip(finished.to_numpy(object), present, strict=True)
    ]
    varied = [name for name in finished if is_setting(name) and finished[name].nunique(dropna=False) > 1]
    of_problem = [name for name in PROBLEM if name in varied]
    of_model = [name for name in varied if name not in PROBLEM]
    problems = grouped(lines, lambda line: line.get("problem") or _key(line, of_problem))
    problems = [part for runs in problems for part in _on_equal_folds(runs, of_model)]
    titles = _tell_apart([runs[0] for runs in problems], [*of_problem, "fold"])
    comparisons = [
        Comparison(title, _variants(runs, of_model), baseline)
        for title, runs in zip(_numbered(titles), problems, strict=True)
    ]
    if baseline and comparisons and not any(comparison.matching(baseline) for comparison in comparisons):
        raise unknown("baseline", baseline, dict.fromkeys(v.label for c in comparisons for v in c.variants))
    return comparisons


def _on_equal_folds(runs: list[Line], settings: list[str]) -> list[list[Line]]:
    """Folds are joined only if every variant has run on the same ones; else each is a comparison."""
    folds = {frozenset(_turn(run)[0] for run in group) for group in _alike(runs, settings)}
    return [runs] if len(folds) == 1 else grouped(runs, lambda run: _turn(run)[0])


def _alike(runs: list[Line], settings: list[str]) -> list[list[Line]]:
    """Runs with equal settings. Each fold is tuned by itself, and its size decides the default number of steps."""
    others = [name for name in settings if name != "planned_steps"]
    groups = []
    for group in grouped(runs, lambda line: _key(_as_labelled(line), others)):
        folds = grouped(group, lambda line: line.get("fold"))
        one_length = len(folds) > 1 and all(
            len({run.get("planned_steps") for run in fold}) == 1 for fold in folds
        )
        groups += [group] if one_length else grouped(group, lambda line: line.get("planned_steps"))
    return groups


def _unrepeated(group: list[Line]) -> list[list[Line]]:
    """A run that was named twice is one run. Another folder with its settings and seed is a variant of its own."""
    once = {(_turn(run), Path(run.get("folder", "")).resolve()): run for run in group}
    by_turn = grouped(once.values(), _turn)
    copies = [[runs[copy] for runs in by_turn if copy < len(runs)] for copy in range(max(map(len, by_turn)))]
    if len(copies) == 1:
        return copies
    return _placed(copies)


def _placed(groups: list[list[Line]]) -> list[list[Line]]:
    """Name each group by its folder, and a study's runs by the study's, since their own are hashes."""
    folders = [Path(runs[0].get("folder", "")).resolve() for runs in groups]
    homes = [_study_of(each) or each for each in folders]
    distinct = list(dict.fromkeys(homes))
    places = [last_parts(distinct)[distinct.index(home)] for home in homes]
    if len(distinct) < len(homes):
        places = [f"{place} ({number})" for number, place in enumerate(places, 1)]
    return [[run | {"in": place} for run in runs] for runs, place in zip(groups, places, strict=True)]


def _study_of(run: Path) -> Path | None:
    return run.parent.parent if run.parent.name == RUNS and (run.parent.parent / RESULTS).exists() else None


def _turn(run: Line) -> tuple[int, int]:
    return int(run.get("fold", 0)), int(run.get("seed", 0))


def _variants(runs: list[Line], settings: list[str]) -> list[Variant]:
    groups = [each for group in _alike(runs, settings) for each in _unrepeated(group)]
    axes = [name for name in AXES if len({_key(group[0], [name]) for group in groups} - {("",)}) > 1]
    if not axes:
        axes = ["model"] if groups[0][0].get("method", PLAIN["method"]) == PLAIN["method"] else ["method"]
    variants = []
    for family in grouped(groups, lambda group: _key(group[0], axes)):
        if len({group[0].get("code") for group in family}) > 1:  # versions of one's own backbone
            family = _placed(family)
        telling = [*(name for name in settings if name != "code"), "in"]
        details = _tell_apart([_as_labelled(group[0]) for group in family], telling)
        for group, detail in zip(family, details, strict=True):
            label = " ".join(filter(None, [*_key(group[0], axes), detail]))
            variants.append(Variant(label or "model", group))
    return variants


def _as_labelled(line: Line) -> Line:
    return line | dict.fromkeys(line.get("tuned", "").split(","), "tuned")


def _tell_apart(lines: list[Line], settings: list[str]) -> list[str]:
    """Label each line by the settings that set it apart, leaving out those that follow from earlier ones."""
    telling: list[str] = []
    kinds = 1
    for name in settings:
        if kinds < len(lines) and (more := len({_key(line, [*telling, name]) for line in lines})) > kinds:
            telling, kinds = [*telling, name], more
    return [" ".join(filter(None, (_term(name, line.get(name)) for name in telling))) for line in lines]


def _term(name: str, value: Any) -> str:
    """A switch shows by its name, and only where it is on."""
    if name == "in" and value:
        return f"in {value}"
    return {"None": "", "False": "", "True": name}.get(spell(value), f"{name}={spell(value)}")


def _numbered(titles: list[str]) -> list[str]:
    """Equal settings can still name other rows, when a file changed between the runs."""
    if len(set(titles)) == len(titles):
        return titles
    return [f"{title} (split {number})".strip() for number, title in enumerate(titles, 1)]


def grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _key(line: Line, names: Iterable[str]) -> tuple[str, ...]:
    return tuple(spell(line.get(name, "")) for name in names)


def spell(value: Any) -> str:
    """A setting as text. A table with blanks turns 4 into 4.0, which must stay the same setting."""
    return f"{value:.12g}" if isinstance(value, float) else str(value)
