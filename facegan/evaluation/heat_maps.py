"""One face's errors, drawn on its true surface."""

import matplotlib
import numpy as np

from facegan.data.crop import Crop
from facegan.data.registering import fit_face
from facegan.data.sample import Sample
from facegan.evaluation.protocol import Prediction, Truth
from facegan.evaluation.systems import Predictions
from facegan.facemodel.face import FaceModel
from facegan.geometry.raster import rasterize, vertex_normals
from facegan.inference.pictures import draw_mesh

HOTTEST_MM = 5
COLOURS = matplotlib.colormaps["YlOrRd"]
_TILE, _SPAN_MM, _MIDDLE_MM = 256, 215, np.array([0, 33, 0])
_OUTSIDE = 0.8  # the grey of what isn't scored


def face_tiles(
    sample: Sample, shown: Prediction, predictions: Predictions, truth: Truth | None
) -> dict[str, np.ndarray]:
    """By caption: the photo, `shown` over it, and each of the `predictions` as a heat map if there is a `truth`."""
    crop = Crop.around(sample.landmarks[:, :2], _TILE)
    crop = Crop(crop.centre, 1.15 * crop.side, 0, _TILE)
    tiles = {"photo": crop.cut(sample.image)}
    if not sample.video:
        tiles["overlay"] = draw_mesh(tiles["photo"].copy(), crop.from_photo(shown.vertices), shown.triangles, 0.75)
    return tiles | _heat_maps(truth, predictions) if truth else tiles


def _heat_maps(truth: Truth, predictions: Predictions) -> dict[str, np.ndarray]:
    """From the front, whatever the photo's pose, with the error measured at every pixel."""
    sample, triangles = truth.sample, truth.surface.triangles
    frontal = fit_face(FaceModel.embedded(), sample.landmarks).pose.invert(sample.vertices)
    raster = rasterize((frontal - _MIDDLE_MM) * (_TILE / _SPAN_MM) + _TILE / 2, triangles, _TILE, _TILE)
    covered = raster.triangle >= 0
    points = raster.interpolate(sample.vertices, triangles)[covered]
    light = 0.45 + 0.55 * abs(raster.interpolate(vertex_normals(frontal, triangles), triangles)[covered][:, 2:])
    scored, tiles = np.linalg.norm(points - truth.nose, axis=1) < truth.reach, {}
    for name, prediction in predictions.items():
        colours, tile = np.full((len(points), 3), _OUTSIDE), np.full((_TILE, _TILE, 3), 255, np.uint8)
        colours[scored] = COLOURS(truth.errors_mm(prediction, points[scored]) / HOTTEST_MM)[:, :3]
        tile[covered] = 255 * colours * light
        tiles[name] = tile
    return tiles
