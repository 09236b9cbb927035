"""Images in files of their own, whole or cropped to a box."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from recombine.core.errors import InputError
from recombine.core.files import digest, read_json, write_json
from recombine.core.settings import DataSettings
from recombine.core.store import Inputs, Rows
from recombine.data.inputs.files.cells import Files
from recombine.data.inputs.images.boxes import Boxes
from recombine.data.inputs.images.pixels import (
    Pixels,
    Size,
    decode,
    deep_values,
    fit,
    is_deep,
    is_grey,
    is_unit_range,
    opened,
    own_limits,
    sides,
    upright,
    upright_size,
    white_of_set,
)
from recombine.data.inputs.images.store import (
    ImageInputs,
    ImageStore,
    as_floats,
    identity,
    image_size,
    map_array,
    write_array,
)

IMAGE_ENDINGS = (".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
_SURVEYED = 2000  # headers read to choose the size and the channels
_GLIMPSED = 8
_MOST_THREADS, _SMALL = 8, 128 * 128
# The size, the channels and the white in which images are read.
Form = tuple[Size, int, float | None]


class FileStore(ImageStore):
    """Turn `cache` off for images seen once. `whole` says that a model is to pass over the table's boxes."""

    block_rows = 256

    def __init__(
        self, files: Files, boxes: Boxes | None = None, cache: bool = True, whole: bool = False
    ) -> None:
        super().__init__(files.location, len(files))
        self.files, self.boxes, self.cache, self.whole = files, boxes, cache, whole
        if boxes and boxes.rival is not None:
            self.boxes = boxes.fitting({row: size[::-1] for row, (size, _) in self._headers.items()})
        self._last: tuple[Any, Image.Image] | None = None
        self._wanted: Form | None = None
        self._kept: dict[tuple[int, Form | None], Pixels] = {}

    def stamp(self) -> str:
        return self._with_boxes(self.files.stamp)

    def checksum(self) -> str:
        def file(row: int) -> Path | IO[bytes] | None:
            with suppress(InputError):
                return self.files.file(row)
            return None

        return self._with_boxes(self._checksum_of(map(file, range(self.count))))

    def _with_boxes(self, hashed: str) -> str:
        return (
            digest(hashed, self.boxes.corners.tobytes(), self.boxes.sizes.tobytes()) if self.boxes else hashed
        )

    @cached_property
    def _headers(self) -> dict[int, tuple[tuple[int, int], str]]:
        """The size and the mode of some rows' files."""
        headers = {}
        for row in range(0, self.count, -(-self.count // _SURVEYED)):
            with suppress(InputError), opened(self.files.file(row)) as image:
                headers[row] = upright_size(image), image.mode
        return headers

    def survey(self) -> tuple[list[tuple[int, int]], int]:
        sizes = []
        for row, (size, _) in self._headers.items():
            with suppress(InputError):
                left, top, right, bottom = (
                    self.boxes.pixels(row, size[::-1]) if self.boxes else (0, 0, *size[::-1])
                )
                sizes.append((bottom - top, right - left))
        return sizes or [(1, 1)], 1 if all(is_grey(mode) for _, mode in self._headers.values()) else 3

    def preparation(self, settings: DataSettings, rows: Rows) -> dict[str, Any]:
        return super().preparation(settings, rows) | ({"whole": True} if self.whole else {})

    def detailed_preparation(self, settings: DataSettings, rows: Rows) -> dict[str, Any]:
        return super().detailed_preparation(settings, rows) | ({"whole": True} if self.whole else {})

    def white(self) -> float | None:
        deep = any(is_deep(mode) for _, mode in self._headers.values())
        return self._kept_white(self._measure_white) if deep else None

    def _measure_white(self) -> float | None:
        whites = []
        for row in range(self.count):
            with suppress(InputError), opened(self.files.file(row)) as image:
                if is_deep(image.mode):
                    brightest, floats = float(deep_values(image).max()), image.mode == "F"
                    whites += [] if is_unit_range(brightest, floats) else [white_of_set(brightest, floats)]
        return max(whites, default=None)

    def open(self, rows: Rows, preparation: dict[str, Any]) -> Inputs:
        form = size, channels, _ = _form(preparation)
        if not self.cache:
            return _Uncached(self, rows, form)

        def decode_all(folder: Path) -> None:
            problems: dict[int, str] = {}
            images = self._decoded(np.arange(self.count), form, problems)
            write_array(folder / "pixels.npy", (self.count, *sides(size), channels), images)
            write_json(folder / "problems.json", {"problems": list(problems.items())})

        folder = self.decoded(preparation, decode_all)
        problems = dict(read_json(folder / "problems.json")["problems"])
        if np.isin(rows, list(problems)).any():
            raise self.files.refusal(problems, "images")
        return ImageInputs(map_array(folder / "pixels.npy"), rows)

    def sample_hash(self) -> str:
        return digest(self.identities(np.linspace(0, self.count - 1, _GLIMPSED, dtype=np.int64)).tolist())

    def prefetch(self, preparation: dict[str, Any]) -> None:
        self._wanted = _form(preparation)

    def problems(self, rows: Rows) -> dict[int, str]:
        """Finding them means decoding, so a block of images that a model is about to read is kept for it."""
        keeps = self._wanted and not self.cache and len(rows) <= self.block_rows
        problems: dict[int, str] = {}
        images = list(self._decoded(rows, self._wanted if keeps and self._wanted else (1, 1, None), problems))
        pairs = zip(rows.tolist(), images, strict=True) if keeps else ()
        self._kept = {(row, self._wanted): image for row, image in pairs if row not in problems}
        return problems

    def _picture(self, row: int, white: float | None) -> Image.Image:
        """Upright, and cropped. A picture is decoded once for its objects, which mostly follow each other."""
        file = self.files.file(row)
        key, last = (file if isinstance(file, Path) else self.files.names[row], white), self._last
        if not (last and last[0] == key):
            with opened(file) as image:
                last = key, upright(image, white).copy()
        if not self.boxes:
            return last[1]
        self._last = last
        return last[1].crop(self.boxes.pixels(row, last[1].size))

    def pixels(self, row: int, form: Form) -> Pixels:
        if (kept := self._kept.get((row, form))) is not None:
            return kept
        size, channels, white = form
        try:
            if self.boxes:
                return fit(self._picture(row, white), size, channels)
            return decode(self.files.file(row), size, channels, white)
        except InputError as error:
            raise InputError(f"{self.files.names[row]}: {error}".removeprefix(": ")) from error

    def _decoded(self, rows: Rows, form: Form, problems: dict[int, str]) -> Iterator[Pixels]:
        """The rows' images. An unreadable one is added to `problems`, and its empty slot is never handed out."""

        def attempt(row: int) -> Pixels | InputError:
            try:
                return self.pixels(row, form)
            except InputError as error:
                return error

        size, channels, _ = form
        blank = np.zeros((*sides(size), channels), np.uint8)
        for start in range(0, len(rows), self.block_rows):
            some = rows[start : start + self.block_rows].tolist()
            with own_limits(), ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
                results = list((pool.map if self._repays_threads(some[0]) else map)(attempt, some))
            for row, result in zip(some, results, strict=True):
                if isinstance(result, InputError):
                    problems[row] = str(result)
                yield blank if isinstance(result, InputError) else result

    def _repays_threads(self, row: int) -> bool:
        """On small files they only take turns, and each would decode a picture again for its objects."""
        with suppress(InputError), opened(self.files.file(row)) as image:
            return not self.boxes and image.width * image.height > _SMALL
        return False

    def identities(self, rows: Rows) -> NDArray[np.int64]:
        def content(row: int) -> bytes:
            with suppress(InputError):
                picture = self._picture(row, None)
                return (picture.convert("RGB") if picture.mode == "P" else picture).tobytes()
            return f"unreadable {self.files.names[row]} {row}".encode()

        return np.array([identity(content(row)) for row in rows.tolist()], np.int64)


def _form(preparation: dict[str, Any]) -> Form:
    return image_size(preparation), preparation["channels"], preparation.get("white")


@dataclass(frozen=True)
class _Uncached(Inputs):
    """Files that are decoded as they are taken."""

    store: FileStore
    rows: Rows
    form: Form

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, positions: Rows) -> Pixels:
        return np.stack([self.store.pixels(row, self.form) for row in self.rows[positions].tolist()])

    def ready(self, batch: Any) -> Any:
        return as_floats(batch)
