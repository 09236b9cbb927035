"""The page's sections about one table and split."""

from collections.abc import Iterator
from pathlib import Path

from recombine.core.settings.views import VIEWS
from recombine.page import summary, wording
from recombine.page.advice import advice
from recombine.page.blocks import Block, Chapter, Command, Gallery, Section, Table
from recombine.page.cliffs import cliff_table
from recombine.page.comparison import Comparison, Variant, spell
from recombine.page.effects import effect_blocks, key_blocks
from recombine.page.figures import learning, maps, predictions, representation, scores
from recombine.page.figures.canvas import PALETTE
from recombine.page.folds import coverage, fold_table, joined_grids, pairs
from recombine.page.held_out import describe_rule, spelt_levels
from recombine.page.inspection import sentences
from recombine.page.paths import without_folders
from recombine.page.published import Published, is_published_network, published_score
from recombine.page.reliability import interval_blocks, novelty_blocks
from recombine.page.shortcuts import shortcut_blocks
from recombine.page.shown import ShownRun
from recombine.runs.results import is_setting

MOST_MAPS = 4


def brief_chapter(comparison: Comparison) -> Chapter:
    table = Table(summary.table(comparison), wording.caption(comparison))
    return Chapter(comparison.title, _opening(comparison), [Section("Models", [table])])


def full_chapter(comparison: Comparison, published: Published, here: Path) -> Chapter:
    # The baseline keeps its place in the figures, however far down it ranks.
    shown = list(dict.fromkeys([*comparison.ranked[: len(PALETTE) - 1], comparison.baseline]))
    runs = {ShownRun(variant): colour for variant, colour in zip(shown, PALETTE, strict=False)}
    best = next(iter(runs))
    several = len(comparison.variants) > 1
    cost = (
        scores.costs(comparison, {run.variant: colour for run, colour in runs.items()}) if several else None
    )
    next_steps = [*advice(best, several, here)]
    if any(isinstance(block, Command) for block in next_steps):
        next_steps.append(f"Commands here are run in the folder {here.name}.")
    sections = [
        Section("Shortcuts", [*shortcut_blocks(list(runs), here)]),
        Section("What to do next", next_steps),
        Section("Models" if several else "Scores", [*_scores(comparison, best, published)]),
        Section("New combinations and new levels", [*novelty_blocks(list(runs))]),
        Section("What each component does", [*effect_blocks(best.evidence)]),
        Section("The split", [*_split(comparison, best)]),
        Section("Where it fails", [*_failures(list(runs))]),
        Section("Predictions", [*_predictions(runs), *interval_blocks(best)]),
        Section("Worst mistakes", [*_mistakes(best)]),
        Section("What each attribute is read from", [*_views(list(runs))]),
        Section("Cost", [cost] if cost else []),
        Section("Training", [*_training(runs, comparison.overall_measure)]),
        Section("What the representation has learned", [*_inspection(list(runs))]),
        Section("The components as SMILES", [*key_blocks(best.evidence)], folded=True),
        Section(f"Settings of {best.variant.name}", [_settings(best.variant)], folded=True),
    ]
    return Chapter(comparison.title, _opening(comparison), [each for each in sections if each.blocks])


def _opening(comparison: Comparison) -> str:
    return " ".join(say(comparison) for say in (wording.answer, wording.yardsticks, wording.context)).strip()


def _scores(comparison: Comparison, best: ShownRun, published: Published) -> Iterator[Block]:
    variants, columns, caption = comparison.ranked, summary.table(comparison), wording.caption(comparison)
    if best.evidence.get("published_split") and comparison.measure == "exact_match":
        data, c = best.evidence["name"], best.split["details"]["c"]
        figures = [published_score(published, data, c, variant) for variant in variants]
        if any(figure is not None for figure in figures):
            columns["published"] = [
                wording.number(figure, "exact_match")
                + ("" if figure is None or is_published_network(variant) else " (another network's)")
                for figure, variant in zip(figures, variants, strict=True)
            ]
            caption += (
                " Published: Camposampiero et al. 2025, on the whole set with their own training settings."
            )
    yield Table(columns, caption)
    if len(variants) > 1:
        yield scores.gaps(comparison)
    yield from _breakdown(comparison, best)


def _breakdown(comparison: Comparison, best: ShownRun) -> Iterator[Block]:
    """Validation and test, for each attribute or else for each further measure."""
    variants, line = comparison.ranked[: scores.MOST_BARS], best.variant.runs[0]
    attributes = {name[14:]: name[5:] for name in line if name.startswith("test_accuracy_")}
    others = {title: name for name, title in wording.MEASURES.items() if f"test_{name}" in line}
    others.pop(wording.measure_name(comparison.measure), None)
    if comparison.overall_measure in ("mse", "r2"):  # there it is no share, and "Where it fails" shows it
        others.pop(wording.measure_name("worst_group"), None)
    parts = wording.part_names(comparison)
    for measures, what in ((attributes, "Accuracy by attribute, in percent"), (others, "Other measures")):
        if measures:
            columns = {"model": [variant.name for variant in variants]}
            for title, name in measures.items():
                pairs = (
                    [wording.number(v[f"{part}_{name}"].mean, name) for part in ("valid", "test")]
                    for v in variants
                )
                columns[f"{title} "] = [" → ".join(pair) for pair in pairs]
            yield Table(columns, f"{what}: {parts['valid']} → {parts['test']}.")
    by_target = best.metrics.get("test", {}).get("by_target", {})
    if len(by_target) > 1:
        columns = {"target": list(by_target)}
        for name in dict.fromkeys(name for measures in by_target.values() for name in measures):
            columns[wording.measure_name(name)] = [
                wording.number(each.get(name), name) for each in by_target.values()
            ]
        yield Table(columns, f"Test scores of {best.name} by target.")


def _split(comparison: Comparison, run: ShownRun) -> Iterator[Block]:
    if run.split and (folds := len(run.variant.folds)) > 1:
        rule, details = run.split["rule"], run.split["details"]
        yield f"{describe_rule(rule, details)} {coverage(details, folds)}"
        yield fold_table(comparison)
    elif run.split:
        rule, details = run.split["rule"], run.split["details"]
        counts = ", ".join(f"{count:,} {part}" for part, count in run.split["counts"].items() if count)
        yield f"{describe_rule(rule, details)} Rows: {counts}."
        if hard := {name: levels for name, levels in details.get("hard", {}).items() if levels}:
            yield Table(
                {
                    "factor": list(hard),
                    "hard levels": [
                        spelt_levels(each, "thresholds" in details, 12) for each in hard.values()
                    ],
                },
                words=2,
            )
    if grids := joined_grids(run.variant):
        # Without hard levels the pairs all look alike, and one row of them says it.
        yield maps.split_map(grids, maps.MOST_PANELS if run.split.get("details", {}).get("hard") else 3)
    for part, pictures in run.evidence.get("samples", {}).items():
        yield Gallery(
            [{"picture": picture} for picture in pictures], f"Some {part} images, as the model sees them."
        )


def _failures(runs: list[ShownRun]) -> Iterator[Block]:
    best = runs[0]
    joined = {run.variant.name: joined_grids(run.variant) for run in runs[:MOST_MAPS]}
    if grids := joined[best.variant.name]:
        errors = {
            name: [grid["error"] for grid in own]
            for name, own in joined.items()
            if pairs(own) == pairs(grids)
        }
        yield from maps.error_maps(grids, errors, best.evidence["error_name"])
    if confusions := sorted(best.evidence.get("confusions", []), key=lambda each: -each["rows"])[:8]:
        names = {"attribute": "target", "truth": "truth", "taken for": "predicted"}
        columns = {title: [each[key] for each in confusions] for title, key in names.items()}
        columns["test rows"] = [f"{each['rows']:,}" for each in confusions]
        columns["share of that level"] = [f"{each['share']:.0%}" for each in confusions]
        yield Table(columns, f"The commonest confusions of {best.name}.", words=3)


def _predictions(runs: dict[ShownRun, str]) -> Iterator[Block]:
    best = next(iter(runs))
    if targets := best.evidence.get("parity"):
        yield predictions.parity(targets, best.name)
    ranking = best.evidence.get("ranking", {})
    if len(ranking) == 1:
        found = [(run, each) for run in runs for each in run.evidence.get("ranking", {}).values()]
        lines = [(run.name, runs[run], each) for run, each in found]
        yield predictions.ranking(lines, f"{next(iter(ranking))} on the test rows.")
    elif ranking:
        lines = [(name, colour, ranking[name]) for name, colour in zip(ranking, PALETTE, strict=False)]
        yield predictions.ranking(lines, f"{best.name} on the test rows, for up to {len(PALETTE)} targets.")
    banded = [
        (run.name, runs[run], run.evidence["similarity"]) for run in runs if run.evidence.get("similarity")
    ]
    if banded:
        yield predictions.similarity(banded)
    yield from cliff_table(list(runs))


def _mistakes(run: ShownRun) -> Iterator[Block]:
    if not (mistakes := run.evidence.get("mistakes")):
        return
    mistakes = [each | {"name": without_folders(each.get("name", ""))} for each in mistakes]
    caption = f"The test rows that {run.name} gets most wrong: truth → prediction."
    if mistakes[0]["picture"]:
        wide = mistakes[0]["picture"].startswith(("data:image/svg", "data:audio/"))
        yield Gallery(mistakes, caption, drawings=wide)
    else:
        answers = [
            "; ".join("{}: {} → {}".format(*answer) for answer in each["answers"]) for each in mistakes
        ]
        names = [each.get("name") or str(each["row"]) for each in mistakes]
        texts = {"text": cells} if any(cells := [each.get("text", "") for each in mistakes]) else {}
        yield Table({"row": names, **texts, "mistakes": answers}, caption, words=2 + len(texts))


def _views(runs: list[ShownRun]) -> Iterator[Block]:
    for run in runs:
        details = run.metrics.get("details", {})
        if not (views := details.get("views")):
            continue
        caption = f"What {run.name} reads for each attribute."
        if encoder := details.get("encoder"):
            caption += f" Layers are those of the pretrained {without_folders(encoder['name'])}."
        if "seen_with_prior" in details:
            caption += (
                f" With the training prior, {details['seen_with_prior']:.1%} of validation rows are right."
            )
        columns = {"attribute": list(views), "view": [VIEWS.get(view, view) for view in views.values()]}
        yield Table(columns, caption, words=2)
        if looks := run.evidence.get("looks"):
            yield Gallery(
                [{"picture": picture} for picture in looks], "Where it looks on test images, in orange."
            )


def _training(runs: dict[ShownRun, str], measure: str) -> Iterator[Block]:
    if trained := {run: colour for run, colour in runs.items() if run.curve}:
        yield learning.curves(trained, measure)
    if phased := [run for run in trained if len(learning.phases(run.curve)) > 1]:
        yield learning.generations(phased[:3])


def _inspection(runs: list[ShownRun]) -> Iterator[Block]:
    if run := next((run for run in runs if run.inspection), None):
        if len(runs) > 1:
            yield f"Of {run.name}."
        for name, sentence in sentences(run.inspection).items():
            yield sentence
            if name in representation.FIGURES:
                yield representation.FIGURES[name](run.inspection[name])


def _settings(variant: Variant) -> Table:
    given = {
        name: spell(value) for name, value in variant.runs[0].items() if is_setting(name) and value != ""
    }
    given["seeds"] = ", ".join(dict.fromkeys(spell(run.get("seed", 0)) for run in variant.runs))
    return Table({"setting": list(given), "value": list(given.values())}, words=2)
