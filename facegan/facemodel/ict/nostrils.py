"""The embedded head's nostrils are shallow dents. This draws the template's finer vertices into the kit's deep ones."""

import numpy as np

from facegan.facemodel.face import LEVELS
from facegan.geometry.surface import Surface
from facegan.geometry.topology import subdivision_levels
from facegan.geometry.wrapping import line_hollow

_OPENING, _OPENING_RADII = np.array([8.5, 41.2, -31.5]), np.array([4.8, 3.2, 6.5])  # the left one, in millimetres
_CAVITY, _CAVITY_RADII = np.array([7.5, 35, -25]), np.array([9, 10, 15])


def line_nostrils(face: np.ndarray, coarse_triangles: np.ndarray, skin: Surface) -> np.ndarray:
    """`face` (V, 3) is the template on `skin`. Its two coarsest levels, which the networks move, stay as they are."""
    levels = subdivision_levels(coarse_triangles, LEVELS)
    beyond = Surface(face, levels[-1])
    centres = skin.corners.mean(1)
    for side in ([1, 1, 1], [-1, 1, 1]):
        free = np.linalg.norm((face * side - _OPENING) / _OPENING_RADII, axis=1) < 1
        free[: levels[1].max() + 1] = False
        near = np.flatnonzero(np.linalg.norm((centres * side - _CAVITY) / _CAVITY_RADII, axis=1) < 1)
        hidden = near[np.linalg.norm(beyond.nearest(centres[near]).points - centres[near], axis=1) > 0.7]
        face = line_hollow(face, levels[-1], free, centres[hidden], skin.areas[hidden])
        face[free] = skin.nearest(face[free]).points
    return face
