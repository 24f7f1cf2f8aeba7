"""Photos as a viewer shows them: upright, 8-bit RGB."""

from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from facegan.errors import InputError
from facegan.io.atomic import write_atomically


def read_image(path: Path) -> np.ndarray:
    """(H, W, 3) uint8."""
    try:
        with Image.open(path) as stored:
            image = ImageOps.exif_transpose(stored)
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} can't be read as an image ({error})") from error
    if image.mode.startswith("I;16"):  # Pillow's own conversion clips these instead of scaling them
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return np.asarray(image.convert("RGB"))


def write_png(path: Path, image: np.ndarray) -> None:
    encoded = BytesIO()
    Image.fromarray(image).save(encoded, "PNG")
    write_atomically(path, encoded.getvalue())
