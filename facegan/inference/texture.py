"""A face's texture, from the skin that its photo shows."""

from functools import lru_cache

import cv2
import numpy as np

from facegan.geometry.filling import fill_gaps
from facegan.geometry.raster import Raster, rasterize, vertex_normals
from facegan.geometry.window import Window
from facegan.inference.layout import Layout

_FACE_MM = 240  # across the texture
_SIZES = (256, 512, 1024, 2048)
_DEPTH_MAP = 192
_FACING = (0.12, 0.4)  # the cosines to the camera between which skin comes to count
_DEPTH_SLACK_MM = 5


def bake_texture(
    image: np.ndarray, vertices: np.ndarray, layout: Layout, pixels_per_mm: float, error_mm: float
) -> np.ndarray:
    """(S, S, 3) uint8. Skin that isn't surely seen is taken from the other side, or else from round about."""
    size = next((size for size in _SIZES if size >= _FACE_MM * pixels_per_mm), _SIZES[-1])
    window = Window.round(vertices, 1.1, size)
    seen = _visibility(image, vertices, layout.triangles, window, pixels_per_mm, error_mm)
    chart = _chart(layout, size)
    texels = chart.interpolate(np.column_stack([window.from_photo(vertices[:, :2]), seen]), layout.triangles)
    colours = cv2.remap(window.cut(image), texels[..., 0], texels[..., 1], cv2.INTER_LINEAR).astype(np.float32)
    # Blurring, then keeping the upper half, softens the edge inward only.
    own = (2 * cv2.GaussianBlur(texels[..., 2], (0, 0), size / 200) - 1).clip(0)[..., None] * (texels[..., 2:] > 0)
    other = own[:, ::-1] * (1 - own)
    return fill_gaps(colours * own + colours[:, ::-1] * other, own + other).clip(0, 255).astype(np.uint8)


@lru_cache(maxsize=4)
def _chart(layout: Layout, size: int) -> Raster:
    return rasterize(np.pad(layout.uv * size - 0.5, ((0, 0), (0, 1))), layout.triangles, size, size)


def _visibility(
    image: np.ndarray,
    vertices: np.ndarray,
    triangles: np.ndarray,
    window: Window,
    pixels_per_mm: float,
    error_mm: float,
) -> np.ndarray:
    """(V,) from 0 to 1. A vertex within its own error of the outline may be over the background, so it gets 0."""
    small = Window(window.centre, window.side, 0, _DEPTH_MAP)
    points, per_mm = small.from_photo(vertices), pixels_per_mm * small.zoom
    depth = rasterize(points, triangles, _DEPTH_MAP, _DEPTH_MAP).depth
    covered = np.isfinite(depth).astype(np.uint8)
    cv2.fillPoly(covered, cv2.findContours(covered, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], (1,))  # the mouth
    columns, rows = points[:, :2].round().astype(int).T
    inset_mm = cv2.distanceTransform(covered, cv2.DIST_L2, 3)[rows, columns] / per_mm
    inside = (inset_mm / np.clip(error_mm, 2.5, 8) - 1).clip(0, 1)
    in_front = points[:, 2] < depth[rows, columns] + _DEPTH_SLACK_MM * per_mm
    in_photo = ((vertices[:, :2] >= 1) & (vertices[:, :2] <= np.subtract(image.shape[1::-1], 2))).all(1)
    # Creases face every way, and would leave specks, so facing is judged on the mean of the normals round about.
    normals = vertex_normals(vertices, triangles)
    facing = -normals[:, 2]
    for _ in range(2):
        sums = np.bincount(triangles.ravel(), facing[triangles].mean(1).repeat(3))
        facing = sums / np.bincount(triangles.ravel())
    return np.interp(facing, _FACING, (0, 1)) * inside * in_front * in_photo
