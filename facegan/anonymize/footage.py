"""The grain, blur and haze of a video, measured on a face, so that a donor can be given the same."""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from facegan.anonymize.atlas import load_atlas
from facegan.anonymize.face_view import FaceView
from facegan.anonymize.portraits import shipped_portraits
from facegan.anonymize.skin_light import BROWS, EYES, LIPS, SIZE, edge_distance_mm, from_log, plain_skin

_DARKEST = 0.02  # the quantile of the pixels of the eyes, which stands for black
_MAX_HAZE = 0.45  # with more, brows and lips would be hard to read
_BLURS_MM = np.linspace(0, 2.4, 7)  # with more, so would lids and gaze
_FINE_AND_COARSE_MM = (2, 6)  # the scales whose contrasts are compared
_BLACK_IN_CLEAR_FOOTAGE = 0.2  # of the skin's brightness


class Footage(NamedTuple):
    grain: float  # the standard deviation of the noise, in grey levels
    blur_mm: float  # the standard deviation of the blur, on the face
    haze: float  # the share of the skin's brightness that even black has

    @classmethod
    def of(cls, image: np.ndarray, view: FaceView) -> Footage:
        """From one frame, and the face in it."""
        brightness = from_log(view.texture).mean(2)
        eyes = view.pixels[view.hull(view.mesh[np.ravel(EYES)])].mean(1)
        black = np.quantile(eyes, _DARKEST) / (np.median(brightness[plain_skin() == 1]) + 1) if len(eyes) else 0
        haze = np.clip(black - _BLACK_IN_CLEAR_FOOTAGE, 0, _MAX_HAZE)
        blur_mm = np.interp(-_sharpness(view.texture[..., 1]), -_portrait_sharpness(), _BLURS_MM)
        return cls(_grain(image, view), float(blur_mm), float(haze))


def _grain(image: np.ndarray, view: FaceView) -> float:
    """From the finest detail on the face, by a median so that its features don't count."""
    reach = int(np.clip(view.window.side / 5, 2, 64))
    left, top = (view.window.centre - reach).clip(0, np.array(image.shape[1::-1]) - 1).astype(int)
    patch = image[top : top + 2 * reach, left : left + 2 * reach, 1].astype(np.float32)
    second_difference = np.array([1, -2, 1], np.float32)
    response = cv2.sepFilter2D(patch, -1, second_difference, second_difference)
    return 1.48 * float(np.median(abs(response))) / 6  # the filter multiplies white noise by 6


def _sharpness(brightness: np.ndarray) -> float:
    """Of a texture (SIZE, SIZE): the contrast of the features' fine detail, over that of their coarse detail."""
    fine, coarse = ((brightness - _blurred(brightness, mm))[_features()].std() for mm in _FINE_AND_COARSE_MM)
    return float(fine / (coarse + 1e-6))


def _blurred(brightness: np.ndarray, sigma_mm: float) -> np.ndarray:
    return cv2.GaussianBlur(brightness, (0, 0), sigma_mm * len(brightness) / load_atlas().side_mm)


@cache
def _portrait_sharpness() -> np.ndarray:
    """The portraits' mean sharpness, after each of the blurs and that of `FaceView.texture`."""
    textures = [one.features[..., 1] for one in shipped_portraits()]
    return np.array(
        [
            np.mean([_sharpness(cv2.resize(_blurred(one, np.hypot(mm, 1)), (SIZE, SIZE))) for one in textures])
            for mm in _BLURS_MM
        ]
    )


@cache
def _features() -> np.ndarray:
    return (load_atlas().distance_mm([*EYES, *BROWS, LIPS], SIZE) < 3) & (edge_distance_mm() > 12)
