"""Hair painted on the scalp: as the photos show it, and in its usual colour where they don't."""

import cv2
import numpy as np

from facegan.facemodel.render.patterns import ramp
from facegan.inference.blending import RunningMean, blended, enlarged, feathered
from facegan.inference.head.skin_maps import SkinMaps
from facegan.inference.projection import Projection

_MIN_SAMPLES = 8
_SMOOTH_SIZE = 64
_SMOOTH_SIGMA = 8  # in texels of that size
_USUAL_COLOUR_WEIGHT = 0.025
_STRAND_CONTRAST = 0.13
_LIKE_SKIN = (0.12, 0.3)  # the relative differences from the skin's colour between which a scalp stops being bald


class Scalp:
    def __init__(self, maps: SkinMaps) -> None:
        self._maps, self._samples = maps, [np.empty((0, 3), np.float32)]
        self._photos = RunningMean(np.zeros(maps.pattern.shape, np.uint8))

    def add(self, projection: Projection, samples: np.ndarray) -> None:
        """One view, and colours (P, 3) from all over its scalp."""
        self._samples.append(samples[_is_natural(*samples.T)])
        channels = cv2.split(cv2.resize(projection.colours, projection.seen.shape[::-1], interpolation=cv2.INTER_AREA))
        is_natural = _is_natural(*(channel.astype(np.float32) for channel in channels))
        trust = feathered(projection.seen * is_natural * self._maps.near_hair)
        self._photos.add(projection.colours, trust * projection.quality**6, trust)

    def painted_over(self, skin: np.ndarray, tone: np.ndarray, bare: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`skin` (H, W, 3) uint8 with hair, and where that is, (H, W). `bare` (h, w) is where the photos show skin."""
        colour, hairiness = _hair_colour(np.concatenate(self._samples), tone)
        shading = cv2.merge([1 + hairiness * _STRAND_CONTRAST * self._maps.strands] * 3)
        strands = cv2.multiply(enlarged(self._continued(colour, tone), skin), shading, dtype=cv2.CV_8U)
        cover = self._maps.hair_cover * enlarged(1 - bare, skin)
        return blended(skin, self._photos.over(strands), cover), cover * hairiness

    def _continued(self, colour: np.ndarray, tone: np.ndarray) -> np.ndarray:
        """A small picture of the smooth colour of the photos' hair, settling to its usual `colour` away from there."""
        small, coverage, depth = (
            cv2.resize(values, (_SMOOTH_SIZE, _SMOOTH_SIZE), interpolation=cv2.INTER_NEAREST)
            for values in (self._photos.mean, self._photos.coverage, self._maps.into_hair_mm)
        )
        is_hair = np.linalg.norm(small - colour, axis=2) < 0.8 * np.linalg.norm(small - tone, axis=2)
        weight = (coverage * is_hair * (depth > 0))[..., None]
        sums = np.dstack([small * weight, weight])
        sums = cv2.GaussianBlur(sums + sums[:, ::-1], (0, 0), _SMOOTH_SIGMA)
        return (sums[..., :3] + _USUAL_COLOUR_WEIGHT * colour) / (sums[..., 3:] + _USUAL_COLOUR_WEIGHT)


def _hair_colour(samples: np.ndarray, tone: np.ndarray) -> tuple[np.ndarray, float]:
    """Colours seen on the scalp, (P, 3) -> the hair's (3,), and from 0 for a bald head to 1."""
    if len(samples) < _MIN_SAMPLES:
        return tone * np.array([0.36, 0.34, 0.34], np.float32), 1.0
    difference = np.linalg.norm(samples - tone, axis=1) / np.linalg.norm(tone)
    difference *= np.where(samples.sum(1) > tone.sum(), 0.5, 1)  # brighter than skin is more often shine than hair
    unlike_skin = difference >= 0.55 * np.quantile(difference, 0.85)  # a high forehead isn't the colour of the hair
    hairiness = float(ramp(np.median(difference[unlike_skin]), *_LIKE_SKIN))
    return np.median(samples[unlike_skin], axis=0), hairiness


def _is_natural(red: np.ndarray, green: np.ndarray, blue: np.ndarray) -> np.ndarray:
    """Hair and skin lie between grey and orange. Sky, leaves and most hats don't."""
    return (green < 1.08 * red + 6) & (blue < 1.12 * green + 12) & (red < 2.1 * green + 20)
