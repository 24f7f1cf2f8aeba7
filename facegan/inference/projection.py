"""Projecting a photo onto a mesh's texture chart."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from facegan.geometry.raster import Raster, rasterize, vertex_normals
from facegan.geometry.topology import neighbourhood_mean
from facegan.geometry.window import Window
from facegan.inference.observation import Observation
from facegan.inference.occlusion import Occlusion

_DEPTH_MAP = 224
_FACING = (0.2, 0.62)  # the cosines to the camera between which a surface comes to count
_DEPTH_SLACK_MM = 7
_GUTTER = 1 / 48  # of a chart's width: how far its triangles' values are carried beyond its edge
_OCCLUDER_MARGIN_MM = 3  # for loose strands and contact shadows


@dataclass(frozen=True)
class Chart:
    """A mesh laid flat on (H, W) texels, symmetric from left to right."""

    uv: np.ndarray  # (V, 2)
    triangles: np.ndarray  # (F, 3)
    raster: Raster
    gutter: np.ndarray  # (H, W) bool: the texels that no triangle covers

    @classmethod
    def of(cls, uv: np.ndarray, triangles: np.ndarray, height: int, width: int) -> Chart:
        raster = rasterize(np.pad(uv * [width, height] - 0.5, ((0, 0), (0, 1))), triangles, height, width)
        outside, reach = raster.triangle < 0, 2 * round(_GUTTER * width) + 1
        nearby = cv2.dilate(raster.triangle.astype(np.float32), np.ones((reach, reach), np.uint8))
        raster.triangle[outside], raster.barycentric[outside] = nearby[outside], 1 / 3
        return cls(uv, triangles, raster, outside)

    @cached_property
    def halved(self) -> Chart:
        """The same at half the size, (h, w), which is enough for weights."""
        return Chart.of(self.uv, self.triangles, *(length // 2 for length in self.gutter.shape))

    def texels(self, values: np.ndarray) -> np.ndarray:
        """Per-vertex values (V, C) -> (H, W, C)."""
        return self.raster.interpolate(values, self.triangles)


class Projection(NamedTuple):
    colours: np.ndarray  # (H, W, 3) uint8
    seen: np.ndarray  # (h, w) from 0 to 1: whether the photo shows that texel of the surface
    uncovered: np.ndarray  # (h, w) from 0 to 1: whether nothing else is in front of it
    quality: np.ndarray  # (h, w): how finely it shows, to rank the views that see it


def project(
    view: Observation,
    occlusion: Occlusion,
    chart: Chart,
    surface: np.ndarray,
    in_photo: np.ndarray,
    outline_triangles: np.ndarray,
    margin_mm: np.ndarray | float,
) -> Projection:
    """`surface` (V, 3) is the chart's mesh in the head frame, and `in_photo` (V, 3) the same in the image frame.

    A vertex within its `margin_mm` of the outline of `outline_triangles` may lie over the background, so it is unseen.
    """
    facing = _facing(surface, chart.triangles, view.camera.position)
    seen = np.interp(facing, _FACING, (0, 1)) * _in_sight(view, in_photo, outline_triangles, margin_mm)
    colours = _colours(view.image, in_photo[:, :2], chart)
    reach = 2 * round(_OCCLUDER_MARGIN_MM * view.pose.scale * occlusion.window.zoom) + 1
    widened = Occlusion(occlusion.window, cv2.dilate(occlusion.covered, np.ones((reach, reach), np.uint8)))
    quality = facing.clip(0.05) * np.sqrt(view.pose.scale) / (1 + (view.error_mm / 6) ** 2)
    values = chart.halved.texels(np.column_stack([seen, 1 - widened.at(in_photo[:, :2]), quality]))
    inside = ~chart.halved.gutter
    return Projection(colours, *(values[..., channel] * inside for channel in range(3)))


def _colours(photo: np.ndarray, points: np.ndarray, chart: Chart) -> np.ndarray:
    """(H, W, 3): the photo at each texel of a mesh whose vertices lie at `points` (V, 2)."""
    # A large photo is shrunk to the chart's resolution first, or it would alias.
    window, width = Window.round(points, 1.02, 1), chart.gutter.shape[1]
    window = replace(window, size=int(np.clip(window.side, 2, 1.5 * width)))
    # Enlarging a small one by cubics and then sampling it linearly is as sharp as sampling by cubics, and quicker.
    finer = replace(window, size=window.size * math.ceil(width / window.size))
    picture = cv2.resize(window.cut(photo), (finer.size,) * 2, interpolation=cv2.INTER_CUBIC)
    return cv2.remap(picture, chart.texels(finer.from_photo(points)), None, cv2.INTER_LINEAR)


def _facing(surface: np.ndarray, triangles: np.ndarray, camera: np.ndarray) -> np.ndarray:
    """(V,) cosines between normal and line of sight, averaged round each vertex so that creases leave no specks."""
    rays = camera - surface
    facing = (vertex_normals(surface, triangles) * rays).sum(1) / np.linalg.norm(rays, axis=1)
    return neighbourhood_mean(facing[:, None], triangles, 2)[:, 0]


def _in_sight(
    view: Observation, points: np.ndarray, triangles: np.ndarray, margin_mm: np.ndarray | float
) -> np.ndarray:
    """(V,) from 0 to 1: in the photo, not behind another part of the mesh, and inside its outline."""
    window = Window.round(points, 1.05, _DEPTH_MAP)
    small, pixels_per_mm = window.from_photo(points), view.pose.scale * window.zoom
    depth = rasterize(small, triangles, _DEPTH_MAP, _DEPTH_MAP).depth
    covered = np.isfinite(depth).astype(np.uint8)
    cv2.fillPoly(covered, cv2.findContours(covered, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], (1,))  # openings
    columns, rows = small[:, :2].round().astype(int).T
    inset_mm = cv2.distanceTransform(covered, cv2.DIST_L2, 3)[rows, columns] / pixels_per_mm
    nearest = cv2.erode(depth, np.ones((3, 3), np.uint8))  # so that the edge of the nose isn't painted on the cheek
    in_front = small[:, 2] < nearest[rows, columns] + _DEPTH_SLACK_MM * pixels_per_mm
    in_photo = ((points[:, :2] >= 2) & (points[:, :2] <= np.subtract(view.image.shape[1::-1], 3))).all(1)
    return (inset_mm / margin_mm - 1).clip(0, 1) * in_front * in_photo
