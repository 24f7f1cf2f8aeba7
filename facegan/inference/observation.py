"""A face's geometry together with the photo that it was seen in."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from facegan.geometry.camera import Camera
from facegan.geometry.pose import Pose
from facegan.inference.layout import Layout


class HeadMask(NamedTuple):
    """Where the network sees the head itself, and not hair, a hand, an object or the background."""

    chances: np.ndarray  # (M, M)
    to_photo: np.ndarray  # (3, 3) the homography from its cells to the photo's pixels


@dataclass(frozen=True, eq=False, repr=False)
class Observation:
    """What the network gives for one face. `Face` adds all that is derived from the photo's pixels."""

    image: np.ndarray  # (H, W, 3) uint8: the photo
    shape: np.ndarray  # (V, 3) in the head frame: facing forward, in nominal millimetres
    shape_landmarks: np.ndarray  # (68, 3) in the head frame
    pose: Pose
    weights: np.ndarray  # (52,) of the expressions
    error_mm: float  # the expected mean distance from a vertex to its true place
    layout: Layout
    identity: np.ndarray  # (K,) coefficients of the face model, in standard deviations
    hessian: np.ndarray  # (U, U) how surely the fit's unknowns are known; see `facemodel.unknowns.in_head_frame`
    head_mask: HeadMask | None = field(default=None, kw_only=True)  # from a dense stage

    @cached_property
    def vertices(self) -> np.ndarray:
        """(V, 3) in the image frame."""
        return self.pose.apply(self.shape)

    @property
    def triangles(self) -> np.ndarray:
        """(F, 3)."""
        return self.layout.triangles

    @cached_property
    def landmarks(self) -> np.ndarray:
        """(68, 3) in the image frame."""
        return self.pose.apply(self.shape_landmarks)

    @cached_property
    def neutral(self) -> np.ndarray:
        """(V, 3) in the head frame: `shape` with no expression."""
        self.layout.require_template("a neutral shape")
        return self.shape - np.tensordot(self.weights, self.layout.morphs, 1).astype(np.float32)

    @property
    def expression(self) -> dict[str, float]:
        """The 52 ARKit weights, from 0 to 1."""
        return dict(zip(self.layout.expression_names, self.weights.tolist(), strict=True))

    @cached_property
    def camera(self) -> Camera:
        """Intrinsics and extrinsics, as OpenCV has them, that project `shape` onto `vertices`."""
        return Camera.of_pose(self.pose, *self.image.shape[:2])
