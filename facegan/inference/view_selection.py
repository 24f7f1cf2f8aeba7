"""Choosing the views of a person that are fused: a face from each photo, or the best few frames of a video."""

import warnings
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain, zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from facegan.errors import InputWarning
from facegan.inference.face import Face
from facegan.inference.fusion import warn_of_strangers
from facegan.io.folders import files_in, folder_holding
from facegan.io.images import PHOTO_SUFFIXES, ImageLike
from facegan.io.suffixes import VIDEO_SUFFIXES
from facegan.video.records import OCCLUDED

if TYPE_CHECKING:
    from facegan.inference.video import VideoFrame

MAX_VIEWS = 24
_YAW_BIN_DEGREES = 12
_PITCH_BIN_DEGREES = 24
_VIEWS_PER_BIN = 4
_EXPRESSION_COST = 1.0  # millimetres of error that count as much as one of mean displacement by the expression
_OCCLUSION_COST_MM = 5.0
_BLINK_COST_MM = 2.0  # for each closed eye


class FaceSource(Protocol):
    """What this needs of a `Reconstructor`."""

    def __call__(self, image: ImageLike) -> list[Face]: ...

    def video(self, path: str | Path, /) -> Iterable[VideoFrame]: ...


class ViewSelector:
    """Keeps one person's best faces in each direction of view, so that memory doesn't grow with a video's length."""

    def __init__(self) -> None:
        self.prominence = 0.0  # the sum of the faces' sizes: it grows with both nearness and time on screen
        self._kept: list[tuple[float, Face]] = []

    def add(self, face: Face, occluded: bool = False) -> None:
        self.prominence += face.pose.scale
        candidates = [*self._kept, (_cost(face) + _OCCLUSION_COST_MM * occluded, face)]
        bins = defaultdict(list)
        for cost, own in sorted(candidates, key=lambda scored: scored[0]):
            bins[round(own.pose.yaw / _YAW_BIN_DEGREES), round(own.pose.pitch / _PITCH_BIN_DEGREES)].append((cost, own))
        by_rank = zip_longest(*(ranked[:_VIEWS_PER_BIN] for ranked in bins.values()))
        self._kept = list(filter(None, chain.from_iterable(by_rank)))[:MAX_VIEWS]

    def best(self) -> list[Face]:
        """At most `MAX_VIEWS` faces: the best in each direction, then the second best, and so on.

        Those that are far worse than the very best, as a covered face is, are left out.
        """
        return [face for cost, face in self._kept if cost < self._kept[0][0] + _OCCLUSION_COST_MM]


def views_of_one_person(model: FaceSource, source: Any) -> list[Face]:
    """`source` is a video's path, a folder of photos, one image, or many. A photo with no face gives a warning."""
    if isinstance(source, str | Path):
        path = Path(source).expanduser()
        if path.suffix.lower() in VIDEO_SUFFIXES:
            return main_persons_views(model.video(path))
        source = files_in(folder_holding(path, PHOTO_SUFFIXES, "photos"), PHOTO_SUFFIXES) if path.is_dir() else [path]
    elif not isinstance(source, Iterable) or getattr(source, "ndim", 4) < 4:
        source = [source]
    views, names = [], []
    for index, image in enumerate(source):
        name = str(image) if isinstance(image, str | Path) else f"image {index}"
        if faces := model(image):
            views.append(faces[0])
            names.append(name)
        else:
            warnings.warn(f"no face found in {name}, so it is left out", InputWarning, stacklevel=3)
    warn_of_strangers(views, names)
    return views


def main_persons_views(frames: Iterable[VideoFrame]) -> list[Face]:
    """The best views of the most prominent person in a video's `frames`; [] if there is no one."""
    return next(iter(views_by_person(frames)), [])


def views_by_person(frames: Iterable[VideoFrame]) -> list[list[Face]]:
    """The best views of each person in a video's `frames`, the most prominent first."""
    people: dict[int, ViewSelector] = defaultdict(ViewSelector)
    for frame in frames:
        for face in frame.faces:
            people[face.id].add(face.alone or face, frame.tracks[face.id].status == OCCLUDED)
    return [person.best() for person in sorted(people.values(), key=lambda person: -person.prominence)]


def _cost(face: Face) -> float:
    """In millimetres. A well-seen face at rest, with open eyes, costs least."""
    displacement = np.linalg.norm(face.shape_landmarks - face.neutral[: len(face.shape_landmarks)], axis=1).mean()
    closed_eyes = face.expression["eyeBlinkLeft"] + face.expression["eyeBlinkRight"]
    return face.error_mm + _EXPRESSION_COST * float(displacement) + _BLINK_COST_MM * closed_eyes
