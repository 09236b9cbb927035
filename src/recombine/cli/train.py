from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import recombine
from recombine.cli.options import COMMON, DataArgument, command
from recombine.cli.printing import measures_table, next_step
from recombine.core.errors import listed
from recombine.core.files import read_json
from recombine.core.settings.training import GROUPS
from recombine.runs.folder import EVIDENCE, PAGE

if TYPE_CHECKING:
    from recombine.api.run import Run


@command(*GROUPS, common=COMMON | {"refit"}, shared=["out", "config", "trust_code", "overwrite"])
def app(data: DataArgument = None, **options: Any) -> None:
    """Train one model, select on validation, and score the test rows. The same command continues a stopped run."""
    print("\n".join(_lines(recombine.train(data, **options))))


def _lines(run: "Run") -> Iterator[str]:
    from recombine.page.shortcuts import guessed, weakest
    from recombine.page.summary import opening, summarize
    from recombine.runs.results import read_results

    metrics, settings = run.metrics, run.settings
    for comparison in summarize(read_results([run.folder])).comparisons:
        yield f"{opening(comparison)}\n{next_step(comparison)}\n"
    if metrics["oracle"]:
        yield "This run is an oracle, and not comparable with honest ones."
    if metrics.get("leak"):
        yield "This run has a leak: --init, --labelled or --unlabelled showed it what the test holds out."
    yield measures_table(metrics, opened=True)
    if logged := set(settings.get("log_targets", ())) & set(settings["targets"]):
        yield f"The errors of {listed(sorted(logged))} are in log10."
    if guess := metrics["details"].get("guessed"):
        yield f"{guessed(guess)} {weakest(read_json(run.folder / EVIDENCE))} The page shows the groups."
    steps = f", {settings['method']}: {metrics['parameters']:,} parameters, {metrics['steps']:,} steps"
    yield f"\n{settings['model']}{steps * bool(run.history)}, fitted in {metrics['seconds']:.0f} s"
    yield f"Run: {run.folder}"
    if (run.folder / PAGE).exists():
        yield f"Page: {run.folder / PAGE}"
