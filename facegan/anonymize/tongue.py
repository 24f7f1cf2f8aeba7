"""A tongue that lies over the lower lip. The mesh model doesn't see one, so it is taken from the picture."""

from functools import cache

import numpy as np

from facegan.anonymize.atlas import load_atlas
from facegan.anonymize.skin_light import SIZE, blurred
from facegan.landmarks import mesh_regions as regions

_HALF_WIDTH_MM = (17, 24)  # from the midline: it fades out between these, short of the corners of the mouth
_LENGTH_MM = (30, 40)  # below the line between the lips
_CHANGE_BLUR_MM = 4
_CHANGE = (0.17, 0.27)  # in log colour: between these, a change goes from the lip's own to a tongue's


def tongue_matte(change: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Where something has come out of the mouth and over the lower lip.

    Args:
        change: (SIZE, SIZE, 3) the face's log colours less those at rest, with any change of light taken out.
        seen: (SIZE, SIZE) from 0 to 1, which is 0 under and near a hand.

    Returns:
        (SIZE, SIZE, 1) from 0 to 1.
    """
    if seen[_reach() == 1].min() < 0.5:  # a hand at the mouth, or its shadow, would pass for a tongue
        return np.zeros((SIZE, SIZE, 1), np.float32)
    amount = np.sqrt(blurred(np.square(change), _reach(), _CHANGE_BLUR_MM, prior=0.1).max(2))
    return (np.interp(amount, _CHANGE, (0, 1)) * _reach()).astype(np.float32)[..., None]


@cache
def _reach() -> np.ndarray:
    """(SIZE, SIZE) from 0 to 1."""
    atlas = load_atlas()
    from_lip = np.arange(SIZE) - atlas.texels(SIZE)[regions.LOWER_LIP[0, 5], :, None]
    across_mm, down_mm = np.meshgrid(*from_lip * atlas.side_mm / SIZE)
    reach = np.interp(abs(across_mm), _HALF_WIDTH_MM, (1, 0)) * np.interp(down_mm, (-1, 1, *_LENGTH_MM), (0, 1, 1, 0))
    return (reach * atlas.inside(SIZE)).astype(np.float32)
