"""MediaPipe's face mesh: 468 points, and whether there is a face at all."""

from typing import NamedTuple

import numpy as np

from facegan.geometry.window import Window, angle_of_down, turned_axes
from facegan.landmarks import model_files
from facegan.landmarks.litert import LiteModel, probability
from facegan.landmarks.protocol import FaceBox

PRESENT = 0.5
_MARGIN = 1.5  # the model was trained on windows this much larger than the face
_BOX_SIDES = 0.8  # of the search's box: the face as the model is framed on it
_BOX_SHIFT = 0.04  # and how far toward the chin
_FOREHEAD = 10
_CHIN = 152


class Mesh(NamedTuple):
    points: np.ndarray  # (468, 3) in the image frame; seen in a mirror, left and right are swapped
    presence: float  # from 0 to 1


class MeshModel:
    def __init__(self) -> None:
        self._model = LiteModel(model_files.MESH, lowest=0)

    def window(self, centre: np.ndarray, side: float, angle: float) -> Window:
        return Window(centre, _MARGIN * side, angle, self._model.size)

    def window_for(self, box: FaceBox) -> Window:
        centre = box.centre + _BOX_SHIFT * box.side * turned_axes(box.angle)[:, 1]
        return self.window(centre, _BOX_SIDES * box.side, box.angle)

    def window_round(self, mesh: Mesh) -> Window:
        angle = angle_of_down(mesh.points[_CHIN] - mesh.points[_FOREHEAD])
        upright = mesh.points[:, :2] @ turned_axes(angle)
        low, high = upright.min(0), upright.max(0)
        return self.window(turned_axes(angle) @ (low + high) / 2, float((high - low).max()), angle)

    def look_twice(self, image: np.ndarray, window: Window, mirror_edges: bool = False) -> tuple[Mesh, Mesh]:
        """The mesh in `window`, then the mesh in the mirror image of a window that fits the first one."""
        direct = self(image, window, mirror_edges=mirror_edges)
        return direct, self.look_again(image, direct, mirror_edges)

    def look_again(self, image: np.ndarray, first: Mesh, mirror_edges: bool = False) -> Mesh:
        """The second of `look_twice`."""
        return self(image, self.window_round(first), in_mirror=True, mirror_edges=mirror_edges)

    def __call__(self, image: np.ndarray, window: Window, in_mirror: bool = False, mirror_edges: bool = False) -> Mesh:
        picture = window.cut(image, mirror_edges, most_samples=min(3, max(1, int(1 / window.zoom))))
        points, logit = self._model(np.ascontiguousarray(picture[:, ::-1]) if in_mirror else picture)
        points = points.reshape(-1, 3) - [0.5, 0.5, 0]
        if in_mirror:
            points[:, 0] = window.size - 1 - points[:, 0]
        return Mesh(window.to_photo(points), float(probability(logit).item()))
