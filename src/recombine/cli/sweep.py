from pathlib import Path
from typing import Annotated, Any

import typer

import recombine
from recombine.cli.options import command
from recombine.cli.printing import print_study
from recombine.core.settings.training import GROUPS
from recombine.runs.results import flat
from recombine.studies.grid import read_study

EXECUTION = ("out", "on", "workers", "address", "trust_code", "overwrite")


@command(*GROUPS, common={"on", "address", "steps", "device", "threads", "trust_code"}, shared=EXECUTION)
def app(
    study: Annotated[Path, typer.Argument(help="A TOML file: settings, and a [grid] of lists.")],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List the runs; read no data, write nothing.")
    ] = False,
    data: Annotated[str | None, typer.Option(help="The data, instead of the study's own.")] = None,
    **options: Any,
) -> None:
    """Run a study. The same command again skips what is finished. Flags overrule the file."""
    options["data"] = data
    if dry_run:
        settings = {name: value for name, value in options.items() if name not in EXECUTION}
        _list(list(read_study(study, settings, trust_code=True).listing()))
    else:
        print_study(recombine.sweep(study, **options))


def _list(runs: list[dict[str, Any]]) -> None:
    common = {name: value for name, value in runs[0].items() if all(run.get(name) == value for run in runs)}
    print(
        f"{len(runs):,} run{'s' * (len(runs) > 1)} with "
        + " ".join(f"{n}={flat(v)}" for n, v in common.items())
    )
    for run in runs if len(runs) > 1 else ():
        print(" ".join(f"{name}={flat(value)}" for name, value in run.items() if name not in common))
