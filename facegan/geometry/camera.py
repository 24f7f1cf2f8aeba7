"""A pose as OpenCV's pinhole camera."""

from dataclasses import dataclass

import cv2
import numpy as np

from facegan.geometry.pose import Pose

# An orthographic pose becomes a camera this far away: at 10,000 pixels from the centre it is then 0.02 pixels off.
_DISTANT_MM = 1e8


@dataclass(frozen=True)
class Camera:
    """`cv2.projectPoints(points, rvec, tvec, matrix, distortion)` takes the head frame to the photo's pixels."""

    matrix: np.ndarray  # (3, 3) intrinsics, in pixels
    rotation: np.ndarray  # (3, 3) from the head frame to the camera's
    tvec: np.ndarray  # (3,) the head frame's origin in the camera's frame, in nominal millimetres

    @classmethod
    def of_pose(cls, pose: Pose, height: int, width: int) -> Camera:
        """The camera that projects as `pose` does, for a photo of that size."""
        if pose.inverse_distance:
            distance, centre = 1 / float(pose.inverse_distance), np.asarray(pose.principal_point, float)
        else:
            distance, centre = _DISTANT_MM, np.array([width - 1, height - 1]) / 2
        focal = float(pose.scale) * distance
        matrix = np.array([[focal, 0, centre[0]], [0, focal, centre[1]], [0, 0, 1]])
        return cls(
            matrix, pose.rotation.astype(float), np.append((pose.translation[:2] - centre) / pose.scale, distance)
        )

    @property
    def rvec(self) -> np.ndarray:
        """(3,): `rotation` as a Rodrigues vector."""
        return cv2.Rodrigues(self.rotation)[0][:, 0]

    @property
    def distortion(self) -> np.ndarray:
        """(5,) zeros."""
        return np.zeros(5)

    @property
    def focal_px(self) -> float:
        return float(self.matrix[0, 0])

    @property
    def position(self) -> np.ndarray:
        """(3,): where the camera is in the head frame."""
        return -self.tvec @ self.rotation
