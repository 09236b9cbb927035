"""Unpacking zip and tar files without trusting them."""

import errno
import re
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from recombine import limits
from recombine.errors import InputError

Member = tuple[str, int, Callable[[], IO[bytes] | None]]


def unpack(archive: Path, folder: Path, wanted: str) -> None:
    """Copy into `folder` the members in whose paths the regular expression `wanted` is found."""
    total = 0
    try:
        for count, (name, size, open_member) in enumerate(_members(archive), 1):
            path = PurePosixPath(name.replace("\\", "/"))
            if path.is_absolute() or ".." in path.parts or ":" in name:
                raise InputError(f"{archive} is refused: its member {name!r} points outside its folder.")
            total += size
            _check_size(archive, total, count)
            if re.search(wanted, str(path)) and not path.name.startswith("."):
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                source = open_member()
                assert source is not None
                with source, (folder / path).open("wb") as copy:
                    shutil.copyfileobj(source, copy)
    except (OSError, EOFError, RuntimeError, tarfile.TarError, zipfile.BadZipFile, zlib.error) as error:
        if getattr(error, "errno", None) == errno.ENOSPC:
            raise
        raise InputError(f"{archive} is damaged, or is no zip or tar archive. Get it again.") from error


def _members(archive: Path) -> Iterator[Member]:
    with archive.open("rb") as file:
        is_zip = file.read(2) == b"PK"
    if is_zip:
        with zipfile.ZipFile(archive) as zipped:
            files = [info for info in zipped.infolist() if not info.is_dir()]
            _check_size(archive, sum(info.file_size for info in files), len(files))
            yield from ((info.filename, info.file_size, partial(zipped.open, info)) for info in files)
        return
    with tarfile.open(archive) as tar:
        for member in tar:
            if member.isfile():
                yield member.name, member.size, partial(tar.extractfile, member)
            elif not member.isdir():
                raise InputError(f"{archive} is refused: its member {member.name!r} is a link or a device.")
        # The checksum of a compressed tar comes last, and a cut one can end cleanly between members.
        assert tar.fileobj is not None
        tar.fileobj.read(2**20)


def _check_size(archive: Path, size: int, members: int) -> None:
    if size > limits.ARCHIVE_BYTES or members > limits.ARCHIVE_MEMBERS:
        raise InputError(
            f"{archive} is refused: it expands past the limit of {limits.ARCHIVE_BYTES >> 30} GiB "
            f"or {limits.ARCHIVE_MEMBERS:,} files."
        )
