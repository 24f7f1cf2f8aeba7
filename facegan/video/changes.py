"""Which parts of a frame show something that hasn't been searched for faces yet."""

from typing import NamedTuple

import cv2
import numpy as np

SAMPLES_PER_FACE = 10  # pixels across the smallest face, in the pictures that a `ChangeDetector` is given
_BLOCKS_PER_FACE = 5  # a block is 2 × 2 of those pixels
_LEAST_CHANGE = 6  # levels of 255 in black
_RELATIVE_CHANGE = 0.06  # of the brightness, in addition
_EDGE_TOLERANCE = 0.25  # of the contrast round a block, in addition, since motion is known only to the nearest pixel
_LEAST_BLOCKS = 5  # of the 25 that the smallest face covers; fewer are noise
_LEAST_NEW_BLOCKS = 10  # likewise; fewer are the edge of something that has moved, and are searched at the next refresh
_LEAST_CONTRAST = 14  # levels of 255 across the smallest face; a flatter part, such as a wall, shows none
_LEAST_MOVING_BLOCKS = 70  # of the 225 round a block; a smaller thing is searched again rather than followed
_SMALLEST_FLOW = 32  # blocks along each side, below which motion isn't estimated
_FINEST_FLOW = 1  # halvings of the blocks at which motion is estimated; with none it costs more than it saves
_FLOW_MARGIN = 16  # blocks round what has changed
_NEIGHBOURS = np.ones((3, 3), np.uint8)


class Changes(NamedTuple):
    """Maps of a frame's blocks."""

    changed: np.ndarray  # (h, w) uint8: 1 where it differs from the frame before, or has slowly come to
    unsearched: np.ndarray  # (h, w) uint8: 1 where it is to be searched now
    motion: np.ndarray  # (h, w, 2) float32: how far each block has come since the frame before, in blocks


class ChangeDetector:
    """For one scale of one video. Call it on each frame in turn.

    It keeps a reference picture of everything as it looked when it was last searched, and moves that along with the
    optical flow. Whatever the reference doesn't explain is new. A slow change adds up until it is.
    """

    def __init__(self) -> None:
        self._reference: np.ndarray = np.empty((0, 0, 3), np.uint8)
        self._refreshed: np.ndarray = self._reference  # each block as it was when a refresh last took it in
        self._flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)

    def __call__(self, picture: np.ndarray, refresh: bool) -> Changes:
        """
        Args:
            picture: (H, W, 3) uint8: the frame, at `SAMPLES_PER_FACE`.
            refresh: whether all that has moved since the last refresh is to be searched again too.
        """
        picture = cv2.copyMakeBorder(picture, 0, len(picture) % 2, 0, picture.shape[1] % 2, cv2.BORDER_REPLICATE)
        blocks = _halved(picture)
        motion, unsearched = np.zeros((*blocks.shape[:2], 2), np.float32), np.zeros(blocks.shape[:2], np.uint8)
        if picture.shape != self._reference.shape:
            self._reference, self._refreshed = picture, blocks
            return Changes(unsearched + 1, _has_contrast(blocks), motion)
        allowed = cv2.convertScaleAbs(blocks, alpha=_RELATIVE_CHANGE, beta=_LEAST_CHANGE)
        changed = _differing(blocks, _halved(self._reference), allowed)
        changed &= _count_near(changed) >= _LEAST_BLOCKS
        if changed.any():
            # Noise changes specks all over the picture, and estimating motion costs by the area.
            if (moving := _count_near(changed, 3 * _BLOCKS_PER_FACE) >= _LEAST_MOVING_BLOCKS).any():
                area = _area_round(moving.view(np.uint8))
                motion[area] = self._follow(blocks[area], changed[area], area)
            area = _area_round(changed)
            expected = _halved(self._reference[_doubled(area)])
            unsearched[area] = _unexplained(blocks[area], expected, allowed[area], _LEAST_NEW_BLOCKS)
        if refresh:
            unsearched |= (moved := _unexplained(blocks, self._refreshed, allowed, _LEAST_BLOCKS))
            cv2.copyTo(blocks, moved, self._refreshed)
        # The search takes in a margin round these blocks, so their neighbours are searched as well.
        searched = cv2.dilate(unsearched, _NEIGHBOURS, iterations=_BLOCKS_PER_FACE // 2)
        cv2.copyTo(
            picture, cv2.resize(searched, picture.shape[1::-1], interpolation=cv2.INTER_NEAREST), self._reference
        )
        return Changes(changed, unsearched & _has_contrast(blocks) if unsearched.any() else unsearched, motion)

    def _follow(self, blocks: np.ndarray, changed: np.ndarray, area: tuple[slice, slice]) -> np.ndarray:
        """Moves the `area` of the reference onto `blocks` round what has `changed`. Returns that motion (h, w, 2)."""
        reference = self._reference[_doubled(area)]
        if min(blocks.shape[:2]) < _SMALLEST_FLOW:
            return np.zeros((*blocks.shape[:2], 2), np.float32)
        self._flow.setFinestScale(_FINEST_FLOW)
        now, before = (cv2.cvtColor(one, cv2.COLOR_RGB2GRAY) for one in (blocks, _halved(reference)))
        flow = self._flow.calc(now, before, None)  # type: ignore[call-overload]
        steps = cv2.multiply(flow, (2, 2, 0, 0), dtype=cv2.CV_16S)
        steps = cv2.copyTo(steps, cv2.dilate(changed, _NEIGHBOURS, iterations=2))
        # Whole pixels are copied, since interpolation would blur the reference a little more in every frame.
        sources = cv2.resize(steps, reference.shape[1::-1], interpolation=cv2.INTER_NEAREST)
        relative = cv2.INTER_NEAREST | cv2.WARP_RELATIVE_MAP
        reference[:] = cv2.remap(reference, sources, None, relative, borderMode=cv2.BORDER_REPLICATE)
        return steps * np.float32(-0.5)


def _differing(blocks: np.ndarray, others: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """(h, w) uint8: 1 in each block that differs by more than is `allowed`."""
    return _exceeding(cv2.subtract(cv2.absdiff(blocks, others), allowed), 0)


def _exceeding(blocks: np.ndarray, level: int) -> np.ndarray:
    """(h, w) uint8: 1 in each block that is above `level` in any channel."""
    return (cv2.inRange(blocks, (0, 0, 0), (level,) * 3) == 0).view(np.uint8)


def _unexplained(blocks: np.ndarray, expected: np.ndarray, allowed: np.ndarray, least_blocks: int) -> np.ndarray:
    """(h, w) uint8: 1 where at least `least_blocks` nearby differ by more than the flicker of an edge."""
    contrast = cv2.min(_local_range(blocks), _local_range(expected))
    tolerance = cv2.addWeighted(contrast, _EDGE_TOLERANCE, allowed, 1, 0)
    return (_count_near(_differing(blocks, expected, tolerance)) >= least_blocks).view(np.uint8)


def _has_contrast(blocks: np.ndarray) -> np.ndarray:
    """(h, w) uint8: 1 in each block that may be part of a face."""
    ranges = cv2.morphologyEx(blocks, cv2.MORPH_GRADIENT, np.ones((_BLOCKS_PER_FACE,) * 2, np.uint8))
    return _exceeding(ranges, _LEAST_CONTRAST)


def _count_near(flags: np.ndarray, side: int = _BLOCKS_PER_FACE) -> np.ndarray:
    """For each block, how many are set in the square of `side` blocks round it."""
    return cv2.boxFilter(flags, -1, (side, side), normalize=False)


def _local_range(blocks: np.ndarray) -> np.ndarray:
    return cv2.morphologyEx(blocks, cv2.MORPH_GRADIENT, _NEIGHBOURS)


def _area_round(changed: np.ndarray) -> tuple[slice, slice]:
    left, top, width, height = cv2.boundingRect(changed)
    rows, columns = (
        slice(max(0, first - _FLOW_MARGIN), first + length + _FLOW_MARGIN)
        for first, length in ((top, height), (left, width))
    )
    return rows, columns


def _halved(picture: np.ndarray) -> np.ndarray:
    return cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def _doubled(area: tuple[slice, slice]) -> tuple[slice, ...]:
    return tuple(slice(2 * span.start, 2 * span.stop) for span in area)
