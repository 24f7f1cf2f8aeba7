"""Skin taken from portraits, as maps over the front of the mean head."""

import cv2
import numpy as np

from facegan.facemodel.render.patterns import ramp

MAP_SIZE = 384  # texels along each side
TEXELS_PER_MM = 1.6
MAP_ORIGIN_MM = np.array([-120, -90], np.float32)  # x and y of the first texel, in the head frame
_BROW_Y = -16  # millimetres
_ROW = 1024  # OpenCV samples a grid, so a list of points is folded into rows this long


def sample_skin(random: np.random.Generator, maps: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """A new blend of `maps` (S, size, size, 3) at (P,) places on the mean head: (3, P) log colour ratios.

    The brows, the middle of the face and the mouth each come from their own pair of portraits.
    """
    heights = np.arange(MAP_SIZE, dtype=np.float32) / TEXELS_PER_MM + MAP_ORIGIN_MM[1]
    below_eyes, below_nose = ramp(heights, 12, 24), ramp(heights, 50, 58)
    first = random.integers(len(maps))
    blend = np.zeros_like(maps[0])
    for band in (1 - below_eyes, below_eyes - below_nose, below_nose):
        inside, other, share = np.flatnonzero(band), random.integers(len(maps)), random.beta(0.4, 0.4)
        rows = slice(inside[0], inside[-1] + 1)
        pair = share * maps[first, rows] + (1 - share) * maps[other, rows, ::-1]
        blend[rows] += band[rows, None, None] * pair
    # Brows are thicker or thinner, and every feature strays a little from the shape under it.
    near_brow = np.exp(-(((y - _BROW_Y) / 8) ** 2).clip(max=20))
    side, stray = abs(x), random.uniform(0.2, 0.9)
    y = y + near_brow * (random.normal(0, 1) + (y - _BROW_Y) * random.uniform(-0.6, 0.3))
    across, down = (stray * _smooth_field(random, side, y) for _ in range(2))
    x, y = (x + across * np.tanh(x / 8)) * random.choice([-1, 1]), y + down
    texels = [(axis - origin) * TEXELS_PER_MM for axis, origin in zip((x, y), MAP_ORIGIN_MM, strict=True)]
    grid = [np.pad(axis, (0, _ROW - len(x) % _ROW)).reshape(-1, _ROW).astype(np.float32) for axis in texels]
    return cv2.remap(blend, grid[0], grid[1], cv2.INTER_LINEAR).reshape(-1, 3)[: len(x)].T


def _smooth_field(random: np.random.Generator, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """(P,) of about unit spread, changing over some 15 mm. Unlike `patterns.noise` it has no steps to tear an edge."""
    waves = random.normal(0, [0.11, 0.11, 10], (6, 3)).astype(np.float32)
    return np.sin(waves[:, :1] * x + waves[:, 1:2] * y + waves[:, 2:]).sum(0) / np.float32(np.sqrt(len(waves) / 2))
