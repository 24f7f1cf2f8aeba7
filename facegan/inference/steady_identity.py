"""Holds each person's identity steady through a video, so that only their expression and pose change."""

from collections import OrderedDict, defaultdict, deque
from collections.abc import Iterable, Iterator
from functools import lru_cache

import numpy as np

from facegan.facemodel.unknowns import identity_precision
from facegan.inference.face import Face
from facegan.inference.identity import joint_identity, with_identity
from facegan.inference.layout import Layout
from facegan.inference.video import VideoFrame
from facegan.video.records import OCCLUDED

LOOK_AHEAD_FRAMES = 12
_DIRECTION_BIN = 0.3  # radians, about
_OCCLUDED_SHARE = 0.1  # of a clear frame's weight
_MOST_PEOPLE = 256  # who are remembered; each takes up to a megabyte or so


class _Sums:
    """Weighted sums of some arrays."""

    def __init__(self) -> None:
        self.weight, self._totals = 0.0, [np.zeros(())]

    def add(self, weight: float, *arrays: np.ndarray) -> None:
        totals = self._totals if self.weight else [np.zeros_like(array) for array in arrays]
        self._totals = [total + weight * array for total, array in zip(totals, arrays, strict=True)]
        self.weight += weight

    def means(self) -> list[np.ndarray]:
        return [total / self.weight for total in self._totals]


class _Person:
    """All the views of one person so far, pooled by direction, so that memory doesn't grow with their number."""

    def __init__(self) -> None:
        self._shapes = _Sums()
        self._by_direction: dict[tuple[int, ...], _Sums] = defaultdict(_Sums)

    def add(self, face: Face, weight: float) -> None:
        direction, precision = face.pose.rotation[2], identity_precision(face.hessian)
        pooled = self._by_direction[tuple((direction[:2] / _DIRECTION_BIN).round().astype(int))]
        pooled.add(weight, direction, precision, precision @ face.identity)
        self._shapes.add(weight, face.identity, face.neutral)

    def applied_to(self, face: Face) -> Face:
        pools = self._by_direction.values()
        directions, precisions, informations = map(np.array, zip(*(pool.means() for pool in pools), strict=True))
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        identity = joint_identity(directions, precisions, informations, np.array([pool.weight for pool in pools]))
        mean, neutral = self._shapes.means()
        change = np.tensordot((identity - mean).astype(np.float32), _identity_modes(face.layout), 1)
        return with_identity(face, identity, neutral + change)


class SteadyIdentities:
    """`add` frames to it, and then call it on them: each face gets the identity that all the added ones give."""

    def __init__(self) -> None:
        self._people: OrderedDict[int, _Person] = OrderedDict()

    def add(self, frame: VideoFrame) -> None:
        for face in frame.faces:
            if face.layout.has_landmarks:  # a half sphere has no identity apart from its expression
                share = _OCCLUDED_SHARE if frame.tracks[face.id].status == OCCLUDED else 1
                self._people.setdefault(face.id, _Person()).add(face, share / face.error_mm**2)
                self._people.move_to_end(face.id)
        while len(self._people) > _MOST_PEOPLE:
            self._people.popitem(last=False)

    def __call__(self, frame: VideoFrame) -> VideoFrame:
        people = self._people
        return frame._replace(faces=[people[f.id].applied_to(f) if f.id in people else f for f in frame.faces])


def with_steady_identities(frames: Iterable[VideoFrame]) -> Iterator[VideoFrame]:
    """The same frames, each with the identities that all up to it and `LOOK_AHEAD_FRAMES` after it give."""
    identities, waiting = SteadyIdentities(), deque[VideoFrame]()
    for frame in frames:
        identities.add(frame)
        waiting.append(frame)
        if len(waiting) > LOOK_AHEAD_FRAMES:
            yield identities(waiting.popleft())
    yield from map(identities, waiting)


@lru_cache(maxsize=2)
def _identity_modes(layout: Layout) -> np.ndarray:
    return layout.identity_modes.astype(np.float32)  # products in half precision are slow
