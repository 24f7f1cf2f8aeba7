"""Merging projected photos into one texture, and filling in what none of them shows.

Colour is split into two bands. The smooth one is averaged over all views and their mirror images, which evens out the
light and leaves no seam. The detail comes from the view that sees each texel best, or else from the other side.

Colours are (H, W, 3). Weights are smooth, so they are (h, w), at half that size.
"""

import cv2
import numpy as np

from facegan.geometry.filling import fill_gaps

_SMOOTH_SIZE = 96  # texels along each side of the smooth band
_SMOOTH_SIGMA = 2.2  # in those texels: about a centimetre
_SELECTIVITY = 10  # the power of a view's quality in its share of the detail
_DARK_OFFSET = 8  # keeps ratios of colours finite
_FEATHER = 1 / 130  # of the chart's width
_TONE_REACH = 4  # in the smooth band's texels: beyond what is seen, colour settles to the usual tone over this
_SHADING_REMOVED = 0.65  # of the smooth band's brightness variation, since a viewer lights the head again
_MAX_SHADING = 0.22  # as a logarithm: what is darker than that, such as a beard, stays dark
_DEFAULT_TONE = np.array([214, 180, 160], np.float32)  # if nothing is seen at all


class Blender:
    def __init__(self, pattern: np.ndarray, grain: np.ndarray) -> None:
        """Both are (H, W, 3) float32, and show wherever no photo does.

        Args:
            pattern: the expected colour, relative to the usual tone.
            grain: the detail, which is about 1.
        """
        self._pattern, self._grain = pattern, grain
        self._detail = RunningMean(grain)
        self._smooth = np.zeros((_SMOOTH_SIZE, _SMOOTH_SIZE, 3), np.float32)
        self._smooth_weight = np.zeros((_SMOOTH_SIZE, _SMOOTH_SIZE, 1), np.float32)

    @property
    def coverage(self) -> np.ndarray:
        """(h, w) from 0 to 1: what some view shows."""
        return self._detail.coverage

    def add(self, colours: np.ndarray, trust: np.ndarray, quality: np.ndarray) -> None:
        """One view: `colours` in uint8, how far each texel can be trusted, from 0 to 1, and how finely it shows."""
        trust = feathered(trust)
        relative = np.add(colours, _DARK_OFFSET, dtype=np.float32)
        relative /= self._pattern
        halved = cv2.resize(relative, trust.shape[::-1], interpolation=cv2.INTER_AREA)
        sums, weight = _smoothed(halved * cv2.merge([trust] * 3)), _smoothed(trust)[..., None]
        smooth = (sums + 1e-4 * _DEFAULT_TONE) / (weight + 1e-4)
        relative /= enlarged(smooth, relative)
        self._detail.add(relative, trust**3 * quality**_SELECTIVITY, trust)
        # A view's exposure is matched to those before it, on what they both show.
        shared = np.minimum(weight, self._smooth_weight) ** 2
        before = self._smooth / self._smooth_weight.clip(1e-6)
        gain = ((before * shared).sum((0, 1)) + 1) / ((smooth * shared).sum((0, 1)) + 1)
        self._smooth += gain * sums
        self._smooth_weight += weight

    @property
    def tone(self) -> np.ndarray:
        """(3,): the usual colour of what was seen."""
        weight = self._smooth_weight[..., 0]
        seen = weight > 0.5 * weight.max()
        colours = self._smooth[seen] / weight[seen, None] if seen.any() else _DEFAULT_TONE[None]
        by_brightness = colours[colours.sum(1).argsort()]
        return by_brightness[len(colours) // 3 : 1 + 4 * len(colours) // 5].mean(0)  # shadows and beards are left out

    def result(self) -> np.ndarray:
        """(H, W, 3) uint8."""
        sums, weight = (values + values[:, ::-1] for values in (self._smooth, self._smooth_weight))
        known = (2 * weight).clip(max=1)
        smooth = fill_gaps(sums / weight.clip(1e-6) * known, known)
        nearness = (2 * cv2.GaussianBlur(known, (0, 0), _TONE_REACH)).clip(max=1)[..., None] ** 2
        tone = self.tone
        deviation = np.log(smooth.clip(1) / tone)
        deviation -= (_SHADING_REMOVED * deviation.mean(2, keepdims=True)).clip(-_MAX_SHADING, _MAX_SHADING)
        smooth = tone * np.exp(nearness * deviation)
        colours = self._detail.over(self._grain)
        colours *= enlarged(smooth, colours)
        colours *= self._pattern
        return cv2.subtract(colours, (_DARK_OFFSET,) * 3, dtype=cv2.CV_8U)  # type: ignore[call-overload]


class RunningMean:
    """The weighted mean of pictures of a symmetric surface, each of which shows part of it."""

    def __init__(self, like: np.ndarray) -> None:
        """The pictures will have the shape (H, W, 3) and type of `like`, which is the mean until one is added."""
        self.mean = like
        self._weight, self.coverage = np.zeros((2, len(like) // 2, like.shape[1] // 2), np.float32)

    def add(self, picture: np.ndarray, weight: np.ndarray, coverage: np.ndarray) -> None:
        """`weight` (h, w) is its share in the mean, and `coverage` (h, w), from 0 to 1, is where it shows anything."""
        total = self._weight + weight
        self.mean = blended(picture, self.mean, self._weight / total.clip(1e-30)) if self._weight.any() else picture
        self._weight, self.coverage = total, np.maximum(self.coverage, coverage)

    def over(self, background: np.ndarray) -> np.ndarray:
        """A new picture: the mean where it shows, or else its mirror image, or else `background` (H, W, 3)."""
        mirrored = blended(background, cv2.flip(self.mean, 1), cv2.flip(self.coverage, 1))
        return blended(mirrored, self.mean, self.coverage)


def blended(below: np.ndarray, above: np.ndarray, opacity: np.ndarray) -> np.ndarray:
    """Two pictures (H, W, 3) of one type, with `above` laid over `below` by `opacity`, which may be smaller."""
    opacity, result = enlarged(opacity, below), below.copy()
    left, top, width, height = cv2.boundingRect((opacity > 0).view(np.uint8))
    if width:
        box = np.s_[top : top + height, left : left + width]
        cv2.blendLinear(below[box], above[box], 1 - opacity[box], opacity[box], result[box])
    return result


def enlarged(values: np.ndarray, like: np.ndarray) -> np.ndarray:
    """`values` in float32, at the height and width of `like`."""
    return cv2.resize(values.astype(np.float32, copy=False), like.shape[1::-1], interpolation=cv2.INTER_LINEAR)


def feathered(trust: np.ndarray) -> np.ndarray:
    """`trust` (h, w) with its edges softened, inward only."""
    reach = 2 * round(_FEATHER * trust.shape[1]) + 1
    blurred = cv2.blur(cv2.blur(trust, (reach, reach)), (reach, reach))
    return np.minimum((1.8 * blurred - 0.8).clip(0), 4 * trust)


def _smoothed(values: np.ndarray) -> np.ndarray:
    small = cv2.resize(values, (_SMOOTH_SIZE, _SMOOTH_SIZE), interpolation=cv2.INTER_AREA)
    return cv2.GaussianBlur(small, (0, 0), _SMOOTH_SIGMA)
