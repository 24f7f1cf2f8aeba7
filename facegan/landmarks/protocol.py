"""What any landmarker gives."""

import math
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from facegan.geometry.window import angle_of_down

GIVEN_ERROR_MM = 0.8
SURE_SCORE = 0.87  # hands, prints and crockery stay below this
SAME_FACE_DISTANCE = 0.5  # as `FaceBox.distance_to` measures it
_BOX_PER_LANDMARKS = 1.25  # the ratio of their sides
_FOREHEAD_SHIFT = 0.12  # of the distance from the bridge of the nose to the chin
_CHIN = 8
_NOSE_BRIDGE = 27


@dataclass(frozen=True)
class Detection:
    """One face's 68 landmarks, and how far to trust them."""

    points: np.ndarray  # (68, 2) in the image frame
    error_mm: float = GIVEN_ERROR_MM  # their expected error along each axis, on a face of nominal size
    confirmed: bool = True  # False for what only a detector took for a face: the network must then agree
    may_slide: bool = False  # whether the jaw's points may follow the silhouette, as 300-W's and dlib's do

    @property
    def centre(self) -> np.ndarray:
        return (self.points.min(0) + self.points.max(0)) / 2

    @property
    def side(self) -> float:
        """The longer side of the points' box."""
        return float(np.ptp(self.points, axis=0).max())

    def overlaps(self, other: Detection) -> bool:
        """Whether both are of the same face."""
        return bool(np.linalg.norm(self.centre - other.centre) < 0.25 * (self.side + other.side))


@dataclass(frozen=True)
class FaceBox:
    """A square round a face, from the forehead to the chin."""

    centre: np.ndarray  # (2,) in the image frame
    side: float  # pixels
    angle: float = 0  # radians clockwise from upright
    score: float = 0  # from 0 to 1: how sure the detector is

    @classmethod
    def round(cls, points: np.ndarray) -> FaceBox:
        """The box that a detector would give the face with landmarks `points` (68, 2)."""
        landmarks, down = Detection(points), points[_CHIN] - points[_NOSE_BRIDGE]
        return cls(landmarks.centre - _FOREHEAD_SHIFT * down, _BOX_PER_LANDMARKS * landmarks.side, angle_of_down(down))

    @property
    def is_sure(self) -> bool:
        """Whether this box alone shows that there is a face."""
        return self.score >= SURE_SCORE

    def distance_to(self, other: FaceBox) -> float:
        """The distance between the centres in mean sides, plus half the log of the ratio of the sides."""
        apart = 2 * math.dist(self.centre, other.centre) / (self.side + other.side)
        return apart + abs(math.log(self.side / other.side)) / 2

    def overlaps(self, other: FaceBox) -> bool:
        """Whether both are of the same face."""
        return self.distance_to(other) < SAME_FACE_DISTANCE


@runtime_checkable
class Landmarker(Protocol):
    def find(self, image: np.ndarray) -> list[Detection]:
        """Every face in `image`, (H, W, 3) uint8 RGB."""
        ...


@runtime_checkable
class LocalLandmarker(Landmarker, Protocol):
    """One that can also follow a face, which saves running `find` on every frame of a video."""

    def near(self, image: np.ndarray, points: np.ndarray) -> Detection | None:
        """The face that was at `points` (68, 2) a moment ago, if it is surely still there."""
        ...


@runtime_checkable
class QuickLandmarker(Landmarker, Protocol):
    """One that can save time when a network is going to correct its landmarks."""

    def find_quickly(self, image: np.ndarray) -> list[Detection]:
        """As `find`, with slightly rougher points."""
        ...
