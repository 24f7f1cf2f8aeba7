"""What tracking gives."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

TRACKED, OCCLUDED, LOST = STATUSES = ("tracked", "occluded", "lost")  # the best first


@dataclass(frozen=True)
class TrackedFace:
    status: str
    confidence: float = 0  # from 0 to 1
    points: np.ndarray | None = None  # (N, 2) in the image frame; None if lost
    point_confidence: np.ndarray | None = None  # (N,) from 0 to 1; None unless the AAM placed the points
    hidden: np.ndarray | None = None  # (H, 2): the places on the face that were taken as occluded
    id: int = 0


class TrackedFrame(NamedTuple):
    number: int  # from the video's first frame, which is 0
    time: float  # seconds from that frame
    image: np.ndarray  # (H, W, 3) uint8
    faces: list[TrackedFace]  # by id: those in view and the six lost last; one lost face before anyone is seen
