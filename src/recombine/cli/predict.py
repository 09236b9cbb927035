from pathlib import Path
from typing import Annotated

import typer

import recombine
from recombine.cli.options import Device, InputArgument, InputColumn, Pattern, RunArgument, TrustCode, command


@command()
def app(
    run: RunArgument,
    data: InputArgument,
    out: Annotated[Path, typer.Option(help="The table to write: CSV, TSV, Parquet or xlsx.")] = Path(
        "predictions.csv"
    ),
    input: InputColumn = None,
    pattern: Pattern = None,
    interval: Annotated[
        float, typer.Option(help="The coverage of each number's low_ and high_ columns.")
    ] = 0.9,
    device: Device = "auto",
    trust_code: TrustCode = False,
) -> None:
    """Predict every row of the input, in order. A row that cannot be read stays, with the reason."""
    recombine.predict(
        run,
        data,
        out=out,
        input=input,
        pattern=pattern,
        interval=interval,
        device=device,
        trust_code=trust_code,
    )
    print(f"Predictions: {out}")
