"""A triangle mesh as a surface: points sampled on it, and the nearest place on it."""

from functools import cached_property
from typing import NamedTuple

import numba
import numpy as np

from facegan.geometry.box_tree import BoxTree, nearest_in_triangle
from facegan.geometry.topology import half_edges


class Nearest(NamedTuple):
    points: np.ndarray  # (M, 3)
    triangles: np.ndarray  # (M,)
    weights: np.ndarray  # (M, 3) on that triangle's corners


class Surface:
    def __init__(self, vertices: np.ndarray, triangles: np.ndarray) -> None:
        """(V, 3), (F, 3)."""
        self.triangles = triangles
        self.corners = np.asarray(vertices, np.float64)[triangles]
        cross = np.cross(self.corners[:, 1] - self.corners[:, 0], self.corners[:, 2] - self.corners[:, 0])
        self.areas = np.linalg.norm(cross, axis=1) / 2
        self.normals = cross / np.maximum(2 * self.areas, 1e-300)[:, None]

    def sample(self, count: int, random: np.random.Generator) -> np.ndarray:
        """(count, 3), uniform by area, in random order."""
        chosen = np.searchsorted(np.cumsum(self.areas), random.random(count) * self.areas.sum())
        corners = self.corners[chosen.clip(max=len(self.areas) - 1)]
        return np.einsum("pk,pkc->pc", random.dirichlet(np.ones(3), count), corners)

    def nearest(self, queries: np.ndarray) -> Nearest:
        """Exactly, for `queries` (M, 3)."""
        queries = np.ascontiguousarray(queries, np.float64)
        triangles = self._tree.nearest(queries)
        weights = _weights(self.corners, triangles, queries)
        return Nearest(np.einsum("pk,pkc->pc", weights, self.corners[triangles]), triangles, weights)

    def on_boundary(self, nearest: Nearest) -> np.ndarray:
        """(M,): whether each place is on the surface's rim, so that its query lies beyond the surface."""
        rim_sides, rim_vertices = self._boundary
        on_side = rim_sides[nearest.triangles] & (nearest.weights[:, [2, 0, 1]] < 1e-9)
        on_vertex = rim_vertices[self.triangles[nearest.triangles]] & (nearest.weights > 1 - 1e-9)
        return (on_side | on_vertex).any(1)

    @cached_property
    def _tree(self) -> BoxTree:
        return BoxTree(self.corners)

    @cached_property
    def _boundary(self) -> tuple[np.ndarray, np.ndarray]:
        """Which sides, (F, 3), and which vertices, (V,), are on the rim."""
        sides, count = np.sort(half_edges(self.triangles), axis=1), self.triangles.max() + 1
        _, edge, uses = np.unique(sides @ [count, 1], return_inverse=True, return_counts=True)
        single = uses[edge] == 1
        return single.reshape(-1, 3), np.bincount(sides[single].ravel(), minlength=count) > 0


def spread_evenly(points: np.ndarray, count: int) -> np.ndarray:
    """`count` of `points` (N, 3), each the farthest from those before it."""
    return points[_farthest_points(np.ascontiguousarray(points.T, np.float32), count)]


@numba.njit(cache=True, nogil=True)
def _weights(corners: np.ndarray, triangles: np.ndarray, queries: np.ndarray) -> np.ndarray:
    weights = np.empty_like(queries)
    for i in range(len(queries)):
        _, s, t = nearest_in_triangle(corners, triangles[i], queries[i, 0], queries[i, 1], queries[i, 2])
        weights[i, 0], weights[i, 1], weights[i, 2] = 1 - s - t, s, t
    return weights


@numba.njit(cache=True, nogil=True)
def _farthest_points(axes: np.ndarray, count: int) -> np.ndarray:
    chosen, gaps = np.zeros(count, np.int64), np.full(axes.shape[1], np.inf, np.float32)
    for step in range(1, count):
        x, y, z = axes[0, chosen[step - 1]], axes[1, chosen[step - 1]], axes[2, chosen[step - 1]]
        for i in range(len(gaps)):
            gaps[i] = min(gaps[i], (axes[0, i] - x) ** 2 + (axes[1, i] - y) ** 2 + (axes[2, i] - z) ** 2)
        chosen[step] = gaps.view(np.int32).argmax()  # positive floats sort as integers, which is much faster
    return chosen
