"""Finding faces of any size and at any angle, in two stages: propose from an image pyramid, then score in close-up."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from facegan.landmarks import tones
from facegan.landmarks.close_up import CERTAIN_SCORE, CloseUp
from facegan.landmarks.protocol import FaceBox
from facegan.landmarks.pyramid import Pyramid
from facegan.landmarks.tiling import tiles
from facegan.landmarks.yunet import View, YuNet

ORDINARY_FACE = 64  # pixels: the smallest face that a search for faces to reconstruct is set for
LIKELY_SCORE = 0.55  # from which a box is more likely a face than not, unless there is reason to expect a look-alike
RARE = 1  # on a map of how seldom a face is in each place
VERY_RARE = 2
_LEVEL_RATIO = 3  # between one level of the pyramid and the next
_LARGEST_FACE = 256  # pixels that the detector copes with
_MARGIN_FACES = 1.25  # of context round what is searched, in sides of the level's smallest face
_PROPOSAL_SIDES = (35, 70)  # pixels of the photo, between which the score that a proposal needs rises
_PROPOSAL_SCORES = (0.03, 0.1)
# Where only a clear face counts, a faint proposal isn't worth a close-up. The larger a face, the better it is proposed.
_NEEDED_SCORES = (0.7, 0.78, 0.84)
_WORTHWHILE_SCORES = (0.05, 0.1, 0.35)  # of a small proposal, for each of those
_WORTHWHILE_SIDES = (40, 90)  # pixels of the photo, between which that rises
_WORTHWHILE_RISES = (0, 0.3)
_SMALLEST_BOX = 16  # pixels
_SAME_PROPOSAL = 0.3  # as `FaceBox.distance_to` measures it
_SECOND_OPINION_CAP = 0.6  # it takes the best of so many views that it can't show a face to be more than likely
_DARK_MEAN = 40  # levels of 255, over a face's area
_DARK_HIGHLIGHT = 25  # levels of 255 above that mean: a flatter patch shows no features

# Takes a proposal and the sure faces. Gives the score that a face there needs to count, or 0 if any doubt counts.
NeededScore = Callable[[FaceBox, list[FaceBox]], float]


class _Pass(NamedTuple):
    """One run of the detector over a level of the pyramid, at four angles 90° apart."""

    face_size: int  # pixels to which the level's smallest face is scaled
    angle: float = 0  # radians
    tone: Callable[[np.ndarray], np.ndarray] = tones.as_filmed


_ORDINARY_PASS = _Pass(32)
_ORDINARY_DIAGONAL_PASS = _Pass(32, math.pi / 4)
# These propose nearly every clear face, for a quarter and an eighth of the cost of the next three.
_QUICK_PASSES = {RARE: _Pass(24), VERY_RARE: _Pass(16)}
# A small profile against a plain background needs these.
_ENLARGED_PASS = _Pass(40)
_DIAGONAL_PASS = _Pass(16, math.pi / 4, tones.shadows_lifted)
_TINTED_PASS = _Pass(16, 0, tones.lifted_in_skin_tone)
_DARK_PASS = _Pass(40, 0, tones.brightened_in_skin_tone)


class FaceSearch:
    """The cost grows with the picture's area, and with the inverse square of the smallest face."""

    def __init__(
        self, smallest_face: float, least_proposal: float = 0.03, least_score: float = 0.3, thorough: bool = False
    ) -> None:
        """
        Args:
            smallest_face: pixels. Clear faces of half that size are usually found too.
            least_proposal: the first stage's score below which nothing gets a close-up. A higher one is quicker.
            least_score: the final score below which nothing is returned. A higher one is quicker.
            thorough: whether to look hard for faces that barely show, such as small profiles in shadow.
        """
        self._smallest_face, self._thorough = smallest_face, thorough
        self._yunet, self._least_proposal, self._least_score = YuNet(), least_proposal, least_score

    def __call__(self, image: np.ndarray, but_not: Sequence[FaceBox] = ()) -> list[FaceBox]:
        """One box for each face in `image` (H, W, 3), and for each thing that may be one. The surest is first."""
        pyramid = Pyramid(image)
        proposals = self.propose(pyramid, dict.fromkeys(self.levels(pyramid), np.ones((1, 1), np.uint8)))
        return self.score(pyramid, [box for box in proposals if not any(is_part_of(box, face) for face in but_not)])

    def levels(self, pyramid: Pyramid) -> list[float]:
        """The side, in the image's pixels, of the smallest face that each level is searched for."""
        sides, face_size = [self._smallest_face], (_DIAGONAL_PASS if self._thorough else _ORDINARY_PASS).face_size
        while face_size / sides[-1] * pyramid.size.min() > _LARGEST_FACE:
            sides.append(sides[-1] * _LEVEL_RATIO)
        return sides

    def propose(
        self,
        pyramid: Pyramid,
        wanted: dict[float, np.ndarray],
        rarity: np.ndarray | None = None,
        quarter_turns: slice = slice(4),
    ) -> list[FaceBox]:
        """Whatever the detector fires on, however faintly.

        Args:
            pyramid: the image.
            wanted: for some of `levels`, a map of where to search, as `tiles` takes it.
            rarity: such a map, which is `RARE` or `VERY_RARE` where only clear faces count, and 0 elsewhere. A thorough
                search spends less there, and any other nothing.
            quarter_turns: which of each view's four turns to search. The first is the view itself.
        """
        views = [
            turned
            for side, places in wanted.items()
            for one, own_places in self._passes(pyramid, side, places, rarity)
            for picture, to_image in tiles(
                pyramid, one.face_size / side, one.angle, round(_MARGIN_FACES * one.face_size), own_places
            )
            for turned in View(one.tone(picture), to_image).right_angles()[quarter_turns]
        ]
        return [
            box
            for boxes in self._yunet.detect_each(views, self._least_proposal)
            for box in boxes
            if box.side >= _SMALLEST_BOX and box.score >= np.interp(box.side, _PROPOSAL_SIDES, _PROPOSAL_SCORES)
        ]

    def score(
        self,
        pyramid: Pyramid,
        proposals: Iterable[FaceBox],
        known: Sequence[FaceBox] = (),
        needed_score: NeededScore = lambda box, faces: 0,
    ) -> list[FaceBox]:
        """The `proposals`, placed and scored in close-up, with the boxes already `known`: one for each face.

        A proposal is given up as soon as it is plain that it won't reach its `needed_score`.
        """
        close_up, examined, scored = CloseUp(self._yunet, pyramid), list[FaceBox](), list(known)
        sure = [face for face in known if face.is_sure]
        for box in sorted(proposals, key=lambda box: -box.score):
            if any(is_part_of(box, face) for face in sure):
                continue
            if any(box.distance_to(other) < _SAME_PROPOSAL for other in examined):
                continue
            if _may_reach(box, needed := needed_score(box, sure)):
                examined.append(box)
                scored.append(found := self._examined(close_up, box, needed))
                sure += [found] * found.is_sure
        kept: list[FaceBox] = []
        for box in sorted(
            (box for box in scored if box.score >= self._least_score and box.side >= _SMALLEST_BOX),
            key=lambda box: -box.score,
        ):
            if not any(box.overlaps(other) or (other.is_sure and is_part_of(box, other)) for other in kept):
                kept.append(box)
        return kept

    def _passes(
        self, pyramid: Pyramid, side: float, places: np.ndarray, rarity: np.ndarray | None
    ) -> Iterator[tuple[_Pass, np.ndarray]]:
        """The passes over the level for faces of `side` pixels, each with its part of `places`."""
        if rarity is not None:
            rarity = places * _resized(rarity, places)
            places = places & (rarity == 0)
            if self._thorough:
                yield from ((one, (rarity == grade).view(np.uint8)) for grade, one in _QUICK_PASSES.items())
        if not self._thorough:
            yield _ORDINARY_PASS, places
            if side > self._smallest_face:  # diagonals would triple the cost of the finest level, and gain least there
                yield _ORDINARY_DIAGONAL_PASS, places
        elif places.any():
            yield from ((_ENLARGED_PASS, places), (_DIAGONAL_PASS, places), (_TINTED_PASS, places))
            if side == self._smallest_face:
                dark = _dark_places(pyramid, side)
                yield _DARK_PASS, dark & _resized(places, dark)

    def _examined(self, close_up: CloseUp, proposal: FaceBox, needed: float) -> FaceBox:
        if proposal.score >= CERTAIN_SCORE:
            return proposal
        box = close_up.scored(proposal, max(self._least_score, needed))
        if needed or not self._thorough or box.score >= LIKELY_SCORE:
            return box
        again = close_up.second_opinion(proposal, LIKELY_SCORE)
        return replace(again, score=min(again.score, _SECOND_OPINION_CAP)) if again.score > box.score else box


def _may_reach(proposal: FaceBox, needed: float) -> bool:
    if needed <= LIKELY_SCORE:
        return True
    rise = np.interp(proposal.side, _WORTHWHILE_SIDES, _WORTHWHILE_RISES)
    return bool(proposal.score >= np.interp(needed, _NEEDED_SCORES, _WORTHWHILE_SCORES) + rise)


def _dark_places(pyramid: Pyramid, side: float) -> np.ndarray:
    """A map of where a face of `side` pixels would be in deep shadow, and yet show something."""
    samples = 5  # across such a face
    grey = cv2.cvtColor(pyramid.scaled(samples / side), cv2.COLOR_RGB2GRAY)
    mean, highlight = cv2.blur(grey, (samples, samples)), cv2.dilate(grey, np.ones((samples, samples), np.uint8))
    return ((mean < _DARK_MEAN) & (highlight - mean > _DARK_HIGHLIGHT)).view(np.uint8)


def _resized(places: np.ndarray, like: np.ndarray) -> np.ndarray:
    return cv2.resize(places, like.shape[::-1], interpolation=cv2.INTER_NEAREST)


def is_part_of(box: FaceBox, face: FaceBox) -> bool:
    """Whether `box` is only the detector's answer to `face` at another size: it lies in it, or faintly round it."""
    apart = math.dist(box.centre, face.centre)
    if math.cos(box.angle - face.angle) < -0.7 and apart < 0.8 * face.side and box.side < 1.2 * face.side:
        return True  # upside down, a forehead passes for a chin
    return box.overlaps(face) or (not box.is_sure and apart < 0.4 * max(box.side, face.side))
