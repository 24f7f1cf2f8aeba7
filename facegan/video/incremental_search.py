"""Searching every frame of a video for faces, but only where it shows something new."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from facegan.io.video import Frame
from facegan.landmarks.protocol import SURE_SCORE, FaceBox
from facegan.landmarks.pyramid import Pyramid
from facegan.landmarks.search import LIKELY_SCORE, FaceSearch
from facegan.video.body import (
    SIGNER_MEMORY_SECONDS,
    needed_score,
    rarity_map,
    signers_among,
    with_closer_look,
    without_boxes,
)
from facegan.video.changes import SAMPLES_PER_FACE, ChangeDetector, Changes
from facegan.video.novelty import POSSIBLY_NEW, SURELY_NEW, Novelty

_REFRESH_SECONDS = 0.9  # after which whatever has only moved is searched again; a cover reaches further back in time
_CUT_SHARE = 0.3  # of the picture: with more of it new, whoever was there may be gone
_FACE_RADIUS = 0.4  # of a sure face's side: nothing this near its centre is another face
_TYPICAL_FACE = 1.5  # the side of a box, in sides of the smallest face that a level is searched for


class _Appearance(NamedTuple):
    """Something on a signer that may have come from nowhere, and so be no part of them."""

    box: FaceBox
    needed_score: float  # of a face there


class IncrementalSearch:
    """Call it on each frame of one video in turn."""

    def __init__(self, search: FaceSearch) -> None:
        self._search, self._detectors = search, defaultdict[float, ChangeDetector](ChangeDetector)
        self._boxes: list[FaceBox] = []
        self._recent_faces: list[tuple[float, FaceBox]] = []  # sure ones, each with when it was last seen
        self._refreshed_at, self._size = -math.inf, (0, 0)
        self._novelty: Novelty | None = None  # the last frame's

    def __call__(self, frame: Frame) -> list[FaceBox]:
        """A box for each face in `frame`, and for each thing that may be one, as `FaceSearch` gives them."""
        pyramid, refresh = Pyramid(frame.image), frame.time - self._refreshed_at >= _REFRESH_SECONDS
        self._refreshed_at = frame.time if refresh else self._refreshed_at
        if frame.image.shape[:2] != self._size:
            self._boxes, self._recent_faces, self._size = [], [], frame.image.shape[:2]
            self._detectors.clear()
        changes = {
            side: self._detectors[side](pyramid.scaled(SAMPLES_PER_FACE / side), refresh)
            for side in self._search.levels(pyramid)
        }
        if changes[min(changes)].changed.mean() > _CUT_SHARE:
            self._recent_faces = []
        self._novelty = novelty = Novelty(pyramid, frame.time, self._novelty)
        needed = partial(self._needed_score, frame.image)
        kept, to_score = self._carried_over(changes, frame.image)
        known = self._search.score(pyramid, to_score, kept, needed)
        wanted = {side: _without_faces(own.unsearched, known, pyramid.size) for side, own in changes.items()}
        wanted = {side: places for side, places in wanted.items() if places.any()}
        rarity = rarity_map(pyramid.size, signers := self._signers([box for box in known if box.is_sure]))
        rarity = with_closer_look(rarity, pyramid, signers) if refresh else rarity
        appearances = list(_appearances(novelty, wanted, rarity, signers))
        proposals = self._search.propose(pyramid, wanted, without_boxes(rarity, [box for box, _ in appearances]))
        rescored = [box for box in known if box.score >= LIKELY_SCORE and not any(box is other for other in kept)]
        proposals = [box for box in proposals if not any(box.overlaps(other) for other in rescored)]
        self._boxes = self._search.score(pyramid, proposals, known, partial(needed, appearances=appearances))
        self._remember_faces(frame.time)
        return self._boxes

    def _carried_over(self, changes: dict[float, Changes], image: np.ndarray) -> tuple[list[FaceBox], list[FaceBox]]:
        """The last frame's boxes, moved with the picture: those that keep their scores, and those that do not."""
        kept, to_score = [], []
        for box in self._boxes:
            changed, unsearched, motion = changes[max(side for side in changes if side <= max(box.side, min(changes)))]
            block = image.shape[1] / changed.shape[1]
            (left, top), (right, bottom) = (np.add(box.centre, [[-box.side / 2], [box.side / 2]]) / block).clip(0)
            inside = np.s_[int(top) : int(bottom) + 1, int(left) : int(right) + 1]
            if not changed[inside].size:  # it has left the frame
                continue
            moved = replace(box, centre=box.centre + block * motion[inside].mean((0, 1)))
            is_likely = box.score >= LIKELY_SCORE and box.score >= self._needed_score(image, moved, [])
            if is_likely and changed[inside].any():
                to_score.append(replace(moved, score=min(box.score, SURE_SCORE)))
            elif is_likely or not unsearched[inside].any():
                kept.append(moved)
        return kept, to_score

    def _signers(self, sure: list[FaceBox]) -> list[FaceBox]:
        """Among the faces that are `sure` in this frame, and those that lately were."""
        earlier = (face for _, face in self._recent_faces if not any(map(face.overlaps, sure)))
        return list(signers_among(dict(enumerate([*sure, *earlier])), self._size).values())

    def _needed_score(
        self, image: np.ndarray, box: FaceBox, sure: list[FaceBox], appearances: Sequence[_Appearance] = ()
    ) -> float:
        score = max((needed_score(image, box, one) for one in self._signers(sure) if not box.overlaps(one)), default=0)
        at = (own for place, own in appearances if math.dist(place.centre, box.centre) < max(place.side, box.side))
        return min([score, *at])

    def _remember_faces(self, time: float) -> None:
        sure = [box for box in self._boxes if box.is_sure]
        self._recent_faces = [(time, box) for box in sure] + [
            (then, box)
            for then, box in self._recent_faces
            if time - then < SIGNER_MEMORY_SECONDS and not any(map(box.overlaps, sure))
        ]


def _appearances(
    novelty: Novelty, wanted: dict[float, np.ndarray], rarity: np.ndarray, signers: list[FaceBox]
) -> Iterator[_Appearance]:
    """In those `wanted` places that would get only a quick search."""
    for side, places in wanted.items() if signers else ():
        is_rare = cv2.resize(rarity, places.shape[::-1], interpolation=cv2.INTER_NEAREST) > 0
        for box in novelty.most_changed(places & is_rare, _TYPICAL_FACE * side):
            if novelty.is_new(box, signer := max(signers, key=lambda one: one.side), POSSIBLY_NEW):
                yield _Appearance(box, 0 if novelty.is_new(box, signer, SURELY_NEW) else LIKELY_SCORE)


def _without_faces(places: np.ndarray, boxes: list[FaceBox], size: np.ndarray) -> np.ndarray:
    """`places` (h, w), a map of a frame of `size`, with the middle of each sure face cleared."""
    block = size[0] / places.shape[1]
    for box in boxes:
        if box.is_sure and (radius := int(_FACE_RADIUS * box.side / block - 1)) > 0:
            cv2.circle(places, (box.centre // block).astype(int).tolist(), radius, (0,), cv2.FILLED)
    return places
