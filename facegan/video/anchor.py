"""Keeping hold of a face that a hand hides from the landmarker, by the parts of it that still show."""

from dataclasses import dataclass, replace
from itertools import product

import cv2
import numpy as np

from facegan.geometry.window import Window
from facegan.landmarks.protocol import FaceBox

_PATCH = 12  # pixels of the picture, as are the next two
_STEP = 6
_REACH = 8  # how far the face may have moved
_FACE_SIZE = 36
_FACE_SIDES = 0.7  # of the face's box: the part that has no background in it
_LEAST_CONTRAST = 6  # levels of 255: a patch's standard deviation
_LEAST_CORRELATION = 0.85
_LEAST_PATCHES = 3  # that must agree on how the face has moved


@dataclass(frozen=True)
class Anchor:
    """A small picture of a face in plain view, and its landmarks then."""

    picture: np.ndarray  # (S, S) uint8 grey, with a margin of `_REACH`
    window: Window  # that shows the same now
    points: np.ndarray  # (68, 2) in the image frame, moved likewise

    @classmethod
    def of(cls, image: np.ndarray, points: np.ndarray) -> Anchor:
        box, size = FaceBox.round(points), _FACE_SIZE + 2 * _REACH
        window = Window(box.centre, _FACE_SIDES * box.side * size / _FACE_SIZE, box.angle, size)
        return cls(_grey(window, image), window, points)

    def found_in(self, image: np.ndarray) -> Anchor | None:
        """The anchor moved to where the face is in `image`, or None if too little of it shows."""
        now, shifts = _grey(self.window, image), []
        for top, left in product(range(0, _FACE_SIZE - _PATCH + 1, _STEP), repeat=2):
            patch = self.picture[top + _REACH :, left + _REACH :][:_PATCH, :_PATCH]
            around = now[top:, left:][: _PATCH + 2 * _REACH, : _PATCH + 2 * _REACH]
            _, correlation, _, place = cv2.minMaxLoc(cv2.matchTemplate(around, patch, cv2.TM_CCOEFF_NORMED))
            if correlation > _LEAST_CORRELATION and patch.std() > _LEAST_CONTRAST:
                shifts.append(np.subtract(place, _REACH))
        groups = ([other for other in shifts if abs(other - shift).max() <= 1] for shift in shifts)
        if len(agreed := max(groups, key=len, default=[])) < _LEAST_PATCHES:
            return None
        shift = self.window.axes(2) @ np.mean(agreed, axis=0) / self.window.zoom
        return Anchor(self.picture, replace(self.window, centre=self.window.centre + shift), self.points + shift)


def _grey(window: Window, image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(window.cut(image, most_samples=3), cv2.COLOR_RGB2GRAY)
