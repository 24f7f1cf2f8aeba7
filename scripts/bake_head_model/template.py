"""The face template: a coarse mesh on the chart, subdivided along the skin."""

import numpy as np
from scipy.spatial import Delaunay

from facegan.facemodel.landmarks import INNER_LIPS, LEFT_EYE, OUTER_LIPS, RIGHT_EYE
from facegan.geometry.topology import subdivision_levels, unique_edges
from scripts.bake_head_model.chart import Chart, flatten_face
from scripts.bake_head_model.coarse_points import coarse_points
from scripts.bake_head_model.shapes import Shapes

SUBDIVISIONS = 3


def build_template(shapes: Shapes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The finest vertices' anchors (V, 3) and weights (V, 3), and the coarse triangles (F, 3)."""
    points, mirror, outline = coarse_points()
    chart, uv = flatten_face(shapes, points)
    coarse = _triangulate(uv, np.flatnonzero(points[:, 0] <= 0), mirror, outline)
    for triangles in subdivision_levels(coarse, SUBDIVISIONS):
        uv = np.concatenate([uv, _halfway(chart, shapes.mean, uv[unique_edges(triangles)])])
    return *chart.locate(uv), coarse


def _triangulate(uv: np.ndarray, right: np.ndarray, mirror: np.ndarray, outline: list[int]) -> np.ndarray:
    # Stretching the chart's height favours edges that run along the lids and lips.
    half = right[Delaunay(uv[right] * [1, 1.3]).simplices[:, ::-1]]
    on_midline = (mirror[half] == half).all(1)
    half = half[~(on_midline | np.isin(half, INNER_LIPS).all(1) | np.isin(half, outline).all(1))]
    triangles = np.concatenate([half, mirror[half][:, ::-1]])
    edges = set(map(frozenset, unique_edges(triangles).tolist()))
    for loop in (RIGHT_EYE, LEFT_EYE, OUTER_LIPS, INNER_LIPS):
        for edge in zip(loop, np.roll(loop, 1).tolist(), strict=True):
            if frozenset(edge) not in edges:
                raise ValueError(f"no edge joins landmarks {edge}; move the coarse points")
    return triangles


def _halfway(chart: Chart, vertices: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """(E, 2, 2) -> (E, 2): the point of each chart segment that halves its length on the skin."""
    steps = np.linspace(0, 1, 17)
    path = ends[:, :1] + steps[:, None] * (ends[:, 1:] - ends[:, :1])
    corners, weights = chart.locate(path.reshape(-1, 2))
    on_skin = np.einsum("pk,pkc->pc", weights, vertices[corners]).reshape(len(ends), -1, 3)
    walked = np.linalg.norm(np.diff(on_skin, axis=1, prepend=on_skin[:, :1]), axis=2).cumsum(1)
    middle = np.array([np.interp(row[-1] / 2, row, steps) for row in walked])
    return ends[:, 0] + middle[:, None] * (ends[:, 1] - ends[:, 0])
