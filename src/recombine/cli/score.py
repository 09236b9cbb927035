import json
from pathlib import Path
from typing import Annotated, Any

import typer

import recombine
from recombine.cli.options import Config, DataArgument, Json, command
from recombine.cli.printing import measures_table
from recombine.settings import DataSettings


@command(DataSettings)
def app(
    split: Annotated[Path, typer.Option(help="A table with the columns row and part.")],
    predictions: Annotated[Path, typer.Option(help="A table with the columns row and pred_TARGET.")],
    data: DataArgument = None,
    as_json: Json = False,
    out: Annotated[Path | None, typer.Option(help="Also write a folder with the scores and a page.")] = None,
    config: Config = None,
    **settings: Any,
) -> None:
    """Score anyone's predictions on the validation and test rows."""
    parts = recombine.score(data, split=split, predictions=predictions, out=out, config=config, **settings)
    print(json.dumps(parts, indent=1) if as_json else measures_table(parts))
