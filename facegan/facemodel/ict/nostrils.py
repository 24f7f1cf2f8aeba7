"""The template is too coarse for the kit's deep nostrils, and would fold in them. So they are smoothed
away, and hollowed out again in a shape that it can follow.
"""

import numpy as np
from scipy import sparse

from facegan.facemodel.face import LEVELS
from facegan.geometry.topology import subdivision_levels

_OPENING_MM = np.array([8.5, 41.2, -31.5])  # the centre of the left one
_OPENING_RADII_MM = np.array([6.0, 7.0, 10.0])
_SMOOTHING_STEPS = 5
_HOLLOW_MM = np.array([8.3, 41.0, -32.0])  # the centre of the left one's opening, once it is smooth
_HOLLOW_RADII_MM = np.array([3.8, 4.5, 5.6])
_HOLLOW_DEPTH_MM = np.array([-0.6, -6.5, 11.2])  # inward, up and back


def nostril_smoother(face: np.ndarray, coarse_triangles: np.ndarray) -> sparse.csr_array:
    """(V, V): Laplacian smoothing round the nostrils of the mean `face` (V, 3). It suits the modes too."""
    triangles = subdivision_levels(coarse_triangles, LEVELS)[-1]
    starts, ends = triangles.ravel(), np.roll(triangles, 1, axis=1).ravel()
    adjacency = sparse.csr_array((np.ones(len(starts)), (starts, ends)), shape=(len(face),) * 2)
    share = 0.6 * np.interp(_distance(face, _OPENING_MM, _OPENING_RADII_MM), [0.9, 1.4], [1, 0])
    step = sparse.diags_array(1 - share) + sparse.diags_array(share / adjacency.sum(1)) @ adjacency
    return sparse.linalg.matrix_power(step.tocsr(), _SMOOTHING_STEPS)


def nostril_hollows(face: np.ndarray) -> np.ndarray:
    """(V, 3): the offsets that open the nostrils of the smoothed mean `face` (V, 3)."""
    shares = (1 - _distance(face, _HOLLOW_MM, _HOLLOW_RADII_MM).clip(max=1) ** 2) ** 1.5
    return shares[:, None] * np.where(face[:, :1] > 0, _HOLLOW_DEPTH_MM, _HOLLOW_DEPTH_MM * [-1, 1, 1])


def _distance(face: np.ndarray, centre: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """(V,) from the nearer nostril's `centre`, in units of `radii`."""
    return np.linalg.norm((np.column_stack([abs(face[:, 0]), face[:, 1:]]) - centre) / radii, axis=1)
