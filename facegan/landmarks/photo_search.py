"""The face search as it is set for one still photo."""

import math
from dataclasses import replace

import numpy as np

from facegan.geometry.window import Window
from facegan.landmarks.protocol import FaceBox
from facegan.landmarks.pyramid import Pyramid
from facegan.landmarks.search import ORDINARY_FACE, FaceSearch, is_part_of
from facegan.landmarks.yunet import View, YuNet

_LEAST_PROPOSAL = 0.25  # the score in the search's first stage
_LEAST_SCORE = 0.75  # from which a box is worth the landmark models' time
_SUBJECT_SCORE = 0.7
_SUBJECT_SHARE = 0.25  # of the photo's longer side, from which a face is its subject
_UPRIGHT_ROLL = math.pi / 4  # radians
_COARSE_FACE = 90  # pixels, that a quick search for turned faces is set for
_LEAST_COARSE_PROPOSAL = 0.05  # which makes up for most of that
_GLANCE_MARGIN = 1.7  # sides of a proposal
_GLANCE_SIZE = 96  # pixels
_GLANCE_SCORE = 0.5
_UPRIGHT = slice(1)  # quarter turns
_TURNED = slice(1, 4)


class PhotoSearch:
    def __init__(self) -> None:
        self._fine = FaceSearch(ORDINARY_FACE, _LEAST_PROPOSAL, _LEAST_SCORE)
        self._coarse = FaceSearch(_COARSE_FACE, _LEAST_COARSE_PROPOSAL, _LEAST_SCORE)
        self._yunet = YuNet()

    def __call__(self, image: np.ndarray, quick: bool) -> list[FaceBox]:
        """A box for each likely face in `image` (H, W, 3), at any angle.

        Beside an upright subject, a `quick` search looks for turned faces in half as many pixels, and gives each
        proposal one small view before it is examined.
        """
        pyramid = Pyramid(image)
        proposals = _proposals(self._fine, pyramid, _UPRIGHT)
        is_quick = quick and bool(_upright_subjects(proposals, image))
        proposals += _proposals(self._coarse if is_quick else self._fine, pyramid, _TURNED)
        # A subject is already seen in close-up. It counts as sure here, so that its parts aren't examined either.
        subjects = _upright_subjects(proposals, image)
        known = [replace(box, score=1) for box in subjects]
        others = [box for box in proposals if not any(is_part_of(box, face) for face in known)]
        scored = self._fine.score(pyramid, self._plausible(pyramid, others) if is_quick else others, known)
        return subjects + [box for box in scored if not any(map(box.overlaps, subjects))]

    def _plausible(self, pyramid: Pyramid, proposals: list[FaceBox]) -> list[FaceBox]:
        """Each of `proposals` as one small view of it has it, if that shows anything. Most are ears and hands."""
        windows = [Window(box.centre, _GLANCE_MARGIN * box.side, box.angle, _GLANCE_SIZE) for box in proposals]
        views = [View(pyramid.cut(window), window.matrix()[:2]) for window in windows]
        found = zip(proposals, self._yunet.detect_each(views, _GLANCE_SCORE), strict=True)
        return [box for proposal, boxes in found for box in boxes if box.overlaps(proposal)]


def is_subject(box: FaceBox, image: np.ndarray) -> bool:
    """Whether `box` is likely a face, and large in `image`."""
    return box.score >= _SUBJECT_SCORE and box.side >= _SUBJECT_SHARE * max(image.shape[:2])


def _upright_subjects(proposals: list[FaceBox], image: np.ndarray) -> list[FaceBox]:
    """The best box of each subject, if that is upright. The detector fires on a turned face at several angles."""
    best: list[FaceBox] = []
    for box in sorted(proposals, key=lambda box: -box.score):
        if is_subject(box, image) and not any(map(box.overlaps, best)):
            best.append(box)
    return [box for box in best if math.cos(box.angle) > math.cos(_UPRIGHT_ROLL)]


def _proposals(search: FaceSearch, pyramid: Pyramid, quarter_turns: slice) -> list[FaceBox]:
    everywhere = dict.fromkeys(search.levels(pyramid), np.ones((1, 1), np.uint8))
    return search.propose(pyramid, everywhere, quarter_turns=quarter_turns)
