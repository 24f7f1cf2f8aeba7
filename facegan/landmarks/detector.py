"""MediaPipe's two BlazeFace detectors, and its palm detector, which has the same form."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from facegan.geometry.window import Window, angle_of_down
from facegan.landmarks import model_files
from facegan.landmarks.litert import LiteModel, probability

_LEAST_LOGIT = np.log(0.3 / 0.7)  # a score of 0.3


@dataclass(frozen=True)
class Box:
    centre: np.ndarray  # (2,)
    side: float
    keypoints: np.ndarray  # (6, 2): right and left eye, nose tip, mouth, right and left ear; or a palm's 7
    score: float

    @cached_property
    def angle(self) -> float:
        return angle_of_down(self.keypoints[3] - self.keypoints[:2].mean(0))

    def covers(self, centres: np.ndarray, sides: np.ndarray | float) -> np.ndarray:
        """Whether boxes at `centres` (..., 2) are on the same face as this one."""
        return np.linalg.norm(centres - self.centre, axis=-1) < 0.22 * (self.side + sides)


class Detector:
    def __init__(self, model: str, grids: list[tuple[int, int]], lowest: float = -1) -> None:
        """`grids` are the stride of each grid of anchors, and how many anchors share a cell."""
        self._model = LiteModel(model, lowest)
        self.size = self._model.size
        cells = [(np.indices((self.size // stride,) * 2)[::-1].reshape(2, -1).T, stride, n) for stride, n in grids]
        self._anchors = np.concatenate([((cell + 0.5) * stride - 0.5).repeat(n, axis=0) for cell, stride, n in cells])

    @classmethod
    def near(cls) -> Detector:
        """For faces that fill a fifth of the window or more. It is the better one on turned heads."""
        return cls(model_files.NEAR_DETECTOR, [(8, 2), (16, 6)])

    @classmethod
    def far(cls) -> Detector:
        """For faces down to about a twentieth of the window."""
        return cls(model_files.FAR_DETECTOR, [(4, 1)])

    @classmethod
    def palms(cls, model: str) -> Detector:
        return cls(model, [(8, 2), (16, 6)], lowest=0)

    def detect(self, image: np.ndarray, window: Window, mirror_edges: bool = False) -> list[Box]:
        """The boxes within `window`, which must have this detector's size, in `image`'s pixels."""
        offsets, logits = self._model(window.cut(image, mirror_edges, most_samples=2))
        fired = np.flatnonzero(logits[:, 0] > _LEAST_LOGIT)
        offsets, scores = offsets.reshape(len(offsets), -1, 2)[fired], probability(logits[fired, 0])
        sides = offsets[:, 1].mean(1) / window.zoom
        points = np.delete(offsets, 1, axis=1) + self._anchors[fired, None]
        points = window.to_photo(points.reshape(-1, 2)).reshape(points.shape)
        return merge(
            [Box(p[0], side, p[1:], float(score)) for p, side, score in zip(points, sides, scores, strict=True)]
        )


def merge(boxes: list[Box]) -> list[Box]:
    """One box per face, the surest first: the mean of those on it by their scores, with the best score."""
    merged, left = [], sorted((box for box in boxes if box.side > 0), key=lambda box: -box.score)
    while left:
        best = left[0]
        same = best.covers(np.array([box.centre for box in left]), np.array([box.side for box in left]))
        # Views of the face from another side up would average to no face at all.
        group = [box for box, on in zip(left, same, strict=True) if on and np.cos(box.angle - best.angle) > 0.7]
        weights = np.array([box.score for box in group]) / sum(box.score for box in group)
        centre, side, keypoints = (
            np.tensordot(weights, np.array([getattr(box, name) for box in group]), 1)
            for name in ("centre", "side", "keypoints")
        )
        merged.append(Box(centre, float(side), keypoints, best.score))
        left = [box for box, on in zip(left, same, strict=True) if not on]
    return merged
