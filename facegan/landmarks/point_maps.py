"""Linear maps from MediaPipe's points to the 68 landmarks, fitted on renders by `scripts/fit_point_maps.py`."""

from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

import numpy as np

from facegan.facemodel.landmarks import MIRRORED
from facegan.io.stored import StoredFormat
from facegan.landmarks.detector import Box
from facegan.landmarks.mesh import PRESENT, Mesh
from facegan.landmarks.protocol import Detection

MAPS_FILE = Path(__file__).parent / "assets" / "point_maps.safetensors"
_FORMAT = StoredFormat("point maps", 1)
_CONSISTENT_MM = 7.5  # the model is sure of some lettering and machinery too, but its two views of them disagree
_PLAIN_PRESENCE = 0.999
_PLAIN_TURNS = (0, 0.55, 0.7)  # the squared sine of the yaw that the mesh shows, which is less than the true one
_PLAIN_ERRORS_MM = (2.5, 4.0, 5.0)  # at those turns
_DOUBTED_ERROR_MM = 12
_CHEEKS = [234, 454]


@dataclass(frozen=True)
class PointMaps:
    from_mesh: np.ndarray  # (68, 468) on the points about their mean
    from_box: np.ndarray  # (68, 12) on `box_points` about their mean
    mesh_error: np.ndarray  # (4,) from `doubts` to the logarithm of the error
    box_error_mm: np.ndarray  # ()

    def of_meshes(self, direct: Mesh, in_mirror: Mesh) -> Detection:
        views = self.views(direct, in_mirror)
        error_mm = float(np.exp(doubts(views, direct, in_mirror) @ self.mesh_error))
        return Detection(views.mean(0), error_mm, confirmed=in_mirror.presence > PRESENT and error_mm < _CONSISTENT_MM)

    def of_plain_mesh(self, mesh: Mesh) -> Detection | None:
        """From one view alone, if the model is sure of it."""
        if mesh.presence < _PLAIN_PRESENCE:
            return None
        error_mm = float(np.interp(_turn(mesh), _PLAIN_TURNS, _PLAIN_ERRORS_MM))
        return Detection(_combine(self.from_mesh, mesh.points[:, :2]), error_mm)

    def of_doubted_mesh(self, mesh: Mesh) -> Detection:
        """Where the model sees no face, its points still give the place and size of its window's."""
        return Detection(_combine(self.from_mesh, mesh.points[:, :2]), _DOUBTED_ERROR_MM, confirmed=False)

    def of_box(self, box: Box) -> Detection:
        return Detection(_combine(self.from_box, box_points(box)), float(self.box_error_mm), confirmed=False)

    def views(self, direct: Mesh, in_mirror: Mesh) -> np.ndarray:
        """(2, 68, 2): the landmarks by each mesh."""
        first, second = (_combine(self.from_mesh, mesh.points[:, :2]) for mesh in (direct, in_mirror))
        return np.stack([first, second[list(MIRRORED)]])

    def save(self) -> None:
        _FORMAT.write(MAPS_FILE, {name: array.astype(np.float32) for name, array in asdict(self).items()}, {})


@cache
def load_point_maps() -> PointMaps:
    return PointMaps(**_FORMAT.read(MAPS_FILE)[0])


def box_points(box: Box) -> np.ndarray:
    """(12, 2): the keypoints, then the same turned a quarter about the centre, so that a map can go across them."""
    return np.concatenate([box.keypoints, (box.keypoints - box.centre)[:, ::-1] * [-1, 1] + box.centre])


def doubts(views: np.ndarray, direct: Mesh, in_mirror: Mesh) -> np.ndarray:
    """(4,): how the two views disagree, how far the head is turned, how sure the model is, and 1."""
    width = np.linalg.norm(np.diff(in_mirror.points[_CHEEKS], axis=0))
    disagreement = np.linalg.norm(views[0] - views[1], axis=1).mean() / width
    presence = np.clip(min(direct.presence, in_mirror.presence), 1e-4, 1 - 1e-7)
    sureness = np.log(presence / (1 - presence))
    return np.array([np.log(disagreement + 0.005), _turn(in_mirror), sureness, 1])


def _turn(mesh: Mesh) -> float:
    across = np.diff(mesh.points[_CHEEKS], axis=0)[0]
    return float(across[2] ** 2 / (across @ across))


def _combine(weights: np.ndarray, points: np.ndarray) -> np.ndarray:
    centre = points.mean(0)
    return weights @ (points - centre) + centre
