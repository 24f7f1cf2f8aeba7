"""Noise, soft edges and colours that the materials share. Colours are linear RGB."""

from functools import cache

import numpy as np
from scipy.ndimage import gaussian_filter

_TILE = 512
_TEXELS_PER_BLOB = 8


def noise(random: np.random.Generator, u: np.ndarray, v: np.ndarray) -> np.ndarray:
    """Smooth noise with unit variance and blobs about 1 wide; a new pattern on every call."""
    row, column = (float(start) for start in random.integers(_TILE, size=2))
    rows = (v * _TEXELS_PER_BLOB + row).astype(np.int32) & (_TILE - 1)
    columns = (u * _TEXELS_PER_BLOB + column).astype(np.int32) & (_TILE - 1)
    return _noise_tile().take(rows * _TILE + columns)


def ramp(x: np.ndarray, start: float, end: float) -> np.ndarray:
    """0 at `start`, rising smoothly to 1 at `end`."""
    t = ((x - float(start)) / float(end - start)).clip(0, 1)
    return t * t * (3 - 2 * t)


def paint(colours: np.ndarray, colour: np.ndarray, cover: np.ndarray) -> None:
    """Blend `colour` (3,) over `colours` (3, P) in place, by `cover` (P,)."""
    colours += (colour[:, None] - colours) * cover


def linear(*srgb: float) -> np.ndarray:
    """8-bit sRGB -> (3,) linear."""
    return (np.array(srgb, np.float32).clip(0, 255) / 255) ** 2.2


def any_colour(random: np.random.Generator) -> np.ndarray:
    """(3,): usually muted, as clothes and walls are."""
    saturation = random.beta(1, 2.2)
    return linear(*(random.uniform(15, 255) * (1 - saturation * random.random(3))))


def along_palette(palette: list[tuple[int, int, int]], position: float) -> np.ndarray:
    """The colour at `position`, from 0 to 1, along a list of sRGB colours."""
    stops = np.linspace(0, 1, len(palette))
    return linear(*(float(np.interp(position, stops, channel)) for channel in zip(*palette, strict=True)))


@cache
def _noise_tile() -> np.ndarray:
    white = np.random.default_rng(0).normal(size=(_TILE, _TILE))
    smooth = gaussian_filter(white, _TEXELS_PER_BLOB / 2.5, mode="wrap")
    return (smooth / smooth.std()).astype(np.float32).ravel()
