"""Finding the brows more exactly than the mesh model does, by aligning each with its own picture at rest.

The model leans toward an average face, so it misses part of a raise or a frown, and more on a small face.
"""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from facegan.anonymize.atlas import load_atlas
from facegan.anonymize.skin_light import BROWS, EYES, SIZE, edge_distance_mm
from facegan.landmarks.mesh_regions import IRISES

_REACH_MM = 7  # round a brow: the texels that are compared
_EYE_CLEARANCE_MM = 2  # lids move on their own
_OUTLINE_CLEARANCE_MM = 6  # and so does hair
_HIGH_PASS_MM = 10  # what varies more slowly is light
_ITERATIONS = 3
_MAX_SHIFT_MM = 4
_DAMPING = 3e-5  # in (log brightness a millimetre) squared: a brow with less contrast stays where the mesh has it
_FALLOFF_MM = 9  # over which the skin round a brow stops moving with it


class _Brow(NamedTuple):
    """N texels round one brow, and how things move with each of its P parameters."""

    texels: np.ndarray  # (N, 2): column and row
    texel_modes: np.ndarray  # (N, 2, P)
    point_modes: np.ndarray  # (478, 2, P)


def brow_corrections(texture: np.ndarray, at_rest: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Lucas-Kanade alignment. Each brow's ends and middle move up or down, and its inner end also sideways.

    Args:
        texture: (SIZE, SIZE, 3) log colours of the face in this frame.
        at_rest: the same of the person's baseline.
        seen: (SIZE, SIZE) from 0 to 1, which is 0 under a hand.

    Returns:
        (478, 2) millimetres by which each mesh point should move in the head frame.
    """
    mm_per_texel, corrections = load_atlas().side_mm / SIZE, np.zeros_like(load_atlas().uv)
    current, reference = (_detail(one[..., 1], seen, _HIGH_PASS_MM / mm_per_texel) for one in (texture, at_rest))
    gradients = np.dstack(np.gradient(reference, mm_per_texel)[::-1])
    for brow in _brows():
        columns, rows = brow.texels.T
        weights, wanted = seen[rows, columns] / len(rows), reference[rows, columns]
        # The last parameter is a change of contrast, as when a hand shades the face.
        jacobian = np.column_stack([np.einsum("nc,ncp->np", gradients[rows, columns], brow.texel_modes), wanted])
        weighted, shifts = jacobian.T * weights, np.zeros(brow.texel_modes.shape[2])
        hessian = weighted @ jacobian + _DAMPING * np.eye(len(weighted))
        for _ in range(_ITERATIONS):
            places = (brow.texels + brow.texel_modes @ shifts / mm_per_texel).astype(np.float32)
            residuals = wanted - cv2.remap(current, places[None], None, cv2.INTER_LINEAR)[0]
            step = np.linalg.solve(hessian, weighted @ residuals - _DAMPING * np.append(shifts, 0))
            shifts = (shifts + step[:-1]).clip(-_MAX_SHIFT_MM, _MAX_SHIFT_MM)
        corrections += brow.point_modes @ shifts * weights.sum() ** 2
    return corrections


def _detail(brightness: np.ndarray, seen: np.ndarray, sigma: float) -> np.ndarray:
    total, weight = (cv2.GaussianBlur(one, (0, 0), sigma) for one in (brightness * seen, seen))
    return brightness - total / weight.clip(1e-6)


@cache
def _brows() -> list[_Brow]:
    atlas, brows = load_atlas(), []
    usable = (atlas.distance_mm(EYES, SIZE) > _EYE_CLEARANCE_MM) & (edge_distance_mm() > _OUTLINE_CLEARANCE_MM)
    x = atlas.texels(SIZE)[:, 0]
    for points in BROWS:
        texels = np.argwhere((atlas.distance_mm([points], SIZE) < _REACH_MM) & usable)[:, ::-1]
        inner, outer = sorted((x[points].min(), x[points].max()), key=lambda end: abs(end - SIZE / 2))
        texel_modes, point_modes = (_modes((own - inner) / (outer - inner)) for own in (texels[:, 0], x))
        gaps_mm = np.linalg.norm(atlas.template[:, None, :2] - atlas.template[points, :2], axis=2).min(1)
        share = np.exp(-np.square(gaps_mm / _FALLOFF_MM))
        share[np.ravel(EYES)] = share[IRISES] = 0
        brows.append(_Brow(texels, texel_modes, point_modes * share[:, None, None]))
    return brows


def _modes(along: np.ndarray) -> np.ndarray:
    """(N,) from 0 at a brow's inner end to 1 at its outer -> (N, 2, 4)."""
    along, modes = along.clip(0, 1), np.zeros((len(along), 2, 4))
    modes[:, 1, :3] = np.column_stack([1 - along, along, 2 * along * (1 - along)])
    modes[:, 0, 3] = 1 - along
    return modes
