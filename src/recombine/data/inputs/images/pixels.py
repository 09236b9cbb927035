"""Any picture as upright bytes of the model's size and channels."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, ImageSequence, PngImagePlugin

from recombine.core import limits
from recombine.core.errors import InputError

Pixels = NDArray[np.uint8]
# A height and a width, or the side of a square.
Size = tuple[int, int] | int

# Pillow knows more, but some of the others run an outside program.
_FORMATS = ["PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM"]
FOREIGN_ENDINGS = (".heic", ".heif", ".avif", ".jxl", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".dcm")
_GREY = {"1", "L", "LA", "I", "F"}
_METADATA_BYTES = 64 * 2**20  # Pillow's own limit, of 1 MB, is below some colour profiles
# The values of white that cameras and scanners have, and how far above white resampling may leave a float.
_WHITES, _OVERSHOOT = [2**bits - 1 for bits in range(8, 33, 2)], 1.1


@contextmanager
def own_limits() -> Iterator[None]:
    """In place of Pillow's limits and warnings. These are global, so threads that open images run inside one more."""
    theirs = Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK
    Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK = None, _METADATA_BYTES
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK = theirs


@contextmanager
def opened(path: Path | IO[bytes]) -> Iterator[Image.Image]:
    """An image whose header has been read. Whatever goes wrong with it is an `InputError` of the reason."""
    try:
        with own_limits(), Image.open(path, formats=_FORMATS) as image:
            if image.width * image.height > limits.IMAGE_PIXELS:
                raise InputError(
                    f"{image.width:,} x {image.height:,} pixels is over the limit of {limits.IMAGE_PIXELS:,}"
                )
            yield image
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError("no such file") from error
    except Image.UnidentifiedImageError as error:
        if not isinstance(path, Path):
            raise InputError("not an image") from error
        if path.suffix.lower() in FOREIGN_ENDINGS:
            raise InputError(f"{path.suffix} is not read; convert it to PNG or JPEG") from error
        if path.suffix.lower() in (".tif", ".tiff") and path.stat().st_size:
            raise InputError("not a TIFF that can be read; save it as grey, or as RGB of 8 bits") from error
        raise InputError("not an image" if path.stat().st_size else "an empty file") from error
    except Exception as error:  # each of Pillow's decoders fails in its own way
        raise InputError(getattr(error, "strerror", None) or f"damaged: {error}") from error


def is_grey(mode: str) -> bool:
    return mode.split(";")[0] in _GREY


def is_deep(mode: str) -> bool:
    """Whether pixels have more than 8 bits."""
    return mode[0] in "IF"


def sides(size: Size) -> tuple[int, int]:
    return size if isinstance(size, tuple) else (size, size)


def decode(path: Path | IO[bytes], size: Size, channels: int, white: float | None = None) -> Pixels:
    """An image file as [height, width, channels]."""
    with opened(path) as image:
        least = 4 * max(sides(size))
        image.draft(None, (least, least))  # a large JPEG decodes much faster at a fraction of its size
        return fit(upright(image, white), size, channels)


def upright_size(image: Image.Image) -> tuple[int, int]:
    """The height and the width that `upright` would give. Only a JPEG's turn is known from its header."""
    turned = image.format in ("JPEG", "MPO") and image.getexif().get(ExifTags.Base.Orientation) in range(5, 9)
    return image.size if turned else (image.height, image.width)


def upright(image: Image.Image, white: float | None = None) -> Image.Image:
    """A file's picture the right way up, in 8 bits a channel. `white` is that of the model's deep images."""
    _refuse_pages(image)
    ImageOps.exif_transpose(image, in_place=True)
    if not is_deep(image.mode):
        return image
    values = deep_values(image)  # Pillow would clip these at 255
    brightest, floats = float(values.max()), image.mode == "F"
    if white is None or is_unit_range(brightest, floats):
        white = 65535 if image.mode.startswith("I;16") else full_scale(brightest, floats)
    elif is_overexposed(values, white):
        raise InputError(
            f"its pixels go up to {brightest:g}, and white was {white:g} in training; rescale it"
        )
    if values.min() < -0.25 * white:
        raise InputError(f"its pixels go down to {values.min():g}; rescale it so that black is 0")
    return Image.fromarray(to_bytes(values, 0, white))


def deep_values(image: Image.Image) -> NDArray:
    values = np.nan_to_num(np.asarray(image), posinf=0, neginf=0)
    tags = getattr(image, "tag_v2", {})
    unsigned = tags and tags.get(ExifTags.Base.SampleFormat, (1,))[0] == 1
    return (
        values.view(np.uint32) if image.mode == "I" and unsigned else values
    )  # Pillow takes them for signed


def _refuse_pages(image: Image.Image) -> None:
    """Smaller pages after the first are previews of it, as are a phone's further JPEGs."""
    pages, size = 1 if image.format == "MPO" else getattr(image, "n_frames", 1), image.size
    if pages > 1 and image.format == "TIFF":
        pages = sum(page.width >= size[0] or page.height >= size[1] for page in ImageSequence.Iterator(image))
        image.seek(0)
    if pages > 1:
        raise InputError(
            f"it holds {pages:,} pages or frames; save the one that is meant as a file of its own"
        )


def fit(image: Image.Image, size: Size, channels: int) -> Pixels:
    """The whole picture, on white where it is transparent, squeezed to [height, width, channels]."""
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    mode = "L" if channels == 1 else "RGB"
    image = image if image.mode == mode else image.convert(mode)
    height, width = sides(size)
    return np.asarray(image.resize((width, height), Image.Resampling.BILINEAR)).reshape(
        height, width, channels
    )


def full_scale(brightest: float, floats: bool) -> float:
    """The value that stands for white in pixels that reach `brightest`."""
    slack = 2 if floats else 1  # resampling leaves floats a little above white
    return next((peak for peak in (1, 255, 65535) if brightest <= peak * slack), brightest)


def white_of_set(brightest: float, floats: bool) -> float:
    """White for all images of a set that reaches `brightest`: 4,095 for 12 bits, in files of whatever depth."""
    return next((white for white in _WHITES if brightest <= white * (_OVERSHOOT if floats else 1)), brightest)


def is_unit_range(brightest: float, floats: bool) -> bool:
    """Floats up to 1 are shares of white, whatever other images count in."""
    return floats and full_scale(brightest, floats) == 1


def is_overexposed(values: NDArray, white: float) -> bool:
    """By more than a few hot pixels."""
    return bool(np.mean(values > white * _OVERSHOOT) > 0.01)


def to_bytes(values: NDArray, black: float, white: float) -> Pixels:
    if values.dtype in (np.uint8, np.bool_) and white in (1, 255):
        return values.view(np.uint8) * np.uint8(255) if white == 1 else values
    scaled = (values.astype(np.float32) - black) * (255 / (white - black))
    return np.clip(np.rint(scaled, out=scaled), 0, 255, out=scaled).astype(np.uint8)
