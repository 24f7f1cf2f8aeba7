"""A flat layout of the face mesh, in which the pictures of different faces line up."""

from functools import cache, cached_property
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial import Delaunay

from facegan.geometry.alignment import Similarity, similarity_between
from facegan.geometry.raster import rasterize
from facegan.geometry.window import Window
from facegan.io.stored import StoredFormat
from facegan.landmarks import mesh_regions as regions
from facegan.landmarks.point_maps import load_point_maps

PORTRAITS_FILE = Path(__file__).parent / "assets" / "portraits.safetensors"
PORTRAITS_FORMAT = StoredFormat("portraits", 1)
_LIPS_APART_MM = 2.5  # in the layout, so that the two lips share no texel
_MARGIN = 1.04


class Atlas:
    """Texture coordinates run from 0 to 1, so textures may have any size."""

    def __init__(self, template: np.ndarray) -> None:
        """`template` (478, 3) is the average face in the head frame, in millimetres from between its eyes."""
        self.template, flat = template, template[:, :2].copy()
        apart = np.outer(np.sin(np.linspace(0, np.pi, regions.UPPER_LIP.shape[1])) ** 0.5, [0, _LIPS_APART_MM / 2])
        seam = (flat[regions.UPPER_LIP[0]] + flat[regions.LOWER_LIP[0]]) / 2
        for lip, edge in ((regions.UPPER_LIP, seam - apart), (regions.LOWER_LIP, seam + apart)):
            flat[lip] = np.linspace(edge, flat[lip[-1]], len(lip))
        box = Window.round(flat, _MARGIN, 1)
        self.side_mm, self.uv = box.side, box.from_photo(flat) + np.float32(0.5)
        self.triangles = Delaunay(flat[: regions.SURFACE_COUNT]).simplices
        self._raster = cache(
            lambda size: rasterize(np.pad(self.texels(size), ((0, 0), (0, 1))), self.triangles, size, size)
        )

    def texels(self, size: int) -> np.ndarray:
        """(478, 2): where each point lies in a texture of `size`."""
        return self.uv * size - 0.5

    def spread(self, values: np.ndarray, size: int) -> np.ndarray:
        """Values at the points (478, C) -> a texture (size, size, C), which is 0 outside the face."""
        return self._raster(size).interpolate(values, self.triangles)

    def inside(self, size: int) -> np.ndarray:
        """(size, size) bool."""
        return self._raster(size).triangle >= 0

    def unwrap(self, picture: np.ndarray, points: np.ndarray, size: int) -> np.ndarray:
        """The texture (size, size, ...) of the face whose mesh is at `points` (478, 2 or 3) in `picture`."""
        return cv2.remap(picture, self.spread(points[:, :2], size), None, cv2.INTER_LINEAR)

    def distance_mm(self, groups: list[np.ndarray], size: int) -> np.ndarray:
        """(size, size): from each texel to the nearest of the convex hulls of these groups of points."""
        outside = np.ones((size, size), np.uint8)
        for group in groups:
            cv2.fillConvexPoly(outside, cv2.convexHull(self.texels(size)[group.ravel()].round().astype(np.int32)), (0,))
        return cv2.distanceTransform(outside, cv2.DIST_L2, 3) * (self.side_mm / size)

    def nearness(self, points: np.ndarray, reach_mm: float) -> np.ndarray:
        """(478,): 1 at these points of the mesh, and falling to 1/e at `reach_mm` from the nearest of them."""
        gaps_mm = np.linalg.norm(self.template[:, None, :2] - self.template[points.ravel(), :2], axis=2).min(1)
        return np.exp(-np.square(gaps_mm / reach_mm))

    def pose_of(self, points: np.ndarray) -> Similarity[np.ndarray]:
        """From the head frame to the mesh at `points` (478, 3)."""
        return similarity_between(self.template[regions.RIGID], points[regions.RIGID])

    @cached_property
    def from_landmarks(self) -> np.ndarray:
        """(478, 68): weights that carry displacements of the 68 landmarks to the mesh points near them."""
        gaps_mm = np.linalg.norm(self.template[:, None, :2] - landmarks_of_mesh(self.template)[:, :2], axis=2)
        weights = (gaps_mm + 2) ** -4
        return weights / weights.sum(1, keepdims=True)


def landmarks_of_mesh(points: np.ndarray) -> np.ndarray:
    """(478, C) -> (68, C)."""
    surface = points[: regions.SURFACE_COUNT]
    return load_point_maps().from_mesh @ (surface - surface.mean(0)) + surface.mean(0)


@cache
def load_atlas() -> Atlas:
    return Atlas(PORTRAITS_FORMAT.read(PORTRAITS_FILE)[0]["template"])
