"""Where results go, without losing what is there."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from recombine.errors import InputError, listed
from recombine.files import PathLike, remove
from recombine.settings.layers import read_config
from recombine.splits.storage import read_record

# All but environment.json, which is written first, and so may stand alone after a kill.
RUN_FILES = (
    "config.toml", "evidence.json", "history.jsonl", "metrics.json", "model.json",
    "model.safetensors", "report.html", "results.csv", "split.csv", "split.json", "trace.npz",
)  # fmt: skip


def new_folder(data: object, config: PathLike | None = None) -> Path:
    """The first free name of the form runs/DATA-N."""
    if data is None and config:
        data = read_config(Path(config)).get("data")
    data = data if isinstance(data, str | os.PathLike) else "table"
    stem = re.sub(r"[^\w-]+", "-", Path(str(data)).name.split(".")[0]) or "run"
    return next(folder for number in count(1) if not (folder := Path("runs", f"{stem}-{number}")).exists())


@contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Be the only process that writes in this folder."""
    from filelock import FileLock, Timeout

    lock = FileLock(folder / ".lock")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"Another process is writing to {folder}. Wait for it, or choose another --out."
        ) from None
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from error
    try:
        for abandoned in folder.glob(".draft-*"):
            remove(abandoned)
        yield
    finally:
        lock.release()


def refuse_overwriting(out: Path, *inputs: object) -> None:
    """For a command that writes one file."""
    if out.is_dir():
        raise InputError(f"--out {out} is a folder. Name a file.")
    if any(
        isinstance(given, str | os.PathLike) and out.resolve() == Path(given).resolve() for given in inputs
    ):
        raise InputError(f"--out {out} would overwrite this command's own input. Choose another name.")
    if out.name in RUN_FILES and out.exists() and out.with_name("model.json").exists():
        raise InputError(f"--out {out} would overwrite a part of that run. Choose another name.")


def refuse_strangers(folder: Path, split: str | None) -> None:
    """For a command that fills a new folder. Only a split that we wrote, and that it uses, may be there."""
    ours = split and Path(split).resolve() == (folder / "split.csv").resolve() and read_record(Path(split))
    found = [
        name for name in RUN_FILES if (folder / name).exists() and not (ours and name.startswith("split."))
    ]
    if found:
        raise InputError(f"{folder} already holds {listed(found)} of something else. Choose another --out.")
