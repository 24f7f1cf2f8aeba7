"""Whether a mask or dark glasses hide part of a face.

The tracker's occlusion map can't tell: what is worn for a whole video is learnt as part of the face. This looks at one
frame, and asks whether there are lips and eyes where the landmarks put them.
"""

from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from facegan.facemodel.landmarks import LANDMARK_COUNT, LEFT_EYE, RIGHT_EYE
from facegan.geometry.window import Window, angle_of_down
from facegan.video.frontal import faces_camera
from facegan.video.records import OCCLUDED, TrackedFace

_SIZE = 96  # pixels across the view of the face
_SMALLEST_FACE = 32  # pixels; a smaller one's lips can't be judged
_LEAST_LIP_REDNESS = -0.1
_LEAST_LIP_CONTRAST = 0.045
_LEAST_EYE_BRIGHTNESS = -0.9
_DOWN = np.linspace(0, 1, 13)[:, None]  # the rows of a grid of samples
_ACROSS = np.linspace(-0.5, 0.5, 7)[:, None]  # and its columns
_UNDER_MASK = [*range(3, 14), *range(31, 36), *range(48, 68)]
_UNDER_GLASSES = [*RIGHT_EYE, *LEFT_EYE]


class _Measures(NamedTuple):
    """Colours are logarithms of ratios, so that none depends on the exposure or on the skin's own colour."""

    lip_redness: float  # of the lips over the skin between the brows
    lip_contrast: float  # between the mouth's rows, in brightness and redness
    eye_brightness: float  # of the skin under the brighter eye over that of the nose and brow


def with_coverings(image: np.ndarray, face: TrackedFace) -> TrackedFace:
    """`face`, marked as occluded if it wears a mask or dark glasses, with no confidence in the points under them."""
    if face.points is None or len(face.points) != LANDMARK_COUNT or not faces_camera(face.points):
        return face
    if np.linalg.norm(face.points[8] - face.points[27]) < 0.75 * _SMALLEST_FACE:
        return face
    found, hidden = _measure(image, face.points), np.zeros(LANDMARK_COUNT, bool)
    hidden[_UNDER_MASK] = found.lip_redness < _LEAST_LIP_REDNESS or found.lip_contrast < _LEAST_LIP_CONTRAST
    hidden[_UNDER_GLASSES] = found.eye_brightness < _LEAST_EYE_BRIGHTNESS
    if not hidden.any() or (face.status == OCCLUDED and face.point_confidence is None):
        return face
    confidence = np.ones(LANDMARK_COUNT, np.float32) if face.point_confidence is None else face.point_confidence
    return replace(face, status=OCCLUDED, point_confidence=confidence * ~hidden)


def _measure(image: np.ndarray, points: np.ndarray) -> _Measures:
    down = points[8] - points[27]
    window = Window(points[[27, 57]].mean(0), 1.5 * float(np.linalg.norm(down)), angle_of_down(down), _SIZE)
    colours, points = np.log(window.cut(image, True, 3).astype(np.float32) + 12), window.from_photo(points)
    channels = np.dstack([colours.mean(2), colours[..., 0] - colours[..., 1]])  # brightness and redness

    def sampled(places: np.ndarray) -> np.ndarray:
        """(R, C, 2) -> (R, C, 2)."""
        return cv2.remap(channels, places.astype(np.float32), None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)

    def grid(middle: np.ndarray, across: np.ndarray, low: float, high: float) -> np.ndarray:
        """The colours on rows from `low` to `high` pixels below `middle`, each of which spans `across`."""
        rows = (low + _DOWN * (high - low)) * [0, 1]
        return sampled(middle + rows[:, None] + _ACROSS * across)

    def median(patch: np.ndarray) -> np.ndarray:
        return _row_medians(patch.reshape(1, -1, 2))[0]

    corners, half = points[54] - points[48], (points[57, 1] - points[51, 1]) / 2
    eyes = [(points[eye].mean(0), points[eye[3]] - points[eye[0]]) for eye in (list(RIGHT_EYE), list(LEFT_EYE))]
    skin = median(grid(points[[21, 22]].mean(0), np.array([8, 0]), -8, 4))
    mouth = grid(points[[51, 57]].mean(0), 0.5 * corners, -half - 5, half + 5)
    rows = _row_medians(mouth)
    lips, rows = rows[3:-3], rows - rows[0] - _DOWN * (rows[-1] - rows[0])  # less the shading
    under_eye = max(median(grid(centre, across, 3, 7))[0] for centre, across in eyes)
    nose = median(grid(points[30], np.array([8, 0]), -8, 0))
    return _Measures(
        float(lips[:, 1].max() - skin[1]),
        float(rows[:, 0].std() + 3 * rows[:, 1].std()),
        float(under_eye - min(skin[0], nose[0])),
    )


def _row_medians(patch: np.ndarray) -> np.ndarray:
    """(R, C, 2) with C odd -> (R, 2). `np.median` spends ten times as long on checks."""
    return np.sort(patch, axis=1)[:, patch.shape[1] // 2]
