"""How scores, costs and findings are put into words, the same on the page and in the terminal."""

import math
from collections import Counter
from collections.abc import Sequence
from os.path import commonprefix
from pathlib import Path
from typing import Any

from recombine.analysis.evidence.plot_data import three_figures
from recombine.core.errors import listed
from recombine.core.files import read_json
from recombine.page.comparison import Comparison, Variant
from recombine.page.regressions import worst_regression
from recombine.page.shown import ShownRun
from recombine.runs.folder import METRICS
from recombine.scoring.statistics import Estimate, verdict
from recombine.splits.rules import VALIDATES_ON_SEEN

MEASURES = {
    "worst_group": "worst group",
    "exact_match": "exact match", "accuracy": "accuracy", "mse": "MSE", "rmse": "RMSE", "mae": "MAE",
    "r2": "R²", "spearman": "rank correlation",
    "roc_auc": "ROC-AUC", "average_precision": "average precision", "enrichment": "enrichment",
}  # fmt: skip
HELD_OUT = {
    **dict.fromkeys(["orthotopic", "pairwise", "combinations"], "unseen combinations"),
    **dict.fromkeys(["interpolation", "extrapolation"], "unseen levels"),
    **dict.fromkeys(["scaffold", "scaffold-ogb", "scaffold-half"], "new scaffolds"),
    "cluster": "new clusters",
    "new-sets": "unseen sets",
    "new-members": "new members",
    "new-sites": "new sites",
    "group": "unseen groups",
    "time": "the latest rows",
}
BLANK = "-"


def is_share(measure: str) -> bool:
    return measure.startswith(("exact_match", "accuracy", "worst_group"))


def number(value: float | None, measure: str, sign: str = "") -> str:
    """A share in percent, without its unit; anything else to three figures."""
    if value is None or math.isnan(value):
        return BLANK
    if is_share(measure):
        return f"{100 * value:{sign}.1f}"
    if measure in ("roc_auc", "average_precision", "r2", "spearman"):
        return f"{value:{sign}.3f}"
    return three_figures(value, sign)


def score(value: float | None, measure: str) -> str:
    text = number(value, measure)
    return f"{text}%" if is_share(measure) and text != BLANK else text


def interval(value: Estimate, measure: str, sign: str = "") -> str:
    """A score's interval may be lopsided, so its ends are given. That of a difference, with `sign`, never is."""
    mean = number(value.mean, measure, sign)
    if math.isnan(value.low):
        return mean
    if sign:
        return f"{mean} ± {number(value.margin, measure)}"
    return f"{mean} [{number(value.low, measure)}, {number(value.high, measure)}]"


def whole(value: float) -> str:
    return BLANK if math.isnan(value) else f"{value:,.0f}"


def duration(seconds: float) -> str:
    if math.isnan(seconds):
        return BLANK
    if seconds < 100:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.1f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shortened(labels: Sequence[str], most: int) -> list[str]:
    """Long names mostly differ at their ends, so they lose the beginning that they share, and then their middles."""
    shared = len(commonprefix(list(labels))) if len(set(labels)) > 1 else 0  # noqa: RUF071 - no paths
    cut = max(min(shared, max(map(len, labels), default=0) - most + 1), 0)
    labels = [f"…{label[cut:]}" for label in labels] if cut > 1 else labels
    return [each if len(each) <= most else f"{each[: most // 2]}…{each[-most // 2 + 1 :]}" for each in labels]


def measure_name(measure: str) -> str:
    return MEASURES.get(measure, measure)


def _validates_on_seen(comparison: Comparison) -> bool:
    """In a table of components, a row that validates is mostly a combination of its own."""
    return comparison.setting("rule") in VALIDATES_ON_SEEN and not comparison.setting("inputs")


def part_names(comparison: Comparison) -> dict[str, str]:
    """Short names of the scored parts, for headings and legends."""
    if _validates_on_seen(comparison):
        return {"valid": "seen", "valid_ood": "valid-ood", "test": "unseen"}
    return {"valid": "valid", "valid_ood": "valid-ood", "test": "test"}


def answer(comparison: Comparison) -> str:
    """Which model does best on the test rows, and how much it loses there."""
    best, measure, rule = comparison.ranked[0], comparison.measure, comparison.setting("rule")
    valid, test = best[f"valid_{measure}"].mean, best[f"test_{measure}"].mean
    where, name = HELD_OUT.get(rule, "the test rows"), measure_name(measure)
    if math.isnan(test):
        return f"The test rows give {best.name} no {name} to report."
    result = _scored(test, measure)
    if best.resampled and not math.isnan((found := best[f"test_{measure}"]).low):
        result += f" ({number(found.low, measure)} to {number(found.high, measure)})"
    if measure == "mse" and (error := _error_in_units(best)):
        result = error
    if tied := [
        each.name for each in comparison.ranked[1:] if comparison.gain(each) == comparison.gain(best)
    ]:
        return f"{best.name} ties with {listed(tied, 3)} on {where}, at {result}."
    if close := too_close(comparison):
        sentence = f"No clear difference between {best.name} and {listed(close, 3)} on {where}. "
        sentence += f"{best.name} has {result}"
    elif len(comparison.variants) > 1:
        sentence = f"{best.name} does best on {where}, with {result}"
    else:
        sentence = f"{_subject(best)} has {result} on {where}"
    if math.isnan(valid) or measure == "mse":
        return f"{sentence}."
    seen = "seen ones" if _validates_on_seen(comparison) else "validation"
    if is_share(measure) and valid - test >= 0.0005:
        return (
            f"{sentence}: {number(valid - test, measure)} points below its {score(valid, measure)} on {seen}."
        )
    return f"{sentence}, against {score(valid, measure)} on {seen}."


def _subject(alone: Variant) -> str:
    """The name of one of our models says nothing where there is no other."""
    return "The model" if alone.fair and "seed" in alone.runs[0] else alone.name


def yardsticks(comparison: Comparison) -> str:
    """What the trivial answer scores, and the plain model."""
    if not comparison.context:
        return ""
    best, measure, sentences = comparison.ranked[0], comparison.measure, []
    # The leader's own, since the share of the interaction is a model's.
    runs = (fold.runs[0] for fold in best.folds.values())
    paths = [path for run in runs if "folder" in run and (path := Path(run["folder"]) / METRICS).exists()]
    folds, shown = list(map(read_json, paths)), "r2" if measure == "mse" else measure
    if len(folds) == 1 and (plain := folds[0].get("rival", {}).get(shown)) is not None:
        sentences.append(f"A linear probe on the same features gives {_scored(plain, shown)}.")
    if additive := against_additive(folds, best.name if len(comparison.variants) > 1 else "the model"):
        sentences.append(additive)
    if measure == "mse" and _error_in_units(best):
        size = _distance(ShownRun(best), comparison.trivial("rmse"))
        sentences.append(f"Always answering the mean gives a typical error (RMSE) of {size}.")
    elif not math.isnan(mean := comparison.trivial()):
        constant = "the mean" if measure in ("mse", "r2") else "the commonest class"
        sentences.append(f"Always answering {constant} gives {_scored(mean, measure)}.")
    if comparison.may_be_trivial:
        who = "No model is" if len(comparison.variants) > 1 else "The model is not"
        sentences.append(f"{who} clearly better than that.")
    return " ".join(sentences)


def _scored(value: float, measure: str) -> str:
    if measure == "worst_group":
        return f"{score(value, measure)} in its worst group"
    words = score(value, measure), measure_name(measure)
    return " ".join(words if is_share(measure) else words[::-1])


def _error_in_units(variant: Variant) -> str:
    """Of a lone numeric target: the root of its MSE, as its users would say it."""
    run = ShownRun(variant) if "folder" in variant.runs[0] else None
    if not run or len(targets := run.evidence.get("targets", ())) != 1:
        return ""
    (target,), found = targets, variant["test_mse"]
    size, low, high = (_distance(run, max(each, 0) ** 0.5) for each in (found.mean, found.low, found.high))
    figures = [f"{low} to {high}"] * (variant.resampled and not math.isnan(found.low))
    figures.append(f"R² {number(variant['test_r2'].mean, 'r2')}")
    return f"a typical error of {size} in {target} ({'; '.join(figures)})"


def _distance(run: ShownRun, rmse: float) -> str:
    """An error on log10 is a factor."""
    logged = set(run.split.get("settings", {}).get("log_targets") or ()) & set(run.evidence["targets"])
    return f"{three_figures(10 ** min(rmse, 99))}-fold" if logged else three_figures(rmse)


def too_close(comparison: Comparison) -> list[str]:
    """The fair rivals that the leader does not clearly beat."""
    best, *others = comparison.ranked
    differences = {each.name: comparison.difference(best, each) for each in others if each.fair}
    return [name for name, each in differences.items() if each.low <= 0 <= each.high]


def context(comparison: Comparison) -> str:
    """What the headline is a score of."""
    if not (folds := comparison.context):
        return ""
    best, measure = comparison.ranked[0], comparison.measure
    sentences = [f"{'A fold tests about' if len(folds) > 1 else 'The test has'} {size_of_test(folds)}."]
    if measure == "worst_group":
        worst = Comparison("", [best]).context[0]["units"]["test"]["worst_group"]
        levels = " with ".join(worst["levels"].values())
        sentences.append(f"The worst group of {best.name} is {levels} ({counted(worst['rows'], 'row')}).")
    if balance := class_balance(folds):
        sentences.append(balance)
    scores = [found.mean for fold in best.folds.values() if (found := fold[f"test_{measure}"]).count]
    if len(scores) > 1:
        lowest, highest = score(min(scores), measure), score(max(scores), measure)
        sentences.append(f"One fold alone gives {best.name} from {lowest} to {highest}.")
    return " ".join(sentences)


def against_additive(folds: list[dict[str, Any]], model: str) -> str:
    """From the metrics of one run on each fold."""
    found = [fold["additive"] for fold in folds if "interaction" in fold.get("additive", {})]
    if not found:
        return ""
    r2, share = (sum(each[name] for each in found) / len(found) for name in ("r2", "interaction"))
    part = f"{share:.0%}" if share >= 0.005 else "none"
    return f"Main effects alone give R² {number(r2, 'r2')}, and {model} predicts {part} of what they leave."


def size_of_test(folds: list[dict[str, Any]]) -> str:
    """'1,320 rows in 33 combinations', as the mean over the metrics of one run on each fold."""
    units = [fold["units"]["test"] for fold in folds]
    counts = {units[0]["unit"]: sum(each["count"] for each in units)}
    counts["combination"] = sum(each.get("combinations", 0) for each in units)
    within = " and ".join(
        counted(round(count / len(folds)), noun) for noun, count in counts.items() if count and noun != "row"
    )
    return counted(sum(fold["test"]["rows"] for fold in folds) // len(folds), "row") + f" in {within}" * bool(
        within
    )


def class_balance(folds: list[dict[str, Any]]) -> str:
    """For the target whose test rows are most lopsided: a yes/no's positives, or the commonest class, by part."""
    totals: dict[str, dict[str, Counter[str]]] = {}
    for fold in folds:
        for part, targets in fold["balance"].items():
            for target, counts in targets.items():
                totals.setdefault(target, {}).setdefault(part, Counter()).update(counts)
    totals = {target: parts for target, parts in totals.items() if parts["test"].total()}
    if not totals:
        return ""
    target = max(totals, key=lambda name: max(totals[name]["test"].values()) / totals[name]["test"].total())
    test = totals[target]["test"]
    level = list(test)[-1] if target in folds[0]["test"].get("by_target", {}) else test.most_common(1)[0][0]
    shares = [
        f"{counts[level] / counts.total():.0%} of {part.replace('_', '-')}"
        for part, counts in totals[target].items()
        if counts.total()
    ]
    return f"{target} is {level} in {', '.join(shares)} ({counted(round(test[level] / len(folds)), 'row')})."


def grounds(comparison: Comparison, separator: str = " ") -> str:
    """How far the answer can be trusted."""
    best, *others = comparison.ranked
    if not others:
        alone = " One seed says nothing of the spread over seeds." * (
            best.seeds == 1 and "seed" in best.runs[0]
        )
        return (context(comparison) + alone).strip()
    rivals = [each for each in dict.fromkeys([others[0], comparison.baseline]) if each is not best]
    sentences = [_against(comparison, best, rival) for rival in rivals]
    for variant in (best, *rivals):
        if lost := worst_regression(comparison, variant):
            sentences.append(
                f"{variant.name} loses most to {comparison.baseline.name} on {lost.group}: "
                f"{score(lost.after, lost.measure)} against {score(lost.before, lost.measure)} "
                f"({counted(lost.rows, 'row')}{', which may be chance' * (not lost.clear)})."
            )
    sentences.append("The ranking is by mean test score, which flatters the leader a little.")
    if comparison.gain(chosen := comparison.top("valid"), "valid") > comparison.gain(best, "valid"):
        sentences.append(f"Validation alone would choose {chosen.name}.")
    return separator.join([context(comparison), " ".join(sentences)]).strip()


def _against(comparison: Comparison, variant: Variant, rival: Variant) -> str:
    difference, measure = comparison.difference(variant, rival), comparison.measure
    unit = " points" if is_share(measure) else ""
    size = f" ({interval(difference, measure, '+')}{unit})" if difference.count else ""
    return f"Against {rival.name}: {verdict(difference, comparison.lower_is_better)}{size}."


def caption(comparison: Comparison) -> str:
    """What every table must say: the measure, the seeds, and any unusual way to select the weights."""
    variants, measure = comparison.variants, comparison.measure
    fewest, most = (pick(variant.seeds for variant in variants) for pick in (min, max))
    seeds = counted(most, "seed") if fewest == most else f"{fewest} to {most} seeds"
    rules = {variant.setting("selection") for variant in variants} - {"", "id", "last"}
    text = f"Scores are {measure_name(measure)}{' in percent' * is_share(measure)}"
    text += f"{' (lower is better)' * comparison.lower_is_better}; {seeds}"
    folds = len(variants[0].folds)
    text += f"{f' on each of {folds} folds' * (folds > 1)}. {_covered(comparison, most, folds)}".rstrip()
    if rules:
        text += f" Weights were kept by --select {' or '.join(sorted(rules))}."
    if any(variant.leaks for variant in variants):
        text += (
            " A run marked leak saw what the test holds out, by --init or --unlabelled, and is no fair rival."
        )
    if any(variant.oracle for variant in variants):
        text += " An oracle saw test scores or the true factors, and is no fair rival."
    return text


def _covered(comparison: Comparison, seeds: int, folds: int) -> str:
    repeats = [name for name, count in (("seeds", seeds), ("folds", folds)) if count > 1]
    if not (comparison.context and all(variant.resampled for variant in comparison.variants)):
        older = "Where a run kept no resamples, the 95% interval covers only the seeds, not the test rows. "
        return older * bool(repeats or comparison.context)
    draw = f"which {comparison.context[0]['units']['test']['unit']}s were tested"
    covered = " and ".join([draw, *(f"the spread over {name}" for name in repeats)])
    return f"95% intervals cover {covered}{', but not the luck of training' * (not repeats)}. "
