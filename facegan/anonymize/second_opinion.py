"""Asking two other models about a box that the detector doubts."""

import numpy as np

from facegan.inference.estimator import Estimator
from facegan.inference.recognition import shows_face
from facegan.landmarks.mesh import PRESENT, MeshModel
from facegan.landmarks.point_maps import load_point_maps
from facegan.landmarks.protocol import FaceBox

_RECOGNISED_MM = 7.0  # the error that the network expects; on hands and prints it is seldom under 8


class SecondOpinion:
    """MediaPipe's mesh knows a frontal face, and the reconstruction's first stage a profile too."""

    def __init__(self, estimator: Estimator) -> None:
        self._estimator, self._mesh = estimator, MeshModel()

    def __call__(self, image: np.ndarray, box: FaceBox) -> bool:
        """Whether either sees a face in `box`."""
        views = self._mesh.look_twice(image, self._mesh.window_for(box))
        if all(view.presence > PRESENT for view in views):
            return True
        points = load_point_maps().of_doubted_mesh(views[0]).points
        return self._estimator.engine.can_see and shows_face(self._estimator, image, points, _RECOGNISED_MM)
