"""An orthographic z-buffer in the image frame."""

from dataclasses import dataclass

import numba
import numpy as np


@dataclass(frozen=True)
class Raster:
    """What `rasterize` saw at each pixel."""

    triangle: np.ndarray  # (H, W) index of the nearest triangle, -1 where there is none
    barycentric: np.ndarray  # (H, W, 3)
    depth: np.ndarray  # (H, W), inf where there is no triangle

    def interpolate(self, attributes: np.ndarray, triangles: np.ndarray) -> np.ndarray:
        """Per-vertex values (V, C) -> (H, W, C), zero where there is no triangle."""
        values = np.ascontiguousarray(attributes, dtype=np.float32)
        image = np.zeros((*self.triangle.shape, values.shape[1]), np.float32)
        _interpolate(self.triangle, self.barycentric, values, _indices(triangles), image)
        return image


def rasterize(vertices: np.ndarray, triangles: np.ndarray, height: int, width: int) -> Raster:
    """Draw both sides of `triangles` (F, 3). `vertices` (V, 3) are in pixels, the smallest z in front."""
    nearest, depth = np.full((height, width), -1, np.int32), np.full((height, width), np.inf, np.float32)
    barycentric = np.zeros((height, width, 3), np.float32)
    _rasterize(np.ascontiguousarray(vertices, np.float32), _indices(triangles), nearest, barycentric, depth)
    return Raster(nearest, barycentric, depth)


def vertex_normals(vertices: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """(V, 3) area-weighted unit normals, for shading. Losses use the differentiable `MeshGraph.normals`."""
    normals = np.zeros(vertices.shape, np.float32)
    _vertex_normals(np.ascontiguousarray(vertices, np.float32), _indices(triangles), normals)
    return normals


def _indices(triangles: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(triangles, dtype=np.int64)


# The kernels fill arrays that they are given, since compiling NumPy's constructors would slow the first run.
@numba.njit(cache=True, nogil=True)
def _rasterize(
    vertices: np.ndarray, triangles: np.ndarray, nearest: np.ndarray, barycentric: np.ndarray, depth: np.ndarray
) -> None:
    height, width = nearest.shape
    slack = -1e-5  # without it, rounding opens pinholes along shared edges
    for index in range(len(triangles)):
        a, b, c = triangles[index, 0], triangles[index, 1], triangles[index, 2]
        ax, bx, cx = vertices[a, 0], vertices[b, 0], vertices[c, 0]
        ay, by, cy = vertices[a, 1], vertices[b, 1], vertices[c, 1]
        area = (bx - ax) * (cy - ay) - (cx - ax) * (by - ay)
        if not 1e-12 < abs(area) < np.inf:
            continue
        left, right = max(np.ceil(min(ax, bx, cx)), 0.0), min(np.floor(max(ax, bx, cx)), width - 1.0)
        top, bottom = max(np.ceil(min(ay, by, cy)), 0.0), min(np.floor(max(ay, by, cy)), height - 1.0)
        if left > right or top > bottom:
            continue
        for y in range(int(top), int(bottom) + 1):
            for x in range(int(left), int(right) + 1):
                v = ((x - ax) * (cy - ay) - (cx - ax) * (y - ay)) / area
                w = ((bx - ax) * (y - ay) - (x - ax) * (by - ay)) / area
                u = 1 - v - w
                if u < slack or v < slack or w < slack:
                    continue
                z = u * vertices[a, 2] + v * vertices[b, 2] + w * vertices[c, 2]
                if z < depth[y, x]:
                    depth[y, x] = z
                    nearest[y, x] = index
                    barycentric[y, x, 0], barycentric[y, x, 1], barycentric[y, x, 2] = u, v, w


@numba.njit(cache=True, nogil=True)
def _interpolate(
    nearest: np.ndarray, barycentric: np.ndarray, attributes: np.ndarray, triangles: np.ndarray, image: np.ndarray
) -> None:
    height, width = nearest.shape
    for y in range(height):
        for x in range(width):
            index = nearest[y, x]
            if index >= 0:
                a, b, c = triangles[index, 0], triangles[index, 1], triangles[index, 2]
                u, v, w = barycentric[y, x, 0], barycentric[y, x, 1], barycentric[y, x, 2]
                for channel in range(attributes.shape[1]):
                    image[y, x, channel] = (
                        u * attributes[a, channel] + v * attributes[b, channel] + w * attributes[c, channel]
                    )


@numba.njit(cache=True, nogil=True)
def _vertex_normals(vertices: np.ndarray, triangles: np.ndarray, normals: np.ndarray) -> None:
    for index in range(len(triangles)):
        a, b, c = triangles[index, 0], triangles[index, 1], triangles[index, 2]
        for axis in range(3):
            i, j = (axis + 1) % 3, (axis + 2) % 3
            cross = (vertices[b, i] - vertices[a, i]) * (vertices[c, j] - vertices[a, j])
            cross -= (vertices[b, j] - vertices[a, j]) * (vertices[c, i] - vertices[a, i])
            normals[a, axis] += cross
            normals[b, axis] += cross
            normals[c, axis] += cross
    for vertex in range(len(normals)):
        length = np.sqrt(normals[vertex, 0] ** 2 + normals[vertex, 1] ** 2 + normals[vertex, 2] ** 2)
        for axis in range(3):
            normals[vertex, axis] /= max(length, 1e-12)
