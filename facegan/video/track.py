"""One face, from frame to frame: by its AAM while that fits, and by the landmarker when it doesn't."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from facegan.landmarks.protocol import Detection, FaceBox
from facegan.video.anchor import Anchor
from facegan.video.finder import LandmarkFinder
from facegan.video.frontal import faces_camera
from facegan.video.records import LOST, OCCLUDED, TRACKED, TrackedFace
from facegan.video.scheme import Scheme

if TYPE_CHECKING:  # a live stream has no AAM, and so needs no torch
    from facegan.aam import FitResult
    from facegan.video.face_fitter import FaceFitter

_MIN_VISIBLE = 0.25  # the share of the face that an AAM must see for its fit to be used
_OWN_MODEL_VISIBLE = 0.6  # with less of a clear face seen, the AAM is another person's
_CERTAIN_VISIBLE = 0.8  # with more, the landmarker needn't confirm the fit
_MOSTLY_IN_VIEW_MM = 3.0  # the landmarker's expected error, under which a face is surely mostly in view
_CLEAR_MM = 4.0  # under which it is probably all in view
_TURNED_MM = 5.0  # under which the landmarker is believed that the head has turned away
_HALF_CONFIDENCE_MM = 6.0
_UNCONFIRMED_SECONDS = 3  # the longest that an occluded face is followed by its AAM alone
_ANCHORED_SECONDS = 0.6  # the longest that it is held by its anchor alone
_ANCHORED_MM = 5.5  # the error that is claimed for its points meanwhile
_CONFIRM_EVERY_SECONDS = 0.15  # how often the landmarker is tried on an occluded face


class Track:
    """Its `face` holds its landmarks in the current frame, and its `detected` box is the detector's there, if any."""

    def __init__(self, number: int, place: FaceBox, time: float, fitters: Sequence[FaceFitter]) -> None:
        """`fitters` are the AAMs of everyone in the video."""
        self.number, self._fitters = number, fitters
        self.face = TrackedFace(LOST)
        self.detected: FaceBox | None = None
        self.place, self.seen_at = place, time  # the latest, by landmarks or by the detector
        self.points = np.empty((0, 2), np.float32)  # the latest; they outlast a loss
        self.landmarks_at = -math.inf
        self._fitter: FaceFitter | None = None
        self._proven: FaceFitter | None = None  # the latest to see nearly all of this face
        self._last_fit: FitResult | None = None  # the latest that was used
        self._anchor: Anchor | None = None  # from the latest frame in which the landmarker saw the face clear
        self._motion = np.zeros(2, np.float32)  # pixels a frame
        self._confirmed_at = self._asked_at = time

    @property
    def landmarks(self) -> np.ndarray:
        """(68, 2): the latest points, in the landmarker's scheme."""
        return self._scheme.to_landmarks @ self.points if self._scheme else self.points

    def start(self, image: np.ndarray, time: float, found: Detection) -> None:
        """Begin, or begin again, from the landmarker's points."""
        self._update(time, self._choose(image, time, [], found))

    def step(self, finder: LandmarkFinder, time: float) -> None:
        """Follow the landmarks into the next frame."""
        fits, fitter, landmarks, ask = [], self._fitter, self.landmarks, True
        if fitter and self._last_fit and faces_camera(landmarks):
            fits.append(fitter.follow(finder.image, self._last_fit, self._motion))
            if not _is_usable(fits[0], _MIN_VISIBLE):
                fits.append(fitter.recover(finder.image, self._last_fit))
            elif self.face.status != LOST:  # a lost face may have moved far, and a fit then proves little
                self._confirmed_at = time if fits[0].visible > _CERTAIN_VISIBLE else self._confirmed_at
                turning = not faces_camera(landmarks, 0.5) and fitter.is_occluded(fits[0])
                ask = turning or (self._confirmed_at < time and time - self._asked_at > _CONFIRM_EVERY_SECONDS)
        self._asked_at = time if ask else self._asked_at
        self._update(time, self._choose(finder.image, time, fits, finder.near(landmarks) if ask else None))

    def add_detection(self, box: FaceBox, time: float) -> None:
        """Record the detector's box for this face in the current frame."""
        self.detected, self.seen_at = box, time
        if self.face.status == LOST:
            self.place = box

    @property
    def _scheme(self) -> Scheme | None:
        """All the fitters have the same points."""
        return next((fitter.scheme for fitter in (self._fitter, *self._fitters) if fitter), None)

    def _choose(self, image: np.ndarray, time: float, fits: list[FitResult], found: Detection | None) -> TrackedFace:
        """The best of `fits`, the fits that start from `found`, and `found` itself."""
        tried, least = [(fit, self._fitter) for fit in fits if self._fitter], _MIN_VISIBLE
        if found:
            self._confirmed_at = time
            # A model that misses much of a face that is in plain view is of another person, or another light.
            if found.error_mm < _MOSTLY_IN_VIEW_MM:
                least = _OWN_MODEL_VISIBLE if self._proven else _CERTAIN_VISIBLE
            elif found.error_mm < _CLEAR_MM and not self._proven:
                least = _OWN_MODEL_VISIBLE
        if found and not faces_camera(found.points):
            # An AAM that has stopped turning with the head takes the far cheek for an occluder.
            tried = [] if found.error_mm < _TURNED_MM else tried
        elif found:
            for fitter in sorted(self._fitters, key=lambda fitter: fitter is not self._fitter):
                tried.append((fitter.from_landmarks(image, found.points), fitter))
                if fitter is self._fitter and any(_is_usable(fit, _OWN_MODEL_VISIBLE) for fit, _ in tried):
                    break
        usable = [(fit, fitter) for fit, fitter in tried if _is_usable(fit, least)]
        if usable and time - self._confirmed_at < _UNCONFIRMED_SECONDS:
            self._last_fit, self._fitter = max(usable, key=lambda pair: float(pair[0].visible))
            self._anchor = None
            self._proven = self._fitter if self._last_fit.visible > _CERTAIN_VISIBLE else self._proven
            return self._fitter.as_face(self._last_fit)
        if not found:
            return self._by_anchor(image, time)
        if found.error_mm < _MOSTLY_IN_VIEW_MM:
            self._anchor = Anchor.of(image, found.points)
        return self._by_landmarker(found, [fit for fit, fitter in tried if fitter is self._proven])

    def _by_anchor(self, image: np.ndarray, time: float) -> TrackedFace:
        is_recent = time - self._confirmed_at < _ANCHORED_SECONDS
        if not (moved := is_recent and self._anchor and self._anchor.found_in(image)):
            return TrackedFace(LOST)
        self._anchor = moved
        return replace(self._by_landmarker(Detection(moved.points, _ANCHORED_MM), []), status=OCCLUDED)

    def _by_landmarker(self, found: Detection, failed: list[FitResult]) -> TrackedFace:
        self._last_fit = None
        visible = max((float(fit.visible) for fit in failed if fit.visible > _OWN_MODEL_VISIBLE), default=None)
        clear = found.error_mm < _CLEAR_MM if visible is None else visible > _CERTAIN_VISIBLE
        # A turned head makes the landmarker unsure even when nothing covers it.
        status = TRACKED if clear or not faces_camera(found.points) else OCCLUDED
        points = self._scheme.from_landmarks @ found.points if self._scheme else found.points
        confidence = 1 / (1 + (found.error_mm / _HALF_CONFIDENCE_MM) ** 2)
        return TrackedFace(status, confidence, points.astype(np.float32), error_mm=found.error_mm)

    def _update(self, time: float, face: TrackedFace) -> None:
        self._motion = np.zeros(2, np.float32)
        if face.points is not None:
            if self.face.points is not None:
                self._motion = 0.5 * (face.points.mean(0) - self.points.mean(0))
            self.points, self.seen_at, self.landmarks_at = face.points, time, time
            self.place = FaceBox.round(self.landmarks)
        self.face = face


def _is_usable(fit: FitResult, least_visible: float) -> bool:
    return bool(fit.converged) and float(fit.visible) > least_visible
