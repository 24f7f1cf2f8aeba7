"""What must be obscured in each frame, given where faces were seen before and after it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

_HEAD = 1.9  # times the face's side
_SPEED = 2.0  # face sides a second, at which an unseen head may be moving
_PLACE_SECONDS = 0.4  # after which a head that vanished in mid-picture could be anywhere
_EDGE_SECONDS = 2.0  # the longest that a head is covered after it was last seen at the picture's edge
_CERTAIN_SECONDS = 0.3  # for which a face must have been seen for its loss to obscure whole frames


class Spot(NamedTuple):
    """A place in a frame where a face is, or may be."""

    x: float
    y: float
    side: float
    sure: bool  # if not, a detector merely fired: it then counts only where a sure face just was
    replaced: bool = False


class Evidence(NamedTuple):
    time: float
    after_cut: bool
    spots: list[Spot]


@dataclass
class Cover:
    heads: list[tuple[float, float, float]] = field(default_factory=list)  # the x, y and side of each square
    everything: bool = False


@dataclass(eq=False)
class _Trail:
    spot: Spot
    seen_at: float
    sure_seconds: float = 0


def plan_covers(frames: Sequence[Evidence], size: tuple[int, int], frame_seconds: float) -> list[Cover]:
    """`size` is the width and height. Going backward too covers a face that comes in, before it is first found."""
    covers = [Cover() for _ in frames]
    starts = [at for at, frame in enumerate(frames) if frame.after_cut or not at]
    for first, stop in zip(starts, [*starts[1:], len(frames)], strict=True):
        shot = list(zip(frames[first:stop], covers[first:stop], strict=True))
        _sweep(shot, size, frame_seconds)
        _sweep(shot[::-1], size, frame_seconds)
    for frame, cover in zip(frames, covers, strict=True):
        # Where no face is known, there may well be one that wasn't found, and there is no expression to lose.
        cover.everything |= not any(spot.sure for spot in frame.spots) and not cover.heads
    return covers


def _sweep(shot: list[tuple[Evidence, Cover]], size: tuple[int, int], frame_seconds: float) -> None:
    trails: list[_Trail] = []
    missing = 0
    for frame, cover in shot:
        waiting = set(trails)
        for spot in sorted(frame.spots, key=lambda spot: (not spot.replaced, not spot.sure)):
            trail = min(waiting, key=lambda trail: _apart(trail.spot, spot), default=None)
            if trail is None or _apart(trail.spot, spot) > 0.7 + _SPEED * abs(frame.time - trail.seen_at):
                if not spot.sure:
                    continue
                trails.append(trail := _Trail(spot, frame.time))
            waiting.discard(trail)
            trail.spot, trail.seen_at, before = spot, frame.time, trail.sure_seconds
            trail.sure_seconds += _CERTAIN_SECONDS if spot.replaced else frame_seconds * spot.sure
            missing = max(0, missing - (before < _CERTAIN_SECONDS <= trail.sure_seconds))  # taken to be back
            if not spot.replaced:
                cover.heads.append((spot.x, spot.y, _HEAD * spot.side))
        for trail in waiting:
            (x, y, side, *_), gone = trail.spot, abs(frame.time - trail.seen_at)
            at_edge = min(x, y, size[0] - x, size[1] - y) < 0.8 * side
            if gone <= (_EDGE_SECONDS if at_edge else _PLACE_SECONDS):
                cover.heads.append((x, y, side * (_HEAD + 2 * _SPEED * min(gone, 0.15 if at_edge else gone))))
            else:
                trails.remove(trail)
                missing += not at_edge and trail.sure_seconds >= _CERTAIN_SECONDS
        cover.everything |= missing > 0


def _apart(one: Spot, other: Spot) -> float:
    """In face sides."""
    return float(
        np.hypot(one.x - other.x, one.y - other.y) / min(one.side, other.side) + abs(np.log(one.side / other.side))
    )
