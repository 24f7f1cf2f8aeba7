"""Frames in one at a time, every face's track out. Nothing else in facegan follows faces."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING

import numpy as np
from scipy.optimize import linear_sum_assignment

from facegan.io.video import Frame
from facegan.landmarks.protocol import SAME_FACE_DISTANCE, SURE_SCORE, Detection, FaceBox, Landmarker, LocalLandmarker
from facegan.landmarks.search import FaceSearch
from facegan.video.coverings import with_coverings
from facegan.video.finder import LandmarkFinder, Refiner
from facegan.video.identities import Identities
from facegan.video.incremental_search import IncrementalSearch
from facegan.video.records import LOST, TrackedBox, TrackedFace, TrackedFrame
from facegan.video.track import Track

if TYPE_CHECKING:
    from facegan.video.face_fitter import FaceFitter

BoxDetector = Callable[[Frame], list[FaceBox]]
_ROUTINE_SECONDS = 0.39  # how often the landmarker tries again on boxes that it failed on
_SWEEP_PIXELS = 640 * 480  # it looks at the whole of such a frame as often, and at a larger one for the same cost
_NEWCOMER_FACE = 96  # pixels, that the search is set for; it finds clear faces of under half that
_PATIENCE_SECONDS = 0.7  # how long a lost face is looked for where it was
_QUICK_PROPOSAL = 0.6  # the score from which a newcomer gets a close-up
_SMALLEST_BOX = 40  # pixels, of a newcomer for whom the landmarker is run at once
_MAX_LOST_LISTED = 6
_MAX_SPEED = 4.0  # face sides a second
_MAX_TRAVEL = 1.5  # face sides between two detections in one track


def newcomer_search(landmarker: Landmarker) -> BoxDetector:
    """A quick search of one video for clear faces. It does nothing if `landmarker` sees every frame whole anyway."""
    if not isinstance(landmarker, LocalLandmarker):
        return lambda frame: []
    return IncrementalSearch(FaceSearch(_NEWCOMER_FACE, _QUICK_PROPOSAL, SURE_SCORE))


class FaceTracker:
    """Call it on each frame of one video in turn. It never looks ahead."""

    def __init__(
        self,
        landmarker: Landmarker,
        refiner: Refiner | None = None,
        fitters: Sequence[FaceFitter] = (),
    ) -> None:
        """
        Args:
            landmarker: starts each track's landmarks, and follows them where no AAM does.
            refiner: decides on the landmarker's unconfirmed detections. Without one they are left out.
            fitters: an AAM for each person who has one.
        """
        self._landmarker, self._refiner, self._fitters = landmarker, refiner, fitters
        self._tracks: list[Track] = []
        self._track_numbers, self._routine_at, self._swept_at = count(), -math.inf, -math.inf
        self._identities, self._ids = Identities(), dict[Track, int]()
        self._listed_ids = [0]  # the most recently seen first
        self._tried: set[Track] = set()  # box-only tracks for which the landmarker has been run

    def __call__(self, frame: Frame, boxes: list[FaceBox] | None = None) -> TrackedFrame:
        """`boxes` are a detector's for this frame. Each joins a track, with or without landmarks.

        By default they come from a `newcomer_search`.
        """
        finder = LandmarkFinder(frame.image, self._landmarker, self._refiner)
        routine = frame.time - self._routine_at > _ROUTINE_SECONDS
        self._routine_at = frame.time if routine else self._routine_at
        recent = [track for track in self._tracks if frame.time - track.landmarks_at < _PATIENCE_SECONDS]
        for track in self._tracks:
            track.detected = None
            if track in recent or track.face.status != LOST:
                track.step(finder, frame.time)
        self._add_boxes(self._detector(frame) if boxes is None else boxes, frame.time)
        if (routine and self._is_sweep_due(frame)) or not isinstance(self._landmarker, LocalLandmarker):
            self._swept_at = frame.time
            self._add_landmarks(finder, frame.time, None)
        elif places := self._places_to_try(recent, again=routine):
            self._add_landmarks(finder, frame.time, places)
        self._tracks = _one_per_face([one for one in self._tracks if frame.time - one.seen_at < _PATIENCE_SECONDS])
        self._assign_ids(frame, refresh=routine)
        return self._report(frame)

    @cached_property
    def _detector(self) -> BoxDetector:
        return newcomer_search(self._landmarker)

    def _add_boxes(self, boxes: list[FaceBox], time: float) -> None:
        """Each box joins the nearest track that can have reached it, or starts one."""
        costs = np.zeros((len(boxes), len(self._tracks)))
        for column, track in enumerate(self._tracks):
            reach = min(SAME_FACE_DISTANCE + _MAX_SPEED * (time - track.seen_at), _MAX_TRAVEL)
            distances = np.array([track.place.distance_to(box) for box in boxes])
            costs[:, column] = np.where(distances < reach, distances, _MAX_TRAVEL)
        pairs = zip(*linear_sum_assignment(costs), strict=True)
        matched = {row: self._tracks[column] for row, column in pairs if costs[row, column] < _MAX_TRAVEL}
        for row, box in enumerate(boxes):
            (matched.get(row) or self._new_track(box, time)).add_detection(box, time)

    def _is_sweep_due(self, frame: Frame) -> bool:
        """Whether the landmarker is to look at the whole picture, for faces that the detector isn't sure of."""
        interval = _ROUTINE_SECONDS * math.prod(frame.image.shape[:2]) / _SWEEP_PIXELS
        return frame.time - self._swept_at > interval or all(one.face.status == LOST for one in self._tracks)

    def _places_to_try(self, recent: list[Track], again: bool) -> list[FaceBox]:
        """Where the landmarker is worth running: on faces that were just lost, and on sure boxes, once or `again`."""
        untried = self._sure_without_landmarks() - (set() if again else self._tried)
        return [one.place for one in self._tracks if one in untried or (one in recent and one.face.status == LOST)]

    def _sure_without_landmarks(self) -> set[Track]:
        return {
            one
            for one in self._tracks
            if one.face.status == LOST and one.detected and one.detected.is_sure and one.place.side >= _SMALLEST_BOX
        }

    def _add_landmarks(self, finder: LandmarkFinder, time: float, places: list[FaceBox] | None) -> None:
        """Each face at `places`, or anywhere, that isn't being followed restarts the track there, or starts one."""
        followed = [Detection(one.landmarks) for one in self._tracks if one.face.status != LOST]
        for found in finder.others(followed, places):
            place = FaceBox.round(found.points)
            nearby = (one for one in self._tracks if one.face.status == LOST and one.place.overlaps(place))
            track = min(nearby, key=lambda one: one.place.distance_to(place), default=None)
            (track or self._new_track(place, time)).start(finder.image, time, found)
        self._tried = self._sure_without_landmarks()

    def _new_track(self, place: FaceBox, time: float) -> Track:
        self._tracks.append(Track(next(self._track_numbers), place, time, self._fitters))
        return self._tracks[-1]

    def _assign_ids(self, frame: Frame, refresh: bool) -> None:
        seen = [track for track in self._tracks if track.face.status != LOST]
        if refresh or set(seen) != self._ids.keys():
            known = {row: self._ids[track] for row, track in enumerate(seen) if track in self._ids}
            ids = self._identities.assign(frame.image, frame.time, [Detection(one.points) for one in seen], known)
            self._ids = dict(zip(seen, ids, strict=True))
            self._listed_ids = ids + [key for key in self._listed_ids if key not in ids][:_MAX_LOST_LISTED]

    def _report(self, frame: Frame) -> TrackedFrame:
        faces = {key: with_coverings(frame.image, track.face) for track, key in self._ids.items()}
        listed = [replace(faces.get(key, TrackedFace(LOST)), id=key) for key in sorted(self._listed_ids)]
        boxes = (
            TrackedBox(track.number, track.detected or track.place, self._ids.get(track))
            for track in self._tracks
            if track.detected or track in self._ids
        )
        return TrackedFrame(*frame, listed, tuple(boxes))


def _one_per_face(tracks: list[Track]) -> list[Track]:
    """Where two tracks have come to the same face, the more confident stays. A detected box is never dropped."""
    kept: list[Track] = []
    for track in sorted(tracks, key=lambda track: -track.face.confidence):
        twin = next((other for other in kept if other.place.distance_to(track.place) < SAME_FACE_DISTANCE / 2), None)
        if twin is None or (twin.detected and track.detected and track.face.status == LOST):
            kept.append(track)
        elif track.detected and not twin.detected:
            twin.add_detection(track.detected, track.seen_at)
    return kept
