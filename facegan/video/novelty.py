"""Telling what has appeared from nowhere from a signer's hands and clothes, which were close by a frame ago."""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import product

import cv2
import numpy as np

from facegan.geometry.window import Window
from facegan.landmarks.protocol import FaceBox
from facegan.landmarks.pyramid import Pyramid

# A difference is the root mean square of a patch less its best match, in standard deviations of the frame.
POSSIBLY_NEW = 0.55  # nearly every face that wasn't there is over this difference, and few hands are
SURELY_NEW = 0.7
_LEAST_CHANGE = 0.35  # likewise, where nothing is allowed to have moved
_PATCH_DEVIATIONS = 1.5  # a faint patch is measured in so many of its own instead
_LEAST_DEVIATION = 20  # levels of 255; with less, noise would be new
_PATCH_SIDES = 1.2  # of a box
_QUARTER = 6  # pixels, along half a patch. Each quarter is matched by itself, since a hand changes shape
_HAND_SPEED = 18  # sides of the signer's face box a second
_HAND_TRAVEL = (0.6, 2.5)  # likewise: the least and the most that is allowed for between two frames
_MEAN = np.full((1, 3), 1 / 3)  # of the channels
_SAMPLES = 5  # across a face, in the pictures whose plain difference shows where to look


class Novelty:
    """Compares one frame with the one before it."""

    _now: Pyramid
    _time: float

    def __init__(self, now: Pyramid, time: float, last: Novelty | None) -> None:
        """`last` is the frame before's. Nothing is new in a first frame, or in one of another size."""
        self._before = last._now if last and np.array_equal(last._now.size, now.size) else None
        self._now, self._time = now, time
        self._travel = float(np.clip(_HAND_SPEED * (time - last._time if last else 0), *_HAND_TRAVEL))

    def is_new(self, box: FaceBox, signer: FaceBox, difference: float) -> bool:
        """Whether `box` is that far from all that the hand of `signer` could have come from."""
        if self._before is None:
            return False
        size, zoom = 2 * _QUARTER, 2 * _QUARTER / (_PATCH_SIDES * box.side)
        patch = self._now.cut(Window(box.centre, size / zoom, 0, size), mirror_edges=True)
        quarters = [patch[top:, left:][:_QUARTER, :_QUARTER] for top, left in product((0, _QUARTER), repeat=2)]
        deviation = np.clip(_PATCH_DEVIATIONS * cv2.meanStdDev(patch)[1].mean(), _LEAST_DEVIATION, self._deviation)
        allowed, errors = patch.size * (difference * deviation) ** 2, [math.inf] * len(quarters)
        for reach in (_QUARTER // 2, math.ceil(self._travel * signer.side * zoom)):  # the first is quick, and enough
            wider = size + 2 * reach
            around = self._before.cut(Window(box.centre, wider / zoom, 0, wider), mirror_edges=True)
            for index in np.argsort(errors)[::-1]:
                best = float(cv2.matchTemplate(around, quarters[index], cv2.TM_SQDIFF).min())
                errors[index] = min(errors[index], best)
                if sum(errors) < allowed:
                    return False
        return True

    def most_changed(self, places: np.ndarray, side: float) -> Iterator[FaceBox]:
        """Boxes of `side` pixels that may be `POSSIBLY_NEW`, within `places` (h, w), a map of the frame."""
        if self._before is None or not places.any():
            return
        cell = self._now.size[0] / places.shape[1]
        left, top, *size = cell * np.array(cv2.boundingRect(places))
        step = side / _SAMPLES
        to_image = np.array([[step, 0, left - side], [0, step, top - side]])
        width, height = (math.ceil(length / step) + 2 * _SAMPLES for length in size)
        now, before = (one.warp(to_image, width, height) for one in (self._now, self._before))
        change = cv2.blur(
            cv2.transform(np.square(cv2.absdiff(now, before), dtype=np.float32), _MEAN), (_SAMPLES, _SAMPLES)
        )
        to_places = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        change[cv2.warpAffine(places, to_image / cell, (width, height), flags=to_places) == 0] = 0
        is_peak = change == cv2.dilate(change, np.ones((_SAMPLES, _SAMPLES), np.uint8))
        for y, x in np.argwhere(is_peak & (change > (_LEAST_CHANGE * self._deviation) ** 2)):
            yield FaceBox(to_image @ [x, y, 1], side)

    @cached_property
    def _deviation(self) -> float:
        assert self._before is not None
        thumbnail = self._before.scaled(min(1, 60 / self._before.size.min()))
        return max(float(cv2.meanStdDev(thumbnail)[1].mean()), _LEAST_DEVIATION)
