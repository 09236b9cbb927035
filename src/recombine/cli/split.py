from pathlib import Path
from typing import Annotated, Any

import typer

import recombine
from recombine.cli.options import Config, DataArgument, command
from recombine.errors import listed
from recombine.settings import DataSettings, SplitSettings


@command(DataSettings, SplitSettings, without=["split"])
def app(
    data: DataArgument = None,
    out: Annotated[Path, typer.Option(help="The table to write; a .json goes beside it.")] = Path(
        "split.csv"
    ),
    seed: Annotated[int | None, typer.Option(help="The split's seed; the same as --split-seed.")] = None,
    config: Config = None,
    **settings: Any,
) -> None:
    """Give every row a part: train, valid, valid-ood, test or unused."""
    made = recombine.split(data, out=out, seed=seed, config=config, **settings)
    print(f"{made.rule} split of {len(made.parts):,} rows, written to {out}")
    for part, count in made.counts.items():
        if count:
            print(f"  {part:<10}{count:>10,}  {count / len(made.parts):6.1%}")
    for factor, levels in made.details.get("hard", {}).items():
        print(f"  hard {factor}: {listed(levels) or 'none'}")
