"""The face search's second stage: placing and scoring one proposal in enlarged views of it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from facegan.geometry.window import Window
from facegan.landmarks.protocol import FaceBox
from facegan.landmarks.pyramid import Pyramid
from facegan.landmarks.tones import skin_tinted
from facegan.landmarks.yunet import View, YuNet

CERTAIN_SCORE = 0.89  # one view that scores this needs no other
_ROUGHLY_UPRIGHT_SCORE = 0.6  # a proposal that scores more is within 45° of the face's true roll
_ENLARGEMENT_GAIN = 0.15  # the most that a face's score usually rises from the rough view to the others
_FAINTEST_SCORE = 0.07  # that is read in a view
_LEAST_ROUGH_SCORE = 0.12  # for a second opinion to go past the rough views
_LEAST_STRETCHED_RANGE = 20  # levels of 255; a flatter patch isn't stretched further
_LIFTING_GAMMA = 0.7
_NEARLY_BLACK = 100  # levels of 255, of a face's highlights
_DARK_ALLOWANCE = 0.15  # of the score


class _Framing(NamedTuple):
    margin: float  # the view's side, in sides of the box
    size: int  # pixels
    roll: float = 0  # radians from the box's own
    mirrored: bool = False


_ROUGH = _Framing(1.7, 96)
_FIRST_VIEWS = (_Framing(1.8, 160), _Framing(1.6, 224))
_TILTED_VIEWS = (_Framing(1.8, 160, 0.35, True), _Framing(1.8, 160, -0.35, True))
_LAST_VIEW = _Framing(1.8, 160, 0, True)
_FURTHER_VIEWS = (_LAST_VIEW, _Framing(1.4, 160), _Framing(1.8, 160, 0.35), _Framing(1.8, 160, -0.35))


@dataclass(frozen=True)
class CloseUp:
    """A box's score is the mean of its best two views."""

    yunet: YuNet
    pyramid: Pyramid
    levels: np.ndarray | None = None  # a table for `cv2.LUT`, for every view
    mirror_edges: bool = False

    def scored(self, proposal: FaceBox, least_score: float) -> FaceBox:
        """`proposal`, placed, turned upright and scored. It stops early if the score will be under `least_score`."""
        box = self._upright(proposal)
        if box.score >= CERTAIN_SCORE or box.score < least_score - _ENLARGEMENT_GAIN:
            return box
        views = self._look(box, _FIRST_VIEWS)
        if _best([box, *views]).score < least_score:
            return box
        if not all(view.is_sure for view in views):
            views += self._look(box, _TILTED_VIEWS)
        box = _best([*views, box])
        if sum(view.is_sure for view in views) < 2:  # it may be in shadow, or cut by the picture's edge
            views += replace(self, levels=_stretching(*self._range(box)), mirror_edges=True)._look(box, [_LAST_VIEW])
        return replace(box, score=_mean_of_best_two(views))

    def second_opinion(self, proposal: FaceBox, enough: float) -> FaceBox:
        """A slower try at a `proposal` that `scored` doubts, which ends as soon as its score is `enough`.

        A small profile in deep shadow, or a washed-out one, is hardly seen as filmed, so the first guess at its roll
        and place is wrong. This starts afresh with the contrast stretched and the colour of skin, and looks again
        from each better guess.
        """
        views, (dark, light) = [replace(proposal, score=0)] * 2, self._range(proposal)
        tinted = skin_tinted(255 * (_stretching(dark, light) / 255) ** _LIFTING_GAMMA)
        # So little is left of a nearly black face that even its best views score low.
        allowance = _DARK_ALLOWANCE if light < _NEARLY_BLACK else 0
        for close_up in (replace(self, levels=tinted), self):
            box = close_up._upright(replace(proposal, score=0))
            for framings in (_FIRST_VIEWS + _TILTED_VIEWS, _FURTHER_VIEWS):
                if box.score >= _LEAST_ROUGH_SCORE and _mean_of_best_two(views) + allowance < enough:
                    views += (own := close_up._look(box, framings))
                    box = _best([box, *own])
        score = _mean_of_best_two(views)
        return replace(_best(views), score=max(score, enough) if score + allowance >= enough else score)

    def _upright(self, proposal: FaceBox) -> FaceBox:
        """The best of rough views at every 45°."""
        if proposal.score > _ROUGHLY_UPRIGHT_SCORE:
            (box,) = self._look(proposal, [_ROUGH])
            diagonals = [] if box.is_sure else [_ROUGH._replace(roll=sign * math.pi / 4) for sign in (1, -1)]
            return _best([box, *self._look(proposal, diagonals)])
        pair = (self._view(proposal, _ROUGH._replace(roll=roll)) for roll in (0, math.pi / 4))
        return _best(self._detect(proposal, [turned for view in pair for turned in view.right_angles()]))

    def _range(self, box: FaceBox) -> list[int]:
        """The levels inside `box` below and above which 2% of its values lie."""
        inside = self.pyramid.cut(Window(box.centre, 0.9 * box.side, box.angle, 16), mirror_edges=True)
        return np.sort(inside, axis=None)[[15, -16]].tolist()

    def _look(self, box: FaceBox, framings: Sequence[_Framing]) -> list[FaceBox]:
        return self._detect(box, [self._view(box, framing) for framing in framings])

    def _view(self, box: FaceBox, framing: _Framing) -> View:
        to_image = Window(box.centre, framing.margin * box.side, box.angle + framing.roll, framing.size).matrix()[:2]
        picture = self.pyramid.warp(to_image, framing.size, framing.size, self.mirror_edges)
        view = View(picture if self.levels is None else cv2.LUT(picture, self.levels), to_image)
        return view.mirrored() if framing.mirrored else view

    def _detect(self, place: FaceBox, views: list[View]) -> list[FaceBox]:
        """For each view, its best box at `place`, or else `place` with a score of 0."""
        nothing = replace(place, score=0)
        return [
            _best([nothing, *filter(place.overlaps, own)]) for own in self.yunet.detect_each(views, _FAINTEST_SCORE)
        ]


def _stretching(dark: int, light: int) -> np.ndarray:
    """(256,) uint8: the tone curve that gives the levels from `dark` to `light` nearly the full range."""
    levels = (np.arange(256) - dark) * 200 / max(light - dark, _LEAST_STRETCHED_RANGE) + 25
    return levels.clip(0, 255).astype(np.uint8)


def _best(boxes: Sequence[FaceBox]) -> FaceBox:
    return max(boxes, key=lambda box: box.score)


def _mean_of_best_two(boxes: Sequence[FaceBox]) -> float:
    return sum(sorted(box.score for box in boxes)[-2:]) / 2
