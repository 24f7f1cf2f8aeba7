"""One AAM, set up for video."""

from dataclasses import replace

import numpy as np
import torch

from facegan.aam import AAM, FitResult, Fitter
from facegan.facemodel.landmarks import LANDMARK_COUNT
from facegan.tracking.forehead import with_forehead
from facegan.tracking.records import OCCLUDED, TRACKED, TrackedFace

_COVERED = 0.045  # the share of the face that must be hidden for a frame to count as occluded
_ITERATIONS, _PRIOR, _PARTITION = 2, 60, 6  # from the last frame there is little left to do, so the test starts strict


class FaceFitter:
    def __init__(self, aam: AAM, has_forehead: bool = False) -> None:
        """With `has_forehead`, the model's points are the 68 landmarks and then those of `with_forehead`."""
        self.aam, self._has_forehead = aam, has_forehead
        self._count = LANDMARK_COUNT if has_forehead else len(aam.mean_shape)
        self.takes_landmarks, self.weighs = self._count == LANDMARK_COUNT, aam.levels[0].residuals is not None
        confidence, finer = "blobs" if self.weighs else None, [0] * (len(aam.levels) - 1)
        self._follow = Fitter(aam, "simultaneous", _ITERATIONS, _PRIOR, confidence, first_partition=_PARTITION)
        self._rigid = Fitter(aam, "rigid", [5, *finer], confidence=confidence, first_partition=1)
        self._afresh = Fitter(
            aam, iterations=4 if self.takes_landmarks else None, confidence=confidence, search=not self.takes_landmarks
        )

    def follow(self, image: np.ndarray, last: FitResult, motion: np.ndarray) -> FitResult:
        return self._follow.fit(image, replace(last, shape=last.shape + torch.from_numpy(motion)))

    def recover(self, image: np.ndarray, last: FitResult) -> FitResult:
        """The rigid model first, which can't bend to fit what isn't the face."""
        moved = self._rigid.fit(image, last)
        collapsed = not moved.shape.std(0).min() > 2
        return moved if collapsed else self._follow.fit(image, replace(last, shape=moved.shape))

    def from_landmarks(self, image: np.ndarray, points: np.ndarray) -> FitResult:
        """`points` (68, 2). A model of another scheme starts from its mean shape in their box."""
        if not self.takes_landmarks:
            return self._afresh.fit(image, self.aam.shape_at_landmarks(points))
        start = torch.tensor(with_forehead(points) if self._has_forehead else points)
        return self._afresh.fit(image, start)

    def as_face(self, fit: FitResult) -> TrackedFace:
        frame, visible = self.aam.levels[-1].frame, float(fit.visible)
        covered = fit.pixel_confidence.flatten()[frame.cells] < (0.5 if self.weighs else 0)
        status = OCCLUDED if covered.sum() > _COVERED * len(covered) else TRACKED
        points, sureness = (part[: self._count].numpy() for part in (fit.shape, fit.point_confidence))
        return TrackedFace(status, visible, points, sureness, (frame.hanging[covered] @ fit.shape).numpy())
