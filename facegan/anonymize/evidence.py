"""How much each box in a frame counts as evidence of a face.

When in doubt, a box is a face. The exception is a signer's own hands and clothes, which the detector often takes for
faces, and which are what a viewer needs to see.
"""

import math
from bisect import bisect
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from facegan.landmarks.hands import HandFinder
from facegan.landmarks.protocol import SURE_SCORE, FaceBox
from facegan.landmarks.pyramid import Pyramid
from facegan.landmarks.search import LIKELY_SCORE
from facegan.video.body import (
    SIGNER_MEMORY_SECONDS,
    body_part,
    has_skin_colour,
    is_larger_than_hand,
    may_be_hand,
    needed_score,
    signers_among,
)
from facegan.video.novelty import Novelty
from facegan.video.records import TrackedBox, TrackedFace

_CERTAIN_SCORE = 0.91  # which not even a fist or a print reaches
_ON_BODY_WEIGHTS = (1 / 10, 1 / 3, 1)  # a box on a signer is a face once it has been seen in ten frames, three or one
# For each kind of box there, the scores from which it has the second and the third of those weights.
_PRINT_SCORES = (SURE_SCORE, 0.89)
_LETTERING_SCORES = (0.85, SURE_SCORE)
_HAND_SIZED_SCORES = (0.84, SURE_SCORE)
_SMALL_SCORES = (0.76, 0.82)
_COLOURLESS_SCORE = 0.84  # under which a print or lettering has none
# A box on a signer that has come from nowhere is a face. The better its score, the less new it has to be.
_NEW_SCORES = (0.6, 0.72, 0.85)
_NEW_DIFFERENCES = (0.75, 0.7, 0.46)  # as `Novelty` measures them, for each of those; the quickest hands stay under
_NEW_COLOURLESS_DIFFERENCES = (0.7, 0.55, 0.36)  # likewise, of lettering or hair that a hand has just uncovered
_SECOND_OPINION_SCORE = 0.78  # from which a box on a signer is a face if another model sees one there
_KNUCKLES_SCORE = 0.76  # which part of a hand stays under
_PLAUSIBLE_LANDMARKS_MM = 5  # with a lower expected error, the landmarks alone show that there is a face
_FACE_RADIUS = 0.45  # in sides of the signer's face box
_ARMS_REACH = 5.0  # likewise
_SIGNING_REACH = 2.5  # likewise
_NEAR_JOINT = 0.12  # likewise


class Evidence(NamedTuple):
    """One track in one frame."""

    track: int
    box: FaceBox
    weight: float  # 1 if this frame alone shows a face, 0 if it counts only beside others
    face_id: int | None  # None unless it has landmarks
    replaceable: bool = False  # whether a donor's face can be drawn on it


class EvidenceWeigher:
    """Call it on each frame of one video in turn."""

    def __init__(self, hands: HandFinder, second_opinion: Callable[[np.ndarray, FaceBox], bool]) -> None:
        self._hands, self._second_opinion = hands, second_opinion
        self._novelty: Novelty | None = None  # the last frame's
        self._sure_tracks: set[int] = set()
        self._recent: dict[int, tuple[float, FaceBox]] = {}  # when and where each sure track last had landmarks
        self._signers: dict[int, FaceBox] = {}  # by track
        self._weights: dict[tuple[float, ...], float] = {}  # the last frame's, by all that they depend on

    @property
    def signers(self) -> list[FaceBox]:
        """The faces, in the latest frame, of those whose hands may be signing."""
        return list(self._signers.values())

    def is_signer(self, track: int) -> bool:
        return track in self._signers

    def forget_signers(self) -> None:
        """At a cut: where a signer's body was, the new shot may show a face."""
        self._recent = {}

    def __call__(
        self, image: np.ndarray, time: float, boxes: tuple[TrackedBox, ...], faces: dict[int, TrackedFace]
    ) -> Iterator[Evidence]:
        self._find_signers(image, time, boxes, faces)
        self._novelty = novelty = Novelty(Pyramid(image), time, self._novelty)
        earlier, self._weights = self._weights, {}
        followed = [one.box for one in boxes if one.track in self._signers and one.face_id is not None]
        for track, box, face_id in boxes:
            others = [signer for key, signer in self._signers.items() if key != track]
            if face_id is None and any(_lies_on_face(box, face) for face in followed):
                yield Evidence(track, box, 0, None)
                continue
            has_landmarks = _has_landmarks(face_id, faces)
            state = (track, *box.centre, box.score, has_landmarks, len(others))
            # A box that stays exactly as it was is of a part of the picture that hasn't changed.
            weight = earlier[state] if state in earlier else self._weight(image, novelty, box, has_landmarks, others)
            self._weights[state] = weight
            points = None if face_id is None else faces[face_id].points
            # A doubtful box may be round only a part of the face that the landmarks show.
            whole = box if box.is_sure or points is None else _enclosing(box, FaceBox.round(points))
            yield Evidence(track, whole, weight, face_id)

    def _find_signers(
        self, image: np.ndarray, time: float, boxes: tuple[TrackedBox, ...], faces: dict[int, TrackedFace]
    ) -> None:
        self._sure_tracks = self._sure_tracks & self._recent.keys() | {one.track for one in boxes if one.box.is_sure}
        followed = (one for one in boxes if _has_landmarks(one.face_id, faces) and one.track in self._sure_tracks)
        self._recent |= {one.track: (time, one.box) for one in followed}
        self._recent = {key: last for key, last in self._recent.items() if time - last[0] < SIGNER_MEMORY_SECONDS}
        self._signers = signers_among({track: box for track, (_, box) in self._recent.items()}, image.shape[:2])

    def _weight(
        self, image: np.ndarray, novelty: Novelty, box: FaceBox, has_landmarks: bool, signers: list[FaceBox]
    ) -> float:
        if box.score >= _CERTAIN_SCORE or (box.is_sure and has_landmarks):
            return 1
        if not (behind := [signer for signer in signers if body_part(box, signer)]):
            if box.is_sure or has_landmarks:
                return 1
            return float(box.score >= LIKELY_SCORE and not self._is_hand(image, box, signers))
        if box.score >= LIKELY_SCORE and all(_is_from_nowhere(image, novelty, box, signer) for signer in behind):
            weight = 1.0
        else:
            weight = min(_weight_on_body(image, box, signer) for signer in behind)
        is_hand = bool(weight) and not has_landmarks and self._is_hand(image, box, signers)
        if (weight < 1 or is_hand) and self._is_confirmed(image, box, behind):
            return 1
        return _ON_BODY_WEIGHTS[0] * box.is_sure if is_hand else weight

    def _is_confirmed(self, image: np.ndarray, box: FaceBox, signers: list[FaceBox]) -> bool:
        """Whether another model sees a face in `box` too, which isn't that of one of `signers` or a large print."""
        if box.score < _SECOND_OPINION_SCORE:
            return False
        if any(is_larger_than_hand(box, one) or math.dist(box.centre, one.centre) < box.side for one in signers):
            return False
        return self._second_opinion(image, box)

    def _is_hand(self, image: np.ndarray, box: FaceBox, signers: list[FaceBox]) -> bool:
        """Whether `box` is round a signer's hand, or is a doubtful one on a part of it."""
        is_hand_sized = any(within_reach(box, one) and may_be_hand(box, one) for one in signers)
        if is_hand_sized and self._hands.fills(image, box.centre, box.side):
            return True
        return box.score < _KNUCKLES_SCORE and any(
            np.linalg.norm(joints - box.centre, axis=1).min() < _NEAR_JOINT * signer.side
            for signer in signers
            if 2 * box.side < signer.side and math.dist(box.centre, signer.centre) < _SIGNING_REACH * signer.side
            for joints in self._hands.at(image, box.centre, 0.8 * signer.side)
        )


def within_reach(box: FaceBox, signer: FaceBox) -> bool:
    """Whether a hand of the person whose face is `signer` can be in front of `box`."""
    return math.dist(box.centre, signer.centre) < _ARMS_REACH * signer.side + box.side / 2


def _has_landmarks(face_id: int | None, faces: dict[int, TrackedFace]) -> bool:
    return face_id is not None and faces[face_id].error_mm < _PLAUSIBLE_LANDMARKS_MM


def _enclosing(box: FaceBox, other: FaceBox) -> FaceBox:
    """`box`, moved and enlarged to hold `other` too."""
    corners = np.array([one.centre + sign * one.side / 2 for one in (box, other) for sign in (-1, 1)])
    return replace(box, centre=(corners.min(0) + corners.max(0)) / 2, side=float(np.ptp(corners, axis=0).max()))


def _lies_on_face(box: FaceBox, signer: FaceBox) -> bool:
    """Whether `box` is only a part of the signer's own face, such as their forehead, or their mouth and a hand."""
    return box.side < signer.side and math.dist(box.centre, signer.centre) < _FACE_RADIUS * signer.side


def _is_from_nowhere(image: np.ndarray, novelty: Novelty, box: FaceBox, signer: FaceBox) -> bool:
    may_hold_hand = is_larger_than_hand(box, signer) or has_skin_colour(image, box, signer)
    differences = _NEW_DIFFERENCES if may_hold_hand else _NEW_COLOURLESS_DIFFERENCES
    return novelty.is_new(box, signer, float(np.interp(box.score, _NEW_SCORES, differences)))


def _weight_on_body(image: np.ndarray, box: FaceBox, signer: FaceBox) -> float:
    """A hand or a print looks like a face for a few frames at most."""
    if box.score < needed_score(image, box, signer):
        return 0
    if not has_skin_colour(image, box, signer):
        if box.score < _COLOURLESS_SCORE:
            return 0
        scores = _PRINT_SCORES if may_be_hand(box, signer) else _LETTERING_SCORES
    else:
        scores = _HAND_SIZED_SCORES if may_be_hand(box, signer) else _SMALL_SCORES
    return _ON_BODY_WEIGHTS[bisect(scores, box.score)]
