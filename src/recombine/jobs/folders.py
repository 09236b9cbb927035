"""Where results go, without losing what is there."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from recombine.errors import InputError
from recombine.files import PathLike, remove


def new_folder(data: object) -> Path:
    """The first free name of the form runs/DATA-N."""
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


def refuse_overwriting(out: Path, *inputs: PathLike | None) -> None:
    if any(given is not None and out.resolve() == Path(given).resolve() for given in inputs):
        raise InputError(f"--out {out} would overwrite this command's own input. Choose another name.")
