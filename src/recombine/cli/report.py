from pathlib import Path
from typing import Annotated, Any

import typer

import recombine
from recombine.cli.options import command


@command(shared=["baseline", "overwrite"], common={"baseline"})
def app(
    folders: Annotated[list[Path], typer.Argument(help="Folders of runs, studies or scored predictions.")],
    out: Annotated[Path | None, typer.Option(help="The page to write, or its folder.")] = None,
    published: Annotated[
        Path | None, typer.Option(help="A CSV of published scores to show beside these.")
    ] = None,
    **options: Any,
) -> None:
    """Build one offline page from stored results. Of several folders, print the joint table too."""
    from recombine.page.summary import summarize
    from recombine.runs.results import read_results

    page = recombine.report(*folders, out=out, published=published, **options)
    if len(folders) > 1:
        print(f"{summarize(read_results(folders), options['baseline'])}\n")
    print(f"Page: {page}")
