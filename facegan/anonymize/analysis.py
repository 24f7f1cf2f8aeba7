"""The first pass over a video: what each face does and looks like, and the evidence for each track."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

import cv2
import numpy as np

from facegan.anonymize.evidence import EvidenceWeigher
from facegan.anonymize.light import measure_light
from facegan.anonymize.performance import Performance, outline_of
from facegan.anonymize.redaction import FrameEvidence
from facegan.anonymize.second_opinion import SecondOpinion
from facegan.describe.action_units import landmarks_of
from facegan.describe.people import People
from facegan.inference.estimator import Estimator
from facegan.inference.face import Face
from facegan.inference.video import VideoFrame
from facegan.io.spool import Spool
from facegan.landmarks.hands import HandFinder
from facegan.landmarks.protocol import FaceBox
from facegan.video.records import OCCLUDED, TrackedFace, in_view

# Beyond these a face is obscured, not replaced.
_MAX_ERROR_MM = 9
_MAX_YAW_DEGREES = 60
_MAX_BYSTANDER_YAW_DEGREES = 30  # a turned face keeps its outline, and no one needs a bystander's expressions
_MIN_CONFIDENCE = 0.3
_MAX_BOX_DISTANCE = 0.3  # from the mesh to the detector's box, as `FaceBox.distance_to` measures it
_SURELY_UPRIGHT_MM = 3  # landmarks that are fitted to a face the wrong way up are rougher than this

_CUT_CHANGE = 0.2  # the mean change of a thumbnail
_LIGHT_EVERY_FRAMES = 3
_LIGHT_MEMORY = 0.6  # the share of the last estimate that is kept
_MAX_SAMPLES = 1000


@dataclass
class FaceSamples:
    """A sample of one person's expression weights, spread evenly however many they are."""

    weights: list[np.ndarray] = field(default_factory=list)  # (52,) each, with NaN where unseen
    _seen: int = 0
    _stride: int = 1

    def add(self, face: Face, seen: np.ndarray) -> None:
        if self._seen % self._stride == 0:
            self.weights.append(np.where(seen, face.weights, np.nan))
        self._seen += 1
        if len(self.weights) > _MAX_SAMPLES:
            del self.weights[1::2]
            self._stride *= 2


class AnalysisPass:
    """Gathers, frame by frame, what the second pass needs to know of the whole video."""

    def __init__(
        self, estimator: Estimator, hands: HandFinder, read_units: Callable[[Face, bool], np.ndarray] | None
    ) -> None:
        """`read_units` is what `PhotoDonor.reader` gives, if there is such a donor."""
        self._weigher, self._read_units = EvidenceWeigher(hands, SecondOpinion(estimator)), read_units
        self._unit_landmarks = landmarks_of(estimator.layout.expression_names)
        self.frames = Spool[FrameEvidence]()
        self.people, self.samples = People(), defaultdict[int, FaceSamples](FaceSamples)
        self._lights: dict[int, np.ndarray] = {}
        self._thumbnail = np.zeros((12, 16, 3))

    def add(self, frame: VideoFrame) -> list[Performance]:
        """Returns the faces of this frame that can be replaced."""
        faces = {face.id: face for face in frame.faces}
        self.people.add(frame.number, faces)
        before, self._thumbnail = self._thumbnail, _thumbnail(frame.image)
        after_cut = bool(abs(before - self._thumbnail).mean() > _CUT_CHANGE)
        if after_cut:
            self._weigher.forget_signers()
        performances, evidence = [], []
        for one in self._weigher(frame.image, frame.time, frame.boxes, frame.tracks):
            face = None if one.face_id is None else faces.get(one.face_id)
            if face and _can_replace(frame.tracks[face.id], face, one.box, self._weigher.is_signer(one.track)):
                performances.append(self._capture(frame.tracks[face.id], face))
                one = one._replace(replaceable=True)
            evidence.append(one)
        self._lights = {own.person: own.light for own in performances}
        self.frames.append(FrameEvidence(frame.time, after_cut, evidence, self._weigher.signers))
        return performances

    def _capture(self, tracked: TrackedFace, face: Face) -> Performance:
        occluded, light = tracked.status == OCCLUDED, self._lights.get(face.id)
        if light is None or (not occluded and len(self.frames) % _LIGHT_EVERY_FRAMES == 0):
            now = measure_light(face)
            light = now if light is None else _LIGHT_MEMORY * light + (1 - _LIGHT_MEMORY) * now
        self.samples[face.id].add(face, in_view(tracked, self._unit_landmarks))
        assert tracked.points is not None
        outline = outline_of(face, tracked.points)
        hidden = np.empty((0, 2), np.float32) if tracked.hidden is None else tracked.hidden
        units = self._read_units(face, occluded) if self._read_units else None
        return Performance(
            face.id, face.pose, face.shape_landmarks, face.weights, light, outline, occluded, hidden, units
        )


def _thumbnail(image: np.ndarray) -> np.ndarray:
    """As multiples of its mean, so that a change of light is no cut."""
    small = cv2.resize(cv2.resize(image, (160, 120)), (16, 12), interpolation=cv2.INTER_AREA)
    return small / (small.mean() + 1)


def _can_replace(tracked: TrackedFace, face: Face, detected: FaceBox, is_signer: bool) -> bool:
    """A mesh that is unsure, or that lies elsewhere than the detector's face, would leave part of that face showing."""
    own = FaceBox.round(face.landmarks[:, :2])
    if tracked.error_mm < _SURELY_UPRIGHT_MM:  # the detector now and then reads a face upside down, and shifted
        agrees = own.overlaps(detected)
    else:
        agrees = own.distance_to(detected) < _MAX_BOX_DISTANCE and math.cos(own.angle - detected.angle) > 0
    is_sure = face.error_mm < _MAX_ERROR_MM and tracked.confidence > _MIN_CONFIDENCE
    max_yaw = _MAX_YAW_DEGREES if is_signer else _MAX_BYSTANDER_YAW_DEGREES
    return is_sure and abs(face.pose.yaw) < max_yaw and (agrees or not detected.is_sure)
