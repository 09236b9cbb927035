"""What a split holds out, in words."""

import re
from typing import Any

from recombine.core.errors import listed
from recombine.page.comparison import Comparison
from recombine.page.shown import ShownRun
from recombine.page.wording import counted, shortened

MOST_FACTORS, MOST_LEVELS, LONGEST_LEVEL = 8, 3, 40
COUNTS = ("one", "two", "three", "four")
NUMBERED = re.compile(r"#\d+")
TESTED = {
    **dict.fromkeys(["scaffold", "scaffold-ogb", "scaffold-half"], "whose scaffolds training lacks"),
    "cluster": "in clusters of molecules that training lacks",
    "group": "whose {by} training lacks",
    "time": "with the latest {by}",
    "random": "at random",
    "stratified": "in all, some of every combination",
    "new-sets": "whose members train only in other sets",
    "official": "that the data marks as its test",
}


def held_out(comparison: Comparison) -> str:
    """The test rows, in the user's own levels where a few of those tell them."""
    best = comparison.ranked[0]
    if "folder" not in best.runs[0] or len(best.folds) > 1 or not (run := ShownRun(best)).split:
        return ""
    rule, details = run.split["rule"], run.split.get("details", {})
    hard = {name: levels for name, levels in details.get("hard", {}).items() if levels}
    if 0 < len(hard) <= MOST_FACTORS:
        levels = "; ".join(
            f"{name} is {spelt_levels(_undrawn(run, name, each), 'thresholds' in details, MOST_LEVELS)}"
            for name, each in hard.items()
        )
        least = 2 if rule == "pairwise" else details.get("c", 0) + 1
        count = COUNTS[least - 1] if least <= len(COUNTS) else least
        return f"Held out: the rows that have {count}{' or more' * (least < len(hard))} of these: {levels}."
    if rule == "orthotopic" and "set" in details and not hard:
        return f"Held out: the rows with more than {counted(details['c'], 'member')} in {details['set']}."
    return _by_rows(run)


def _by_rows(run: ShownRun) -> str:
    if run.split["rule"] == "none" or not (units := run.metrics.get("units", {}).get("test")):
        return ""
    rule, rows, by = run.split["rule"], run.metrics["test"]["rows"], run.split.get("settings", {}).get("by")
    what = TESTED.get(rule, "").format(by=by)
    new = run.metrics.get("novelty", {}).get("new-combination", {}).get("rows")
    if not what and new == rows and "combinations" in units:
        what = f"in {counted(units['combinations'], 'combination')} that training lacks"
        example = ", ".join(map(" ".join, units.get("worst_group", {}).get("levels", {}).items()))
        what += f", such as {example}" * (0 < len(example) <= 2 * LONGEST_LEVEL)
    apart = f" Each {by} is on one side of the split." if by and rule not in ("group", "time") else ""
    return f"Held out: {counted(rows, 'row')} {what or 'that the split names'}.{apart}"


def _undrawn(run: ShownRun, factor: str, labels: list[str]) -> list[str]:
    """A molecule's number means nothing without its drawing, so here it is its SMILES."""
    levels = {label: level for level, label in run.evidence.get("level_names", {}).get(factor, {}).items()}
    return [levels.get(label, label) if NUMBERED.fullmatch(label) else label for label in labels]


def spelt_levels(levels: list[str], in_a_row: bool, most: int) -> str:
    short = [shortened([level], LONGEST_LEVEL)[0] for level in levels]
    return f"{short[0]} to {short[-1]}" if in_a_row and len(short) > 5 else listed(short, most)


def describe_rule(rule: str, details: dict[str, Any]) -> str:
    """What a split holds out, in a sentence."""
    if rule == "orthotopic":
        c = details["c"]
        if "set" in details:
            members = counted(c, "hard member" if "hard" in details else "member")
            return f"A row with more than {members} in {details['set']} is in the test."
        return (
            f"A row with more than {counted(c, 'hard level')} is in the test: an orthotopic split at c={c}."
        )
    if rule == "pairwise":
        return f"Pairwise split: a row is in the test if {' and '.join(details['pair'])} are both hard."
    if rule == "combinations":
        return f"{100 * details['train_share']:g}% of the combinations are seen, in training or validation."
    if rule == "new-sets":
        return "Whole sets are tested, and each of their members trains in another set."
    if rule in ("new-members", "new-sites"):
        return f"A row is in the test if it has one of the hard {rule.removeprefix('new-')}."
    if rule == "stratified":
        return "Stratified split: the same share of every combination is tested, and none is held out."
    if rule == "scaffold-ogb":
        return "OGB's scaffold split: the commonest scaffolds train, and the rarest are tested."
    if rule == "none":
        return "There is no split: every row is a test row."
    return f"Split by the {rule} rule." if rule != "file" else "The split came from a file."
