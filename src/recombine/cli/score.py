import json
from pathlib import Path
from typing import Annotated, Any

import typer

import recombine
from recombine.cli.options import DataArgument, Json, command
from recombine.cli.printing import measures_table
from recombine.core.settings import DataSettings
from recombine.runs.folder import PAGE


@command(DataSettings, shared=["by", "config", "overwrite"])
def app(
    data: DataArgument = None,
    split: Annotated[
        Path | None,
        typer.Option(help="A table with the columns row and part. Default: every row is a test row."),
    ] = None,
    predictions: Annotated[
        Path | None, typer.Option(help="A table with the columns row and pred_TARGET. Default: DATA's own.")
    ] = None,
    key: Annotated[
        str | None, typer.Option(help="The column that joins the two tables, in place of row.")
    ] = None,
    as_json: Json = False,
    out: Annotated[Path | None, typer.Option(help="Also write a folder with the scores and a page.")] = None,
    **options: Any,
) -> None:
    """Score anyone's predictions on a split, or a deployed model's on every row."""
    parts = recombine.score(data, split=split, predictions=predictions, key=key, out=out, **options)
    print(json.dumps(parts, indent=1) if as_json else measures_table(parts))
    if out and not as_json:
        print(f"Page: {out / PAGE}")
