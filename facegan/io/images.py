"""Photos as a viewer shows them: upright, 8-bit RGB."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps

from facegan.errors import InputError
from facegan.io.atomic import write_atomically

PHOTO_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".webp", ".avif", ".tif", ".tiff", ".bmp", ".gif", ".ppm", ".pgm")
ImageLike = Any  # a path, a PIL image, or an array or tensor


def read_image(path: Path) -> np.ndarray:
    """(H, W, 3) uint8."""
    with _opened(path) as stored:
        return _from_pillow(stored)


def photo_size(path: Path) -> tuple[int, int]:
    """Height and width, without decoding the picture."""
    with _opened(path) as stored:
        on_its_side = stored.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        return stored.size if on_its_side else (stored.height, stored.width)


def as_rgb(image: ImageLike) -> np.ndarray:
    """(H, W, 3) uint8. Arrays and tensors are grey, RGB or RGBA, with channels last or first; floats go from 0 to 1."""
    if isinstance(image, str | os.PathLike):
        return read_image(Path(image).expanduser())
    if isinstance(image, Image.Image):
        return _from_pillow(image)
    array = np.asarray(image.detach().cpu() if hasattr(image, "detach") else image)
    array = array[..., None] if array.ndim == 2 else array
    if array.ndim == 3 and array.shape[2] > 4 >= array.shape[0]:
        array = array.transpose(1, 2, 0)
    if array.ndim != 3 or array.shape[2] > 4 or not array.size or array.dtype.kind not in "uif":
        raise InputError(f"an image must be a path, a PIL image or an (H, W, 3) array, not {array.dtype} {array.shape}")
    array = _eight_bit(array)
    if array.shape[2] == 3:
        return np.ascontiguousarray(array)
    return _from_pillow(Image.fromarray(array[..., 0] if array.shape[2] == 1 else array))


def encode_image(image: np.ndarray, kind: str) -> bytes:
    """`kind` is PNG or JPEG."""
    encoded = BytesIO()
    Image.fromarray(image).save(encoded, kind, quality=92, compress_level=3)
    return encoded.getvalue()


def write_png(path: Path, image: np.ndarray) -> None:
    write_atomically(path, encode_image(image, "PNG"))


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as stored:
            yield stored
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} can't be read as an image ({error})") from error


def _from_pillow(image: Image.Image) -> np.ndarray:
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion clips these instead of scaling them
        values = np.asarray(image)
        image = Image.fromarray(_eight_bit(values if image.mode == "F" else values.astype(np.uint16)))
    if image.has_transparency_data:  # what lies under a transparent pixel is not part of the picture
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def _eight_bit(array: np.ndarray) -> np.ndarray:
    if array.dtype == np.uint8:
        return array
    if array.dtype == np.uint16:
        return (array >> 8).astype(np.uint8)
    low, high = array.min(), array.max()
    if not (low >= -0.2 and high <= 256):  # resampling overshoots a little; normalising goes far below 0
        raise InputError(f"an image's values must go from 0 to 1, or to 255; these go from {low:g} to {high:g}")
    return (array * (255 if array.dtype.kind == "f" and high < 2 else 1) + 0.5).clip(0, 255).astype(np.uint8)
