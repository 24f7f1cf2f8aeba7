"""A flat chart of the face's skin, in which the lids and lips run straight from landmark to landmark."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse
import trimesh
from scipy.sparse.linalg import spsolve
from scipy.spatial import KDTree

from facegan.facemodel.head import Part
from facegan.facemodel.landmarks import INNER_LIPS, LEFT_EYE, RIGHT_EYE
from facegan.geometry.topology import boundary_loops
from scripts.bake_head_model.shapes import Shapes

HEAD_CENTRE = np.array([0, 30, 60])


@dataclass(frozen=True)
class Chart:
    uv: np.ndarray  # (N, 2)
    triangles: np.ndarray  # (T, 3) the skin, with a strip across each eye

    def locate(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(P, 2) -> the corners (P, 3) of the triangle under each point, and their weights (P, 3)."""
        corners = self.uv[self.triangles]
        near = KDTree(corners.mean(1)).query(points, k=96)[1]
        frames = np.linalg.inv(np.concatenate([corners, np.ones((len(corners), 3, 1))], axis=2))
        weights = np.einsum("pi,pkij->pkj", np.column_stack([points, np.ones(len(points))]), frames[near])
        rows, best = np.arange(len(points)), weights.min(2).argmax(1)
        if weights[rows, best].min() < -1e-4:
            raise ValueError("a template vertex lies off the chart")
        return self.triangles[near[rows, best]], weights[rows, best]


def flatten_face(shapes: Shapes, points: np.ndarray) -> tuple[Chart, np.ndarray]:
    """The chart, and where on it the coarse `points` (P, 3) lie, (P, 2)."""
    mesh, mean = shapes.mesh, shapes.mean
    parted = mean + 0.3 * shapes.expression[shapes.expression_names.index("jawOpen")]
    uv = _azimuthal_projection(parted)
    outer = (mesh.part == Part.SKIN) & (mesh.lid_ring >= 0) & (mesh.lip_ring >= 0)
    free = outer & (np.linalg.norm(uv, axis=1) < 1.85) & (mean[:, 1] < 135) & (mean[:, 2] < 64)
    skin = mesh.triangles[outer[mesh.triangles].all(1) & free[mesh.triangles].any(1)]

    openings = (RIGHT_EYE, LEFT_EYE, INNER_LIPS)
    rims = [_rim_through(points[group], skin, mean) for group in openings]
    strips = [_strip_across(rim, mean[:, 0]) for rim in rims]
    uv = _relax(parted, np.concatenate([skin, *strips]), uv, free)
    pinned: dict[int, int] = {}
    for group, rim in zip(openings, rims, strict=True):
        stops = np.linalg.norm(mean[rim] - points[group][:, None], axis=2).argmin(1)
        pinned.update(zip(group, rim[stops], strict=True))
        along = np.cumsum(np.linalg.norm(mean[rim] - mean[np.roll(rim, 1)], axis=1))
        straight = [np.interp(along, along[stops], axis, period=along[-1]) for axis in uv[rim[stops]].T]
        uv[rim], free[rim] = np.column_stack(straight), False
    uv = _relax(parted, skin, uv, free)

    nearest, _, under = trimesh.proximity.closest_point_naive(trimesh.Trimesh(mean, skin, process=False), points)
    weights = trimesh.triangles.points_to_barycentric(mean[skin[under]], nearest)
    located = np.einsum("pk,pkc->pc", weights, uv[skin[under]])
    located[list(pinned)] = uv[list(pinned.values())]
    return Chart(uv, np.concatenate([skin, *strips[:2]])), located


def _azimuthal_projection(vertices: np.ndarray) -> np.ndarray:
    """(N, 3) -> (N, 2), whose length is the angle from straight ahead."""
    rays = vertices - HEAD_CENTRE
    sideways = np.linalg.norm(rays[:, :2], axis=1, keepdims=True)
    return rays[:, :2] / sideways * np.arctan2(sideways, -rays[:, 2:])


def _rim_through(landmarks: np.ndarray, skin: np.ndarray, vertices: np.ndarray) -> np.ndarray:
    """The boundary loop at these landmarks, starting at the first, which is its corner on the image's left."""
    rim = min(boundary_loops(skin), key=lambda loop: np.linalg.norm(vertices[loop].mean(0) - landmarks.mean(0)))
    return np.roll(rim, -np.linalg.norm(vertices[rim] - landmarks[0], axis=1).argmin())


def _strip_across(rim: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Close an opening from corner to corner with upright rungs, so that a blink folds it away."""
    one, other, strip = 1, len(rim) - 1, [(rim[0], rim[-1], rim[1])]
    while other - one > 1:
        advance_one = x[rim[one + 1]] < x[rim[other - 1]]
        strip.append((rim[one], rim[other], rim[one + 1 if advance_one else other - 1]))
        one, other = (one + 1, other) if advance_one else (one, other - 1)
    return np.array(strip)


def _relax(vertices: np.ndarray, triangles: np.ndarray, uv: np.ndarray, free: np.ndarray) -> np.ndarray:
    """Put each free vertex at its neighbours' mean-value average, which unfolds the nose and lips."""
    links = scipy.sparse.csr_array((len(uv), len(uv)))
    for turn in range(3):
        at, *ends = np.roll(triangles, turn, axis=1).T
        arms = vertices[ends] - vertices[at]
        lengths = np.linalg.norm(arms, axis=2)
        half_angle = np.arccos((arms[0] * arms[1]).sum(1) / lengths.prod(0)) / 2
        for end, length in zip(ends, lengths, strict=True):
            links += scipy.sparse.csr_array((np.tan(half_angle) / length, (at, end)), links.shape)
    laplacian = (scipy.sparse.diags_array(links.sum(1)) - links).tocsr()[free]
    relaxed = uv.copy()
    relaxed[free] = spsolve(laplacian[:, free], -laplacian[:, ~free] @ uv[~free])
    return relaxed
