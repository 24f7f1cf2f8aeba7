"""What is kept of a face in one frame: enough to cover it and to act it out, and none of its pixels."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from facegan.geometry.pose import Pose
from facegan.inference.face import Face

_MARGIN_MM = 2  # round the real face
_OUTLINE_VERTICES = 450


@dataclass(frozen=True)
class Performance:
    person: int
    pose: Pose
    landmarks: np.ndarray  # (68, 3) in the head frame
    weights: np.ndarray  # (52,) of the expressions
    light: np.ndarray  # (4, 3): the skin's linear colour is [1, normal] @ light
    outline: np.ndarray  # (N, 2) in the image frame: a convex polygon with all of the real face inside it
    occluded: bool
    hidden: np.ndarray  # (H, 2): the places that the tracker took as occluded
    units: np.ndarray | None  # (K,) the coefficients of a `Transfer`

    @property
    def image_landmarks(self) -> np.ndarray:
        """(68, 3) in the image frame."""
        return self.pose.apply(self.landmarks)


@dataclass(frozen=True)
class Capture:
    """A performance, with its finer movements."""

    performance: Performance
    mesh: np.ndarray  # (478, 3) in the image frame
    is_measured: bool  # if not, the mesh only follows the 68 landmarks
    hands: list[np.ndarray]  # the joints (21, 2) of each hand at the face
    recent_hands: list[np.ndarray] = field(default_factory=list)  # the same in the frames just before and after


def outline_of(face: Face, tracked: np.ndarray) -> np.ndarray:
    """Both the mesh and the `tracked` points (68, 2) are inside it, since either may be the one that is right."""
    places = np.concatenate([face.pose.apply(face.shape[:_OUTLINE_VERTICES])[:, :2], tracked], dtype=np.float32)
    hull = cv2.convexHull(places)[:, 0]
    outward = hull - hull.mean(0)
    return hull + outward / np.linalg.norm(outward, axis=1, keepdims=True) * (_MARGIN_MM * face.pose.scale + 1)
