"""Finding the brows and eyes more exactly than the mesh model does, by aligning each with its own picture at rest.

The model leans toward an average face. It misses part of a raise or a frown, and of how deep-set eyes shift in a nod.
"""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from facegan.anonymize.atlas import load_atlas
from facegan.anonymize.skin_light import BROWS, EYES, SIZE, edge_distance_mm
from facegan.landmarks.mesh_regions import IRISES, LOWER_LIDS, UPPER_LIDS

_BROW_REACH_MM = 7  # round a brow: the texels that are compared
_EYE_REACH_MM = 6
_EYE_CLEARANCE_MM = 2  # lids move on their own
_OUTLINE_CLEARANCE_MM = 6  # and so does hair
_HIGH_PASS_MM = 10  # what varies more slowly is light
_ITERATIONS = 3
_MAX_SHIFT_MM = 4
_DAMPING = 3e-5  # in (log brightness a millimetre) squared: a feature with less contrast stays where the mesh has it
_BROW_FALLOFF_MM = 9  # over which the skin round a brow stops moving with it
_EYE_FALLOFF_MM = 4
# Between these correlations with its picture at rest, an alignment comes to be trusted.
_BROW_LIKENESS = (0.3, 0.6)
_EYE_LIKENESS = (0.8, 0.92)  # a blink or a glance changes an eye's picture without moving it


class _Feature(NamedTuple):
    """N texels round one brow or eye, and how things move with each of its P parameters."""

    texels: np.ndarray  # (N, 2): column and row
    texel_modes: np.ndarray  # (N, 2, P)
    point_modes: np.ndarray  # (478, 2, P)
    likeness: tuple[float, float]


def mesh_corrections(texture: np.ndarray, at_rest: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Lucas-Kanade alignment. Each eye, and each brow's ends and middle, move up or down, and its inner end sideways.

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
    for feature in _features():
        columns, rows = feature.texels.T
        weights, wanted = seen[rows, columns] / len(rows), reference[rows, columns]
        # The last parameter is a change of contrast, as when a hand shades the face.
        jacobian = np.column_stack([np.einsum("nc,ncp->np", gradients[rows, columns], feature.texel_modes), wanted])
        weighted, shifts = jacobian.T * weights, np.zeros(feature.texel_modes.shape[2])
        hessian = weighted @ jacobian + _DAMPING * np.eye(len(weighted))
        for _ in range(_ITERATIONS):
            places = (feature.texels + feature.texel_modes @ shifts / mm_per_texel).astype(np.float32)
            residuals = wanted - cv2.remap(current, places[None], None, cv2.INTER_LINEAR)[0]
            step = np.linalg.solve(hessian, weighted @ residuals - _DAMPING * np.append(shifts, 0))
            shifts = (shifts + step[:-1]).clip(-_MAX_SHIFT_MM, _MAX_SHIFT_MM)
        found = wanted - residuals
        likeness = weights @ (wanted * found) / np.sqrt((weights @ wanted**2) * (weights @ found**2) + 1e-12)
        corrections += feature.point_modes @ shifts * np.interp(likeness, feature.likeness, (0, 1)) * weights.sum() ** 2
    return corrections


def _detail(brightness: np.ndarray, seen: np.ndarray, sigma: float) -> np.ndarray:
    total, weight = (cv2.GaussianBlur(one, (0, 0), sigma) for one in (brightness * seen, seen))
    return brightness - total / weight.clip(1e-6)


@cache
def _features() -> list[_Feature]:
    return [part(side) for side in range(2) for part in (_brow, _eye)]


def _brow(side: int) -> _Feature:
    atlas, points = load_atlas(), BROWS[side]
    usable = (atlas.distance_mm(EYES, SIZE) > _EYE_CLEARANCE_MM) & (edge_distance_mm() > _OUTLINE_CLEARANCE_MM)
    texels = np.argwhere((atlas.distance_mm([points], SIZE) < _BROW_REACH_MM) & usable)[:, ::-1]
    x = atlas.texels(SIZE)[:, 0]
    inner, outer = sorted((x[points].min(), x[points].max()), key=lambda end: abs(end - SIZE / 2))
    texel_modes, point_modes = (_brow_modes((own - inner) / (outer - inner)) for own in (texels[:, 0], x))
    share = atlas.nearness(points, _BROW_FALLOFF_MM)
    share[np.ravel(EYES)] = share[IRISES] = 0
    return _Feature(texels, texel_modes, point_modes * share[:, None, None], _BROW_LIKENESS)


def _eye(side: int) -> _Feature:
    atlas, downward = load_atlas(), np.array([[0.0], [1.0]])
    away_mm = atlas.distance_mm([np.append(UPPER_LIDS[side, 0], LOWER_LIDS[side, 0])], SIZE)
    texels = np.argwhere((away_mm > 0) & (away_mm < _EYE_REACH_MM))[:, ::-1]  # without the iris, which moves on its own
    points = np.append(EYES[side], IRISES[side])
    share = atlas.nearness(points, _EYE_FALLOFF_MM)
    return _Feature(texels, np.tile(downward, (len(texels), 1, 1)), share[:, None, None] * downward, _EYE_LIKENESS)


def _brow_modes(along: np.ndarray) -> np.ndarray:
    """(N,) from 0 at a brow's inner end to 1 at its outer -> (N, 2, 4)."""
    along, modes = along.clip(0, 1), np.zeros((len(along), 2, 4))
    modes[:, 1, :3] = np.column_stack([1 - along, along, 2 * along * (1 - along)])
    modes[:, 0, 3] = 1 - along
    return modes
