"""Moving a surface onto points by iterated closest points."""

import numpy as np
import torch

from facegan.geometry.alignment import Similarity, similarity_between, small_motions, small_rotation
from facegan.geometry.surface import Surface

_ITERATIONS = 20


def register(surface: Surface, targets: np.ndarray, start: np.ndarray, depth_only: bool = False) -> Similarity:
    """The similarity, or the shift in depth, that best lays `surface` on `targets` (N, 3).

    `start` (N, 3) are the targets after a rough similarity into the surface's frame. They move and the
    surface stays, so it is indexed once. Distances are to tangent planes, which converges in a few steps.
    """
    moved = start
    for _ in range(_ITERATIONS):
        nearest = surface.nearest(moved)
        over = ~surface.on_boundary(nearest)
        if not over.any():
            break
        normals, centre = surface.normals[nearest.triangles[over]], moved.mean(0)
        gaps = ((nearest.points - moved)[over] * normals).sum(1)
        motions = small_motions(torch.from_numpy(moved[over] - centre)).numpy()
        # Growth is measured at the targets' own scale, or shrinking them to a point would be a perfect fit.
        slopes = np.column_stack([np.einsum("kpc,pc->pk", motions, normals), normals])
        slopes[:, 3] += gaps
        free = slice(6, 7) if depth_only else slice(7)
        step = np.zeros(7)
        step[free] = np.linalg.lstsq(slopes[:, free], gaps, rcond=1e-6)[0]
        turn = small_rotation(torch.from_numpy(step[:3])).numpy()
        moved, before = (moved - centre) @ turn.T * np.exp(step[3].clip(-0.1, 0.1)) + centre + step[4:], moved
        if np.abs(moved - before).max() < 1e-4 * np.ptp(moved):
            break
    return similarity_between(moved, targets)
