"""Adding the mesh and the hands to each performance, during the first pass."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from facegan.anonymize.baseline import BaselineSamples
from facegan.anonymize.hand_watch import HandWatch
from facegan.anonymize.mesh_capture import MeshCapture
from facegan.anonymize.performance import Capture, Performance
from facegan.geometry.smoothing import RADIUS, steady, unbroken, with_neighbours
from facegan.io.video import Frame

_LOOK_BACK_FRAMES = 8
_JITTER_MM = 0.5
_SLOW_HAND_MM = 25  # the distance between one hand's centres in two frames

CapturedFrame = tuple[Frame, dict[int, Capture]]  # by face id


class MotionCapture:
    """For one video."""

    def __init__(self, meshes: MeshCapture, hands: HandWatch) -> None:
        self._meshes, self._hands = meshes, hands
        self.samples = defaultdict[int, BaselineSamples](BaselineSamples)  # by face id

    def __call__(self, frames: Iterable[tuple[Frame, list[Performance]]]) -> Iterator[list[Capture]]:
        """Each frame's faces, a few frames after it has been taken from `frames`."""
        for window in with_neighbours(self._sampled(self._measured(frames))):
            middle = window[RADIUS]
            assert middle is not None
            yield [_smoothed(own, unbroken(window, partial(_capture_of, key))) for key, own in middle[1].items()]

    def _measured(self, frames: Iterable[tuple[Frame, list[Performance]]]) -> Iterator[CapturedFrame]:
        recent = deque[CapturedFrame]()
        for frame, faces in frames:
            before, captures = recent[-1][1] if recent else {}, {}
            for face in faces:
                last = before.get(face.person)
                mesh, is_measured = self._meshes.measure(frame.image, face.image_landmarks, last.mesh if last else None)
                hands = self._hands.find(frame.image, frame.number, face, last.hands if last else [])
                captures[face.person] = Capture(face, mesh, is_measured, hands)
                if last and len(hands) > len(last.hands):
                    self._follow_back(recent, face.person, hands)
            recent.append((frame, captures))
            if len(recent) > _LOOK_BACK_FRAMES:
                yield recent.popleft()
        yield from recent

    def _follow_back(self, recent: deque[CapturedFrame], person: int, hands: list[np.ndarray]) -> None:
        for frame, captures in reversed(recent):
            if (own := captures.get(person)) is None:
                return
            hands = self._hands.follow(frame.image, own.performance, own.hands, hands)
            if len(hands) == len(own.hands):
                return
            captures[person] = replace(own, hands=hands)

    def _sampled(self, frames: Iterable[CapturedFrame]) -> Iterator[tuple[float, dict[int, Capture]]]:
        for frame, captures in frames:
            for person, own in captures.items():
                self.samples[person].add(frame.image, own)
            yield frame.time, captures


def _capture_of(person: int, frame: tuple[float, dict[int, Capture]]) -> tuple[float, Capture] | None:
    time, captures = frame
    return (time, captures[person]) if person in captures else None


def _smoothed(capture: Capture, history: list[tuple[float, Capture]]) -> Capture:
    times, meshes = np.array([time for time, _ in history]), np.array([own.mesh for _, own in history])
    per_mm = capture.performance.pose.scale
    recent_hands = [
        joints
        for _, own in history
        for joints in own.hands
        if any(0 < np.linalg.norm((joints - now).mean(0)) < _SLOW_HAND_MM * per_mm for now in capture.hands)
    ]
    return replace(capture, mesh=steady(meshes, times, _JITTER_MM * per_mm), recent_hands=recent_hands)
