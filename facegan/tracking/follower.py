"""One face, from frame to frame: by its AAM while that holds, and by the landmarker when it doesn't."""

from collections.abc import Sequence

import numpy as np

from facegan.aam import FitResult
from facegan.landmarks.mediapipe import MediaPipeLandmarker
from facegan.landmarks.protocol import Sighting
from facegan.tracking.calibration import faces_camera
from facegan.tracking.face_fitter import FaceFitter
from facegan.tracking.records import LOST, OCCLUDED, TRACKED, TrackedFace

# Shares of the face that a model must see: to be believed, to need no second opinion, and to be taken for its own.
_BELIEVED, _SURE, _OWN = 0.25, 0.8, 0.6
_UNCONFIRMED_SECONDS = 3  # for which an occluded face is followed on the AAM's word alone
_ASK_EVERY_SECONDS = 0.15  # while it is occluded, whether the landmarker has a better start


class Follower:
    def __init__(self, landmarker: MediaPipeLandmarker, fitters: Sequence[FaceFitter], needs_model: bool) -> None:
        """`fitters` are everyone's. With `needs_model`, the landmarker's points are of no use as a result."""
        self._landmarker, self._fitters, self._needs_model = landmarker, fitters, needs_model
        self._fitter: FaceFitter | None = None
        self._last: FitResult | None = None  # the latest fit that held
        self._motion, self._sure_at, self._asked_at, self.seen_at = np.zeros(2, np.float32), 0.0, 0.0, 0.0
        self.face, self.points = TrackedFace(LOST), np.empty((0, 2), np.float32)  # the points outlast a loss

    def start(self, image: np.ndarray, time: float, found: Sighting) -> None:
        self.points = found.points.astype(np.float32)
        self._settle(time, self._decide(image, time, [], found))

    def step(self, image: np.ndarray, time: float) -> None:
        fits, fitter, ask = [], self._fitter, True
        if fitter and self._last and (not fitter.takes_landmarks or faces_camera(self.points)):
            fits.append(fitter.follow(image, self._last, self._motion))
            if not _holds(fits[0], _BELIEVED):
                fits.append(fitter.recover(image, self._last))
            elif fitter.weighs:
                self._sure_at = time if fits[0].visible > _SURE else self._sure_at
                ask = self._sure_at < time and time - self._asked_at > _ASK_EVERY_SECONDS
        self._asked_at = time if ask else self._asked_at
        self._settle(time, self._decide(image, time, fits, self._landmarker.near(image, self.points) if ask else None))

    def _decide(self, image: np.ndarray, time: float, fits: list[FitResult], found: Sighting | None) -> TrackedFace:
        if found:
            self._sure_at = time
            fits += self._from_landmarks(image, found) if faces_camera(found.points) else []
        holding = [fit for fit in fits if _holds(fit, _BELIEVED)]
        if self._fitter and holding and time - self._sure_at < _UNCONFIRMED_SECONDS:
            self._last = max(holding, key=lambda fit: float(fit.visible))
            return self._fitter.as_face(self._last)
        if not found or self._needs_model:
            return TrackedFace(LOST)
        self._last = None
        status = OCCLUDED if fits and max(fit.visible for fit in fits) < _SURE else TRACKED
        return TrackedFace(status, 1 / (1 + (found.error_mm / 6) ** 2), found.points.astype(np.float32))

    def _from_landmarks(self, image: np.ndarray, found: Sighting) -> list[FitResult]:
        """A face that has no model yet takes the one that explains it, if any does."""
        if self._fitter:
            return [self._fitter.from_landmarks(image, found.points)]
        tried = [(fitter.from_landmarks(image, found.points), fitter) for fitter in self._fitters]
        if not (own := [pair for pair in tried if _holds(pair[0], _OWN)]):
            return []
        fit, self._fitter = max(own, key=lambda pair: float(pair[0].visible))
        return [fit]

    def _settle(self, time: float, face: TrackedFace) -> None:
        followed = face.points is not None and self.face.points is not None
        self._motion = 0.5 * (face.points.mean(0) - self.points.mean(0)) if followed else 0 * self._motion  # type: ignore[union-attr]
        if face.points is not None:
            self.points, self.seen_at = face.points, time
        self.face = face


def _holds(fit: FitResult, least_visible: float) -> bool:
    return bool(fit.converged) and float(fit.visible) > least_visible
