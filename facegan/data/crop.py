"""The upright square round a face that the generator looks at."""

import numpy as np

from facegan.facemodel.landmarks import LEFT_EYE, OUTER_LIPS, RIGHT_EYE
from facegan.geometry.window import Window, angle_of_down, turned_axes

_FOREHEAD = 0.3  # added above the landmarks, as a share of their height
_MARGIN = 1.08


class Crop(Window):
    @classmethod
    def around(cls, landmarks: np.ndarray, size: int) -> Crop:
        """`landmarks` (68, 2). Upright is from the mouth to the eyes, which holds in profile too."""
        angle = angle_of_down(landmarks[OUTER_LIPS].mean(0) - landmarks[[*RIGHT_EYE, *LEFT_EYE]].mean(0))
        upright = landmarks @ turned_axes(angle)
        low, high = upright.min(0), upright.max(0)
        low[1] -= _FOREHEAD * (high[1] - low[1])
        return cls(turned_axes(angle) @ (low + high) / 2, float(_MARGIN * (high - low).max()), angle, size)
