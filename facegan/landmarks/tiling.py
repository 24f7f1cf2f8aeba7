"""Cutting the parts of an image that are to be searched into tiles."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from facegan.geometry.window import turned_axes
from facegan.landmarks.pyramid import Pyramid
from facegan.landmarks.yunet import View

_CELL = 4  # pixels of a tile: the grid on which tiles are laid out
_LARGEST_TILE = 160  # cells along a side, which fill one of the detector's sheets
_WELL_FILLED = 0.6  # the share of a rectangle that is wanted, above which its margins would eat what a cut saves

Rectangle = tuple[int, int, int, int]  # left, top, width and height, in cells


def tiles(pyramid: Pyramid, zoom: float, angle: float, margin: int, wanted: np.ndarray) -> Iterator[View]:
    """Views that together hold the `wanted` parts of an image.

    Args:
        pyramid: the image.
        zoom: the tiles' pixels to one of the image's.
        angle: radians by which the tiles are turned.
        margin: pixels of a tile, of context round what is wanted.
        wanted: (h, w) uint8, a map of the whole image at any resolution, with 1 where it is to be searched.
    """
    if not wanted.any():
        return
    axes = turned_axes(angle) / zoom
    corners = (np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * pyramid.size) @ np.linalg.inv(axes).T
    to_image = np.column_stack([axes, axes @ (corners.min(0) + 0.5) - 0.5])
    counts = (np.ptp(corners, axis=0) / _CELL).round().clip(1).astype(int)
    cells = _cells(wanted, to_image, pyramid.size, counts)
    reach = math.ceil(margin / _CELL)
    for left, top, width, height in _covering(cells, 0, 0, reach):
        first, last = np.array([[left - reach, top - reach], [left + width + reach, top + height + reach]])
        first, last = first.clip(0) * _CELL, np.minimum(last, counts) * _CELL
        own = np.column_stack([axes, to_image @ [*first, 1]])
        yield View(pyramid.warp(own, *(last - first).tolist()), own)


def _cells(wanted: np.ndarray, to_image: np.ndarray, size: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The map `wanted` of an image of `size`, resampled to the `counts` (2,) of cells of the turned image."""
    from_cells = to_image @ [[_CELL, 0, (_CELL - 1) / 2], [0, _CELL, (_CELL - 1) / 2], [0, 0, 1]]
    to_map = (from_cells + np.array([0, 0, 0.5])) * (wanted.shape[1::-1] / size)[:, None] - [0, 0, 0.5]
    # On a map that is finer than the cells, a speck could otherwise fall between their centres.
    width = math.ceil(math.sqrt(2) * math.hypot(*to_map[0, :2]))
    grown = cv2.dilate(wanted, np.ones((width, width), np.uint8))
    return cv2.warpAffine(grown, to_map, counts.tolist(), flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP)


def _covering(cells: np.ndarray, left: int, top: int, reach: int) -> list[Rectangle]:
    """Rectangles that hold the set `cells`, whose corner is at `left` and `top`. They are cut wherever that pays."""
    x, y, width, height = cv2.boundingRect(cells)
    if not width:
        return []
    cells, whole = cells[y : y + height, x : x + width], (left + x, top + y, width, height)
    length = max(width, height)
    pieces = math.ceil(length / (_LARGEST_TILE - 2 * reach))
    if pieces == 1 and (length <= 3 * reach or cv2.countNonZero(cells) > _WELL_FILLED * cells.size):
        return [whole]
    cut = length * (pieces // 2) // pieces or length // 2
    if width > height:
        parts = _covering(cells[:, :cut], left + x, top + y, reach)
        parts += _covering(cells[:, cut:], left + x + cut, top + y, reach)
    else:
        parts = _covering(cells[:cut], left + x, top + y, reach)
        parts += _covering(cells[cut:], left + x, top + y + cut, reach)
    return [whole] if pieces == 1 and _area([whole], reach) <= _area(parts, reach) else parts


def _area(rectangles: list[Rectangle], reach: int) -> int:
    return sum((width + 2 * reach) * (height + 2 * reach) for _, _, width, height in rectangles)
