"""How scores, costs and findings are put into words, the same on the page and in the terminal."""

import math
from typing import Any

from recombine.errors import listed
from recombine.page.comparison import Comparison, Variant
from recombine.scoring.statistics import Estimate, verdict

MEASURES = {
    "exact_match": "exact match", "accuracy": "accuracy", "mse": "MSE", "rmse": "RMSE", "mae": "MAE",
    "r2": "R²", "roc_auc": "ROC-AUC", "average_precision": "average precision", "enrichment": "enrichment",
}  # fmt: skip
HELD_OUT = {
    **dict.fromkeys(["orthotopic", "pairwise", "combinations"], "unseen combinations"),
    **dict.fromkeys(["interpolation", "extrapolation"], "unseen levels"),
    **dict.fromkeys(["scaffold", "scaffold-half"], "new scaffolds"),
    "cluster": "new clusters",
    "group": "unseen groups",
    "time": "the latest rows",
}
# Under these rules validation is drawn from the training combinations.
VALIDATES_ON_SEEN = ("orthotopic", "pairwise", "interpolation", "extrapolation")
BLANK = "-"


def is_share(measure: str) -> bool:
    return measure.startswith(("exact_match", "accuracy"))


def number(value: float | None, measure: str, sign: str = "") -> str:
    """A share in percent, without its unit; anything else to three figures."""
    if value is None or math.isnan(value):
        return BLANK
    if is_share(measure):
        return f"{100 * value:{sign}.1f}"
    if measure in ("roc_auc", "average_precision", "r2"):
        return f"{value:{sign}.3f}"
    return f"{value:{sign},.0f}" if abs(value) >= 99.95 else f"{value:{sign}#.3g}"


def score(value: float | None, measure: str) -> str:
    text = number(value, measure)
    return f"{text}%" if is_share(measure) and text != BLANK else text


def interval(value: Estimate, measure: str, sign: str = "") -> str:
    mean = number(value.mean, measure, sign)
    return f"{mean} ± {number(value.margin, measure)}" if value.count > 1 else mean


def whole(value: float) -> str:
    return BLANK if math.isnan(value) else f"{value:,.0f}"


def duration(seconds: float) -> str:
    if math.isnan(seconds):
        return BLANK
    if seconds < 100:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.1f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)


def measure_name(measure: str) -> str:
    return MEASURES.get(measure, measure)


def part_names(rule: str) -> dict[str, str]:
    """Short names of the scored parts, for headings and legends."""
    if rule in VALIDATES_ON_SEEN:
        return {"valid": "seen", "valid_ood": "valid-ood", "test": "unseen"}
    return {"valid": "valid", "valid_ood": "valid-ood", "test": "test"}


def answer(comparison: Comparison) -> str:
    """Which model does best on the test rows, and how much it loses there."""
    best, measure, rule = comparison.ranked[0], comparison.measure, comparison.setting("rule")
    valid, test = best[f"valid_{measure}"].mean, best[f"test_{measure}"].mean
    where, name = HELD_OUT.get(rule, "the test rows"), measure_name(measure)
    if math.isnan(test):
        return f"The test rows give {best.name} no {name} to report."
    result = f"{score(test, measure)} {name}" if is_share(measure) else f"{name} {score(test, measure)}"
    if tied := [
        each.name for each in comparison.ranked[1:] if comparison.gain(each) == comparison.gain(best)
    ]:
        return f"{best.name} ties with {listed(tied, 3)} on {where}, at {result}."
    if len(comparison.variants) > 1:
        sentence = f"{best.name} does best on {where}, with {result}"
    else:
        sentence = f"{best.name} reaches {result} on {where}"
    if math.isnan(valid):
        return f"{sentence}."
    seen = "seen ones" if rule in VALIDATES_ON_SEEN else "validation"
    if is_share(measure) and valid - test >= 0.0005:
        return (
            f"{sentence}: {number(valid - test, measure)} points below its {score(valid, measure)} on {seen}."
        )
    return f"{sentence}, against {score(valid, measure)} on {seen}."


def grounds(comparison: Comparison) -> str:
    """How far the answer can be trusted."""
    best, *others = comparison.ranked
    if not others:
        return "One run says nothing of the spread over seeds." if len(best.runs) == 1 else ""
    rivals = [each for each in dict.fromkeys([others[0], comparison.baseline]) if each is not best]
    sentences = [_against(comparison, best, rival) for rival in rivals]
    sentences.append("The ranking is by mean test score, which flatters the leader a little.")
    if comparison.gain(chosen := comparison.top("valid"), "valid") > comparison.gain(best, "valid"):
        sentences.append(f"Validation alone would choose {chosen.name}.")
    return " ".join(sentences)


def _against(comparison: Comparison, variant: Variant, rival: Variant) -> str:
    difference, measure = comparison.difference(variant, rival), comparison.measure
    unit = " points" if is_share(measure) else ""
    size = f" ({interval(difference, measure, '+')}{unit})" if difference.count else ""
    return f"Against {rival.name}: {verdict(difference, comparison.lower_is_better)}{size}."


def caption(comparison: Comparison) -> str:
    """What every table must say: the measure, the seeds and the selection rule."""
    variants, measure = comparison.variants, comparison.measure
    fewest, most = (pick(len(variant.runs) for variant in variants) for pick in (min, max))
    seeds = counted(most, "seed") if fewest == most else f"{fewest} to {most} seeds"
    rules = ", ".join(dict.fromkeys(variant.setting("selection") or "not recorded" for variant in variants))
    text = f"Scores are {measure_name(measure)}{' in percent' * is_share(measure)}"
    text += f"{' (lower is better)' * comparison.lower_is_better}; {seeds}"
    text += f"{', mean ± 95% interval' * (most > 1)}. Selection: {rules}."
    if any(variant.oracle for variant in variants):
        text += " An oracle saw test scores or the true factors, and is no fair rival."
    return text


def describe_rule(rule: str, details: dict[str, Any]) -> str:
    """What a split holds out, in a sentence."""
    if rule == "orthotopic":
        c = details["c"]
        return f"Orthotopic split at c={c}: a row with more than {counted(c, 'hard level')} is in the test."
    if rule == "pairwise":
        return f"Pairwise split: a row is in the test if {' and '.join(details['pair'])} are both hard."
    if rule == "combinations":
        return f"{100 * details['train_share']:g}% of the combinations are seen, in training or validation."
    return f"Split by the {rule} rule." if rule != "file" else "The split came from a file."
