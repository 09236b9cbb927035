from pathlib import Path
from typing import Annotated, Any

import typer

import recombine
from recombine.api.split import fold_path
from recombine.cli.options import COMMON, Config, DataArgument, Overwrite, command
from recombine.core.errors import listed
from recombine.core.settings import DataSettings, SplitSettings
from recombine.core.settings.layers import read_config
from recombine.splits.split import Split


@command(DataSettings, SplitSettings, without=["split"], common=COMMON | {"c", "hard", "folds"})
def app(
    data: DataArgument = None,
    out: Annotated[
        Path | None,
        typer.Option(help="The table to write, by default split.csv; with --folds, a folder, folds/."),
    ] = None,
    seed: Annotated[int | None, typer.Option(help="The split's seed; the same as --split-seed.")] = None,
    config: Config = None,
    overwrite: Overwrite = False,
    **settings: Any,
) -> None:
    """Give every row a part: train, valid, valid-ood, test or unused."""
    out = out or Path(
        "folds" if settings.get("folds") or (config and "folds" in read_config(config)) else "split.csv"
    )
    made = recombine.split(data, out=out, overwrite=overwrite, seed=seed, config=config, **settings)
    for each, path in (
        [(fold, fold_path(out, fold)) for fold in made] if isinstance(made, list) else [(made, out)]
    ):
        _print(each, path)


def _print(made: Split, path: Path) -> None:
    from recombine.page.held_out import describe_rule

    print(f"{made.rule} split of {len(made.parts):,} rows, written to {path}")
    for part, count in made.counts.items():
        if count:
            print(f"  {part:<10}{count:>10,}  {count / len(made.parts):6.1%}")
    for factor, levels in made.details.get("hard", {}).items():
        print(f"  hard {factor}: {listed(levels) or 'none'}")
    if made.details.get("hard"):
        print(describe_rule(made.rule, made.details))
