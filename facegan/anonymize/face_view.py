"""One face in one frame: a square crop that is analysed at a low resolution, and drawn in at a higher one."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import cv2
import numpy as np

from facegan.anonymize.atlas import load_atlas
from facegan.anonymize.performance import Capture
from facegan.anonymize.skin_light import SIZE, to_log
from facegan.geometry.alignment import Similarity
from facegan.geometry.raster import rasterize
from facegan.geometry.window import Window

_MARGIN = 1.15
_LENS_BLUR_PIXELS = 0.45  # of the frame
_MIN_SIZE = 128  # pixels across the crop, however small the face is in the frame
_MAX_SIZE = 192  # pixels, of about 1 mm: masks and light need no more
_MAX_CANVAS_SIZE = 416  # pixels: a portrait has no finer detail


@dataclass(frozen=True)
class FaceView:
    capture: Capture
    window: Window  # it is upright, and its edges are those of whole pixels of the frame
    pixels: np.ndarray  # (S, S, 3) float32, as filmed
    in_frame: np.ndarray  # (S, S) bool

    @classmethod
    def of(cls, image: np.ndarray, capture: Capture) -> FaceView:
        loose = Window.round(np.concatenate([capture.performance.outline, capture.mesh[:, :2]]), _MARGIN, 1)
        corner, side = np.floor(loose.centre - loose.side / 2), int(loose.side) + 2
        window = Window(corner + (side - 1) / 2, side, 0, int(np.clip(side, _MIN_SIZE, _MAX_SIZE)))
        along = window.to_photo(np.arange(window.size)[:, None].repeat(2, 1))
        columns, rows = ((along > -1) & (along < image.shape[1::-1])).T
        return cls(capture, window, window.cut(image, True, 2).astype(np.float32), np.outer(rows, columns))

    @cached_property
    def canvas(self) -> Window:
        """The same square as `window`, at the size C at which a donor is drawn."""
        return replace(self.window, size=int(np.clip(self.window.side, _MIN_SIZE, _MAX_CANVAS_SIZE)))

    @cached_property
    def mesh(self) -> np.ndarray:
        """(478, 3) in the window."""
        return self.window.from_photo(self.capture.mesh)

    @cached_property
    def pose(self) -> Similarity[np.ndarray]:
        """From the head frame to the window."""
        return load_atlas().pose_of(self.mesh)

    @property
    def pixels_per_mm(self) -> float:
        return float(self.pose.scale)

    @property
    def filmed_pixel_mm(self) -> float:
        """The size of one of the video's own pixels on the face."""
        return self.window.zoom / self.pixels_per_mm

    def softened(self, colours: np.ndarray, blur_mm: float = 0) -> np.ndarray:
        """`colours` (C, C, 3) with at least a lens's blur: footage is never as sharp as a drawing."""
        return cv2.GaussianBlur(
            colours, (0, 0), max(_LENS_BLUR_PIXELS, blur_mm / self.filmed_pixel_mm) * self.canvas.zoom
        )

    @cached_property
    def log_pixels(self) -> np.ndarray:
        return to_log(self.pixels)

    @cached_property
    def texture(self) -> np.ndarray:
        """(SIZE, SIZE, 3): the log colours as filmed, in the atlas."""
        pixels_per_texel = self.pixels_per_mm * load_atlas().side_mm / SIZE
        return self.unwrap(cv2.GaussianBlur(self.log_pixels, (0, 0), 0.35 * pixels_per_texel))

    def unwrap(self, picture: np.ndarray) -> np.ndarray:
        """(S, S, ...) in the window -> (SIZE, SIZE, ...) in the atlas."""
        return cv2.remap(picture, self._places, None, cv2.INTER_LINEAR)

    def wrap(self, texture: np.ndarray) -> np.ndarray:
        """Undoes `unwrap`. What lies outside the face means nothing."""
        return cv2.remap(texture, self._uv * len(texture) - 0.5, None, cv2.INTER_LINEAR)

    def seen_texels(self, hidden: np.ndarray) -> np.ndarray:
        """(SIZE, SIZE) from 0 to 1: what is in the frame and not under the `hidden` (S, S) pixels."""
        return self.unwrap((self.in_frame & ~hidden).astype(np.float32)) * load_atlas().inside(SIZE)

    def hull(self, points: np.ndarray) -> np.ndarray:
        """(S, S) bool: the convex hull of `points` (N, 2 or 3) in the window."""
        corners = cv2.convexHull(points[:, :2].round().astype(np.int32))
        return cv2.fillConvexPoly(np.zeros(self.in_frame.shape, np.uint8), corners, (1,)) > 0

    def inset_mm(self, mask: np.ndarray) -> np.ndarray:
        """(S, S): how far inside `mask` each pixel is."""
        pixels = cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, 3)  # the largest float, if it has no edge
        return np.minimum(pixels, len(mask)) / np.float32(self.pixels_per_mm)

    @cached_property
    def silhouette(self) -> np.ndarray:
        return self.hull(self.mesh)

    @cached_property
    def _places(self) -> np.ndarray:
        return load_atlas().spread(self.mesh[:, :2], SIZE)

    @cached_property
    def _uv(self) -> np.ndarray:
        atlas, size = load_atlas(), self.window.size
        return rasterize(self.mesh, atlas.triangles, size, size).interpolate(atlas.uv, atlas.triangles)


class Donor(Protocol):
    follows_mesh: bool  # whether its outline is that of the person's mesh, and not its own

    def draw(self, view: FaceView, hands: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The new face: float32 colours (C, C, 3) from 0 to 255 in `view.canvas`, and which pixels it covers (C, C).

        `hands` (S, S) are the pixels that say nothing of the person's face.
        """
        ...
