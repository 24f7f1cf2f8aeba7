"""Changes of tone that make up for YuNet's blind spots. Each takes and gives (H, W, 3) uint8 RGB.

It hardly fires on a small face that is in deep shadow, or that is grey or oddly lit in a colourful scene.
"""

import cv2
import numpy as np

_SKIN_TINT = (1.15, 0.95, 0.82)  # gains of red, green and blue
_SHADOW_WINDOW = 17  # pixels, over which the brightness is averaged
_SHADOW_OFFSET = 12  # levels of 255, which keeps black from being amplified without limit
_MID_GREY = 135  # levels of 255, to which shadows are lifted
_DARK_GAIN = 3


def skin_tinted(levels: np.ndarray) -> np.ndarray:
    """A tone curve `levels` (256,) -> a table (1, 256, 3) for `cv2.LUT` that also turns grey into a skin's colour."""
    return np.outer(levels, _SKIN_TINT).clip(0, 255).astype(np.uint8)[None]


_TINT = skin_tinted(np.arange(256))
_BRIGHT_TINT = skin_tinted(np.minimum(_DARK_GAIN * np.arange(256), 255))


def as_filmed(picture: np.ndarray) -> np.ndarray:
    return picture


def shadows_lifted(picture: np.ndarray) -> np.ndarray:
    brightness = cv2.blur(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), (_SHADOW_WINDOW,) * 2)
    divisor = np.minimum(brightness, _MID_GREY) + _SHADOW_OFFSET
    return cv2.divide(picture, cv2.cvtColor(divisor, cv2.COLOR_GRAY2RGB), scale=_MID_GREY + _SHADOW_OFFSET)


def lifted_in_skin_tone(picture: np.ndarray) -> np.ndarray:
    return cv2.LUT(_grey(shadows_lifted(picture)), _TINT)


def brightened_in_skin_tone(picture: np.ndarray) -> np.ndarray:
    return cv2.LUT(_grey(picture), _BRIGHT_TINT)


def _grey(picture: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
