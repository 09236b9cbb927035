"""The page of a campaign's round: how far it has come, what to run next, and whether that is still worth it."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from recombine.core.errors import listed
from recombine.data.tables.cells import spell
from recombine.page.blocks import Block, Section, Table
from recombine.page.figures import campaign as figures
from recombine.page.render import fill
from recombine.page.wording import counted, shortened
from recombine.planning.campaigns.campaign import Round
from recombine.planning.campaigns.goals import on_front
from recombine.planning.campaigns.sheet import ENDS, REASON, ROUND, ROWS

MOST_SHOWN, MOST_BEST, LONGEST = 200, 5, 60


def campaign_page(made: Round, plan: Path, data: list[str]) -> str:
    """`data` names the files that the round was planned from."""
    goals, history = made.problem.goals, made.history
    sections = [Section("The picks", list(_picks(made, plan)))] if len(made.plan) else []
    merits = np.array([goal.merit(own) for goal, own in zip(goals, made.problem.values, strict=True)])
    if np.isfinite(merits).any(1).all():
        sections.append(Section("The best so far", list(_progress(made, merits))))
    sections.append(Section("What the plan takes for granted", list(made.problem.notes())))
    return fill(
        subject=listed(data, 4) or plan.name,
        runs=f"{counted(len(history), 'experiment')} so far",
        answer=headline(made),
        grounds=outlook(made),
        opening=sections,
    )


def headline(made: Round) -> str:
    goals, count = made.problem.goals, counted(len(made.plan), "experiment")
    if not len(made.plan):
        return "Nothing is left to run: every experiment is measured or pending."
    if made.is_nearly_done:
        return f"Little is left to gain. The best use of {count} is below."
    if not made.batch:
        return f"Start with these {count}, spread evenly."
    best = made.history[goals[0].name].iloc[int(np.nanargmax(goals[0].merit(made.problem.values[0])))]
    return f"Run these {count} next." + f" The best {goals[0].name} so far is {best:.4g}." * (len(goals) == 1)


def outlook(made: Round) -> str:
    left = "" if made.left is None else f" {counted(made.left, 'experiment')} could still be run."
    if not made.batch:
        return left.strip()
    single = len(made.problem.goals) == 1
    gain = made.batch.gains.mean() * (1 if single else 100)
    likely = f"{gain:.2g}" if gain < 10 else f"{gain:,.0f}"
    chance = np.clip(round(20 * made.batch.wins.any(0).mean()) * 5, 1, 99)
    what = f"improve on it by about {likely}" if single else f"add about {likely}% to its hypervolume"
    aim = "beat the best so far" if single else "widen the front"
    return (
        f"By the model, this batch is about {chance}% likely to {aim}, and the best candidates should {what}. "
        f"A rare peak, unlike anything measured, would add more.{left}"
    )


def _picks(made: Round, plan: Path) -> Iterator[Block]:
    lines, goals = made.plan[:MOST_SHOWN], made.problem.goals
    predicted = [goal.name for goal in goals if f"pred_{goal.name}" in lines]
    ours = [ROUND, ROWS, REASON, *(f"{end}_{name}" for end in ENDS for name in predicted)]
    columns = _cells(lines.drop(columns=ours, errors="ignore").dropna(axis=1, how="all"))
    for name in predicted:
        ends = lines.reindex(columns=[f"{end}_{name}" for end in ENDS]).to_numpy()
        columns[f"{name}, predicted"] = [
            f"{mean:.3g}" + f" ({low:.3g} to {high:.3g})" * bool(np.isfinite(low)) for mean, low, high in ends
        ]
    caption = "Best first. In brackets: a 90% interval for the measurement." * bool(predicted)
    yield Table(columns | {REASON: list(lines[REASON])}, caption, words=len(columns) + 1)
    yield f"Type the results into {plan.name}. Then plan again with it among the data, and another --out."


def _progress(made: Round, merits: np.ndarray) -> Iterator[Block]:
    goals, history = made.problem.goals, made.history
    yield figures.progress(history, goals, made.problem.values, made.plan)
    shown = history.drop(columns=[ROUND] * (history[ROUND].nunique() == 1))
    if len(goals) == 1:
        yield Table(
            _cells(shown.iloc[np.argsort(-merits[0], kind="stable")[:MOST_BEST]]),
            "The best experiments.",
            len(shown.columns),
        )
    elif (front := np.flatnonzero(on_front(merits))).size:
        front = front[np.argsort(-merits[0, front])]
        yield figures.front(history, front, made.plan, [goal.name for goal in goals])
        caption = "The front: no other experiment is better in one goal without being worse in another."
        yield Table(_cells(shown.iloc[front[:MOST_SHOWN]]), caption, len(shown.columns))


def _cells(table: pd.DataFrame) -> dict[str, list[str]]:
    """The space keeps the user's columns apart from ours."""

    def text(cell: object) -> str:
        own = spell(float(f"{cell:.6g}") if isinstance(cell, float) else cell)
        return shortened([own], LONGEST)[0]

    return {f"{name} ": list(map(text, cells)) for name, cells in table.items()}
