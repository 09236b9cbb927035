"""A page is passed on to others, so it holds no absolute path."""

import os
import re
from pathlib import Path

import pandas as pd

from recombine.core.settings.layers import PATHS

_FOLDERS = re.compile(r"""(?<![^\s'"=`])(?:/|[A-Za-z]:\\)(?:[^/\\'"\n]*[^/\\'"\s][/\\])+""")


def without_folders(text: str) -> str:
    """'Cannot read /home/me/a.csv' as 'Cannot read a.csv'."""
    return _FOLDERS.sub("", text)


def with_short_paths(results: pd.DataFrame) -> pd.DataFrame:
    """The settings that are paths, by their names."""
    for name in {*PATHS, "encoder"}.intersection(results):
        paths = [
            cell for cell in results[name].unique() if isinstance(cell, str) and Path(cell).is_absolute()
        ]
        if paths:
            short = dict(zip(paths, last_parts(list(map(Path, paths))), strict=True))
            results = results.assign(**{name: results[name].replace(short)})
    return results


def last_parts(paths: list[Path]) -> list[str]:
    """As few of their last parts as tell the paths apart."""
    for count in range(1, max(len(path.parts) for path in paths) + 1):
        names = ["/".join(path.parts[1:][-count:]) for path in paths]
        if len(set(names)) == len(paths):
            break
    return names


def command_folder(page: Path) -> Path:
    """Where the page's commands are run: the working folder if the page lies in or beside it, else the page's own."""
    here, folder = Path.cwd().resolve(), page.parent.resolve()
    return here if _are_near(here, folder) and folder.is_relative_to(here.parent) else folder


def path_from(here: Path, run: Path, stand_in: str = "RUN") -> Path:
    """A way through the root would spell the whole path, so the reader fills that in."""
    run = run.resolve()
    return Path(os.path.relpath(run, here) if _are_near(here, run) else stand_in)


def _are_near(first: Path, second: Path) -> bool:
    return first.parts[:2] == second.parts[:2]
