"""A face's texture in one flat frame, by a piecewise-affine warp of its landmarks."""

import cv2
import numpy as np
from scipy.spatial import Delaunay

from facegan.facemodel.landmarks import LANDMARK_COUNT
from facegan.geometry.raster import rasterize
from facegan.geometry.window import Window
from facegan.inference.layout import Layout
from facegan.video.forehead import with_forehead


class Chart:
    """Unlike the mesh's own texture it covers the eyes and the inside of the mouth, where a tongue shows."""

    def __init__(self, layout: Layout, size: int) -> None:
        ajar = layout.rest + 0.3 * layout.morphs[list(layout.expression_names).index("jawOpen")]
        points = with_forehead(ajar[:LANDMARK_COUNT, :2])
        self.size, self.points = size, (points - points.min(0)) * (size - 1) / np.ptp(points, axis=0).max()
        self.triangles = Delaunay(self.points).simplices
        self.raster = rasterize(np.pad(self.points, ((0, 0), (0, 1))), self.triangles, size, size)
        self.inside = self.raster.triangle >= 0

    def texture(self, image: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
        """(S, S, 3) floats, as multiples of the face's median colour; 1 outside it. `landmarks` are (68, 2)."""
        points = with_forehead(landmarks)
        window = Window.round(points, 1.1, self.size)
        places = self.raster.interpolate(window.from_photo(points), self.triangles)
        colours = cv2.remap(window.cut(image), places, None, cv2.INTER_LINEAR) + np.float32(4)
        return np.where(self.inside[..., None], colours / np.median(colours[self.inside], axis=0), 1)

    def draw(self, texture: np.ndarray, landmarks: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
        """A picture (size, size, 3) of `texture` on `landmarks` (68, 2), and which of its pixels are covered."""
        raster = rasterize(np.pad(with_forehead(landmarks), ((0, 0), (0, 1))), self.triangles, size, size)
        places = raster.interpolate(self.points, self.triangles)
        colours = cv2.remap(texture, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return colours, raster.triangle >= 0
