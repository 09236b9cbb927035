"""Images are decoded once into a memory-mapped array; after that a batch is one indexing operation."""

import hashlib
import math
import shutil
from abc import abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from recombine.core.errors import InputError
from recombine.core.files import cache_root, cached, digest, read_json, remove, write_json, write_text
from recombine.core.settings import DataSettings
from recombine.core.store import Inputs, Rows, Store
from recombine.data.inputs.files.cells import content_hash
from recombine.data.inputs.images.copies import near_copies, thumbnail_side
from recombine.data.inputs.images.pixels import Pixels

# Networks read images at up to this side. Larger ones are mostly photographs.
SCENE_SIDE = 64
_TRIED_IMAGES = 5
# For an encoder: the side of a square of as many pixels, and the longer side over the shorter.
_DETAILED_SIDE, _MOST_OBLONG = 168, 3


@dataclass(frozen=True, eq=False)
class ImageInputs(Inputs):
    """Some `rows` of `pixels` [all rows, H, W, C]."""

    pixels: Pixels
    rows: Rows

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, positions: Rows) -> Pixels:
        return self.pixels[self.rows[positions]]

    def ready(self, batch: Any) -> Any:
        return as_floats(batch)


def as_floats(images: Any) -> Any:
    """A tensor of bytes [B, H, W, C] as floats [B, C, H, W] in 0..1, laid out channels-last."""
    return images.float().div_(255).permute(0, 3, 1, 2)


def image_size(preparation: dict[str, Any]) -> tuple[int, int]:
    """The height and the width that a model reads."""
    return preparation.get("height", preparation["side"]), preparation.get("width", preparation["side"])


def form_name(preparation: dict[str, Any]) -> str:
    """For a cache folder: 64x3, 80x60x3, or 64x1-4095."""
    shape = "x".join(map(str, [*dict.fromkeys(image_size(preparation)), preparation["channels"]]))
    return f"{shape}-{preparation['white']}" if "white" in preparation else shape


class ImageStore(Store):
    """`location` names the source, so that its old cache can go when its contents change."""

    modality = "image"

    def __init__(self, location: str, count: int) -> None:
        self.location = location
        self.count = count

    @abstractmethod
    def survey(self) -> tuple[list[tuple[int, int]], int]:
        """The height and the width of some images, and 1 channel or 3."""

    def white(self) -> float | None:
        """Where images have more than 8 bits, the value that stands for white in them."""
        return None

    def _kept_white(self, measure: Callable[[], float | None]) -> float | None:
        """Measuring reads every pixel, so it is done once for each stamp."""
        name = f"images/{self.cache_folder('white').name}"
        folder = cached(name, lambda draft: write_json(draft / "white.json", {"white": measure()}))
        return read_json(folder / "white.json")["white"]

    def _depth(self) -> dict[str, Any]:
        return {} if (white := self.white()) is None else {"white": white}

    def natural_form(self) -> tuple[int, int]:
        """The images' own longest side, and their channels."""
        sizes, channels = self.survey()
        return max(map(max, sizes)), channels

    def _checksum_of(self, files: Iterable[Path | IO[bytes] | None]) -> str:
        """Of the files' bytes, which are read once for each stamp."""
        name = f"checksums/{digest(self.location, self.stamp())}"
        folder = cached(name, lambda draft: write_text(draft / "sum", digest(*map(content_hash, files))))
        return (folder / "sum").read_text()

    def sample_hash(self) -> str:
        return self.stamp()

    def preparation(self, settings: DataSettings, rows: Rows) -> dict[str, Any]:
        side, channels = self.natural_form()
        return {"side": settings.image_size or min(side, SCENE_SIDE), "channels": channels} | self._depth()

    def detailed_preparation(self, settings: DataSettings, rows: Rows) -> dict[str, Any]:
        """In the images' usual proportions, and at their usual size unless that is large."""
        sizes, channels = self.survey()
        aspect = np.clip(np.exp(np.median(np.log([h / w for h, w in sizes]))), 1 / _MOST_OBLONG, _MOST_OBLONG)
        shape = np.array([aspect**0.5, aspect**-0.5])
        mean_side = min(np.median([(h * w) ** 0.5 for h, w in sizes]), _DETAILED_SIDE)
        scale = settings.image_size / shape.max() if settings.image_size else mean_side
        height, width = (max(round(float(side)), 1) for side in scale * shape)
        oblong = {"height": height, "width": width} if height != width else {}
        return {"side": max(height, width), "channels": channels} | oblong | self._depth()

    def copies(self, rows: Rows, other: Store, among: Rows) -> NDArray[np.bool_]:
        """Kept in the cache, since every run of a study asks."""
        if not isinstance(other, ImageStore):
            return super().copies(rows, other, among)

        def search(folder: Path) -> None:
            np.save(folder / "copies.npy", self._search_copies(rows, other, among))

        key = digest(rows.tobytes(), other.location, other.stamp(), among.tobytes())
        return np.load(cached(f"images/{self.cache_folder(f'copies-{key}').name}", search) / "copies.npy")

    def _search_copies(self, rows: Rows, other: "ImageStore", among: Rows) -> NDArray[np.bool_]:
        (side, channels), (other_side, other_channels) = self.natural_form(), other.natural_form()
        form = {"side": thumbnail_side(min(side, other_side)), "channels": max(channels, other_channels)}
        (readable, images), (_, originals) = (
            self._open_readable(rows, form | self._depth()),
            other._open_readable(among, form | other._depth()),
        )
        found = near_copies(images, originals) if len(images) and len(originals) else slice(0)
        return np.isin(rows, readable[found])

    def _open_readable(self, rows: Rows, form: dict[str, Any]) -> tuple[Rows, Inputs]:
        """`score` and `audit` also take a table whose images are elsewhere."""
        try:
            return rows, self.open(rows, form)
        except InputError:
            rows = np.setdiff1d(rows, list(self.problems(rows)))
            return rows, self.open(rows, form)

    def cache_folder(self, form: str) -> Path:
        """The place of these images in one form. Those of their earlier contents are removed."""
        source, version = digest(self.location), self.stamp()
        for folder in (cache_root() / "images").glob(f"{source}-*"):
            if not folder.name.startswith(f"{source}-{version}-"):
                remove(folder)
        return cache_root() / "images" / f"{source}-{version}-{form}"

    def decoded(self, preparation: dict[str, Any], build: Callable[[Path], None]) -> Path:
        """The folder into which `build` writes pixels.npy the first time."""
        return cached(f"images/{self.cache_folder(form_name(preparation)).name}", build)

    def describe(self, settings: DataSettings) -> str:
        first = np.arange(min(self.count, _TRIED_IMAGES))
        if len(problems := self.problems(first)) == len(first):
            return f", of which the first cannot be read ({problems[0]})"
        form = self.preparation(settings, first)
        white = f", where white is {form['white']:,}" if "white" in form else ""
        return f", read as {form['side']} x {form['side']} {'grey' if form['channels'] == 1 else 'colour'}{white}"


def write_array(path: Path, shape: tuple[int, ...], blocks: Iterable[Pixels]) -> None:
    """A `.npy` of bytes, by plain writes: on a full disk these fail, where a memory map would crash."""
    size, free = math.prod(shape), shutil.disk_usage(path.parent).free
    if size > free:
        raise InputError(
            f"{shape[0]:,} images of {shape[1]} pixels need {size / 1e9:,.1f} GB in {cache_root()}, where "
            f"{free / 1e9:,.1f} GB are free. Lower --image-size, or point RECOMBINE_CACHE at a larger disk."
        )
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "|u1", "fortran_order": False, "shape": shape})
        for block in blocks:
            file.write(np.ascontiguousarray(block).data)


def map_array(path: Path) -> Pixels:
    return np.asarray(np.load(path, mmap_mode="r"))


def identity(content: bytes) -> int:
    """A 64-bit hash of an image's pixels, the same whether it came from a file or from an array."""
    return int.from_bytes(hashlib.blake2b(content, digest_size=8).digest(), signed=True)
