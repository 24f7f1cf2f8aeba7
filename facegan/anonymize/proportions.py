"""The proportions in which one ordinary face differs from another."""

from functools import cache

import numpy as np

from facegan.anonymize.atlas import load_atlas
from facegan.anonymize.skin_light import BROWS, EYES, LIPS
from facegan.landmarks import mesh_regions as regions

_DEVIATIONS = (0.5, 1.5)  # the range of a step, to either side: a population's spread, without its extremes
_MAX_DEVIATIONS = 2  # from the average of all the portraits: no step leads out beyond this
_LIP_MODES = slice(-2, None)  # their thicknesses
_MAX_LIP_DEVIATIONS = 1.5  # fuller lips than this look enlarged on many heads, and a donor must suit any
# Standard deviations. Those of the brows' height and slant are small, or a donor would seem to frown or to ask.
_FEATURES_SIZE = 0.025  # of all of them together, within the head's outline
_FEATURES_HEIGHT_MM = 1.5
_EYE_SPACING_MM = 1.3  # of each eye from the midline
_EYE_WIDTH = 0.04
_EYE_SLANT = 0.04  # radians
_BROW_HEIGHT_MM = 1.0
_BROW_SLANT = 0.035  # radians
_BROW_ARCH_MM = 0.9
_BROW_THICKNESS = 0.13
_NOSE_LENGTH_MM = 2.0
_NOSE_WIDTH = 0.06
_NOSE_BRIDGE_WIDTH = 0.12
_NOSE_TIP_WIDTH = 0.08
_NOSE_TIP_MM = 1.2  # up or down
_MOUTH_HEIGHT_MM = 1.5
_MOUTH_WIDTH = 0.04
_UPPER_LIP_THICKNESS = 0.12
_LOWER_LIP_THICKNESS = 0.1


def with_random_proportions(shape: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """An individual's version of `shape` (478, 3), an averaged face in the head frame."""
    modes = _modes()
    own = np.linalg.lstsq(modes.reshape(len(modes), -1).T, (shape - load_atlas().template)[:, :2].ravel())[0]
    steps = random.choice([-1, 1], len(modes)) * random.uniform(*_DEVIATIONS, len(modes))
    # Enlarging what is large already, or shrinking what is small, would make a caricature.
    steps = np.where(abs(own + steps) > _MAX_DEVIATIONS, -np.copysign(steps, own), steps)
    steps[_LIP_MODES] = np.minimum(steps, _MAX_LIP_DEVIATIONS - own)[_LIP_MODES]
    return shape + np.pad(np.tensordot(steps, modes, 1), ((0, 0), (0, 1)))


@cache
def _modes() -> np.ndarray:
    """(18, 478, 2): how far each point moves for one standard deviation of each proportion."""
    template, near = load_atlas().template, load_atlas().nearness
    x, y, none = template[:, 0], template[:, 1], np.zeros(len(template))
    features = near(np.concatenate([np.ravel(EYES), *BROWS, regions.NOSE, LIPS.ravel()]), 25)
    sockets = near(np.append(regions.UPPER_LIDS, regions.LOWER_LIDS), 20) * np.tanh(x / 10)
    eyes, brows = near(np.append(EYES, regions.IRISES), 6), near(np.concatenate(BROWS), 8)
    nose, lips = near(regions.NOSE[3:], 14), near(LIPS, 14)
    from_pupil, brow_x = abs(x) - abs(x[regions.EYE_CORNERS]).mean(), abs(x[BROWS[0]])
    along_brow = np.interp(abs(x), (brow_x.min(), brow_x.max()), (-1, 1))
    below_brow = y - np.interp(abs(x), *_brow_line(template))
    below_seam = y - np.interp(x, *template[regions.UPPER_LIP[0], :2].T)
    modes = [
        (_FEATURES_SIZE * x * features, _FEATURES_SIZE * (y - y[regions.NOSE].mean()) * features),
        (none, _FEATURES_HEIGHT_MM * features),
        (_EYE_SPACING_MM * sockets, none),
        (_EYE_WIDTH * np.sign(x) * from_pupil * eyes, none),
        (none, _EYE_SLANT * from_pupil * eyes),
        (none, _BROW_HEIGHT_MM * brows),
        (none, _BROW_SLANT * (abs(x) - brow_x.mean()) * brows),
        (none, _BROW_ARCH_MM * (along_brow**2 - 0.4) * brows),
        (none, _BROW_THICKNESS * below_brow * brows),
        (none, _NOSE_LENGTH_MM * np.maximum(nose, lips)),
        (_NOSE_WIDTH * x * nose, none),
        (_NOSE_BRIDGE_WIDTH * x * near(regions.NOSE[:3], 12), none),
        (_NOSE_TIP_WIDTH * x * near(regions.NOSE[3:6], 9), none),
        (none, _NOSE_TIP_MM * near(regions.NOSE[4:6], 9)),
        (none, _MOUTH_HEIGHT_MM * lips),
        (_MOUTH_WIDTH * x * lips, none),
        (none, _UPPER_LIP_THICKNESS * below_seam.clip(max=0) * near(LIPS, 5)),
        (none, _LOWER_LIP_THICKNESS * below_seam.clip(0) * near(LIPS, 5)),
    ]
    return np.array(modes).transpose(0, 2, 1)


def _brow_line(template: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The middle of a brow, from the inside outward: its distances from the midline, and its heights."""
    middle = (template[regions.BROW_BOTTOMS[0, :1:-1]] + template[regions.BROW_TOPS[0, 4:0:-1]]) / 2
    return abs(middle[:, 0]), middle[:, 1]
