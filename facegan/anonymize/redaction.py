"""Which tracks are faces, and so what is replaced or obscured in each frame.

Evidence earns a track credit, which each frame without any uses up. This runs both forward and backward in time, so a
face is obscured before it is first found and after it is lost: for a few frames if it was glimpsed once, and for a
second if it was seen for long. Such a proven face doesn't stop being one when it turns away or is covered, so it stays
obscured for as long as there is reason to think that it is still there.
"""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import product, takewhile
from typing import NamedTuple

from facegan.anonymize.evidence import Evidence
from facegan.io.spool import Spool
from facegan.landmarks.protocol import FaceBox

_CREDIT_PER_DETECTION = 3  # frames
_MAX_CREDIT_SECONDS = 1.0
_CLEAR_SCORE = 0.8  # furniture and shadows stay below it
_FAINT_COST = 0.25  # frames of credit that a frame uses if the track has a box, but no evidence
_GROWTH_PER_SECOND = 2.0  # of a box's side, while its face is unseen and may be moving
_MAX_GROWTH = 0.4
_SAME_PLACE = 0.25  # as `FaceBox.distance_to` measures it
_RETURN_DISTANCE = 1.0  # likewise: a face that appears this near to a lost one is taken to be it
_MAX_HIDDEN_SECONDS = 10.0  # within which it must, if others are in view


class FrameEvidence(NamedTuple):
    time: float  # seconds
    after_cut: bool  # whether a new shot starts here
    evidence: list[Evidence]
    signers: list[FaceBox]


@dataclass
class Redaction:
    """What is done to one frame."""

    replaced: set[int] = field(default_factory=set)  # the ids of the faces that get a donor's
    obscured: list[FaceBox] = field(default_factory=list)

    @property
    def has_clear_face(self) -> bool:
        return bool(self.replaced) or any(box.score >= _CLEAR_SCORE for box in self.obscured)


class _Track(NamedTuple):
    """One that has some evidence."""

    number: int
    span: range  # from the first frame in which it has a box to the last
    is_proven: bool  # whether it was surely a face in a third of the frames of some second

    def evidence_in(self, frame: FrameEvidence) -> Evidence | None:
        return next((one for one in frame.evidence if one.track == self.number), None)


class _Faces(NamedTuple):
    """What is taken for a face in one frame."""

    confirmed: dict[int, Evidence]  # by track
    unseen: dict[tuple[int, int], FaceBox]  # by track and direction in time

    @property
    def in_view(self) -> list[Evidence]:
        return list(filter(_is_seen, self.confirmed.values()))

    def redaction(self) -> Redaction:
        redaction, places = Redaction(), [one.box for one in self.confirmed.values()]
        for one in self.confirmed.values():
            if one.replaceable and one.face_id is not None:
                redaction.replaced.add(one.face_id)
            else:
                redaction.obscured.append(one.box)
        # A face that another track has taken over needs nothing more.
        redaction.obscured += [box for box in self.unseen.values() if not any(_is_at(box, seen) for seen in places)]
        return redaction


def plan_redactions(frames: Spool[FrameEvidence], frame_seconds: float) -> Spool[Redaction]:
    """A `Redaction` for each of `frames`, which are `frame_seconds` apart."""
    max_credit = max(_CREDIT_PER_DETECTION, _MAX_CREDIT_SECONDS / frame_seconds)
    tracks, faces = _tracks_in(frames, max_credit), Spool(_Faces({}, {}) for _ in range(len(frames)))
    for track, step in product(tracks, (1, -1)):
        for index, box in _sweep(track, frames, step, max_credit):
            own = faces[index]
            if evidence := track.evidence_in(frames[index]):
                own.confirmed[track.number] = evidence
            else:
                own.unseen[track.number, step] = box
            faces[index] = own
    for track, step in product((track for track in tracks if track.is_proven), (1, -1)):
        for index, box in _while_hidden(track, frames, step, faces):
            own = faces[index]
            own.unseen[track.number, step] = box
            faces[index] = own
    return Spool(own.redaction() for own in faces)


def _tracks_in(frames: Spool[FrameEvidence], max_credit: float) -> list[_Track]:
    needed, proven = round(max_credit / _CREDIT_PER_DETECTION), dict[int, bool]()
    sure_frames = defaultdict[int, deque[int]](lambda: deque(maxlen=needed))
    for index, one in _all_evidence(frames):
        if one.weight and not proven.setdefault(one.track, False) and one.weight == 1:
            (latest := sure_frames[one.track]).append(index)
            proven[one.track] = len(latest) == needed and index - latest[0] < max_credit
    spans: dict[int, range] = {}
    for index, one in _all_evidence(frames):
        if one.track in proven:
            spans[one.track] = range(spans[one.track].start if one.track in spans else index, index + 1)
    return [_Track(number, span, proven[number]) for number, span in spans.items()]


def _all_evidence(frames: Spool[FrameEvidence]) -> Iterator[tuple[int, Evidence]]:
    return ((index, one) for index, frame in enumerate(frames) for one in frame.evidence)


def _while_hidden(
    track: _Track, frames: Spool[FrameEvidence], step: int, faces: Spool[_Faces]
) -> Iterator[tuple[int, FaceBox]]:
    """The frames in which a proven face may be hidden where it was last seen, going by `step`, and its box in each.

    That is until it is back there, if that is soon, and otherwise for as long as its shot shows no other face.
    """
    for lost_after in track.span:
        if (last := track.evidence_in(frames[lost_after])) is None or not _is_seen(last):
            continue
        lost_at, gap, is_back, has_company = frames[lost_after].time, range(0), False, False
        for index in range(lost_after + step, len(frames) if step > 0 else -1, step):
            is_late = abs(frames[index].time - lost_at) > _MAX_HIDDEN_SECONDS
            if frames[max(index, index - step)].after_cut or (is_late and has_company):
                break
            seen = faces[index].in_view
            if is_back := any(
                one.track == last.track or one.box.distance_to(last.box) < _RETURN_DISTANCE for one in seen
            ):
                break
            gap, has_company = range(lost_after + step, index + step, step), has_company or bool(seen)
        for index in gap if is_back else takewhile(lambda index: not faces[index].in_view, gap):
            yield index, _grown(last.box, abs(frames[index].time - lost_at))


def _is_seen(evidence: Evidence) -> bool:
    """A box that is only faint may have moved on to a hand."""
    return evidence.weight > 0 or evidence.face_id is not None


def _grown(box: FaceBox, unseen_seconds: float) -> FaceBox:
    return replace(box, side=box.side * (1 + min(_GROWTH_PER_SECOND * unseen_seconds, _MAX_GROWTH)), score=0)


def _sweep(track: _Track, frames: Spool[FrameEvidence], step: int, max_credit: float) -> Iterator[tuple[int, FaceBox]]:
    """The frames in which the track is taken for a face, going by `step`, and its box in each."""
    credit, is_face = 0.0, False
    pending: list[tuple[int, FaceBox]] = []  # the frames whose evidence is not yet enough
    for index in range(track.span[::step][0], len(frames) if step > 0 else -1, step):
        # Within a track a cut may be only a flash, but past its end whoever was there needn't be in the new shot.
        if index not in track.span and (not is_face or frames[max(index, index - step)].after_cut):
            return
        frame = frames[index]
        if (evidence := track.evidence_in(frame)) is None:
            credit -= 1
        else:
            seen_at, box, weight = frame.time, evidence.box, track.is_proven or evidence.weight
            credit = min(credit + _CREDIT_PER_DETECTION * weight, max_credit) if weight else credit - _FAINT_COST
        is_face, credit = round(credit, 6) >= (0 if is_face else _CREDIT_PER_DETECTION), max(credit, 0)
        place = box if evidence else _grown(box, abs(frame.time - seen_at))
        pending = [*pending, (index, place)] if is_face or credit else []
        if is_face:
            yield from pending
            pending = []


def _is_at(unseen: FaceBox, seen: FaceBox) -> bool:
    return replace(unseen, side=seen.side).distance_to(seen) < _SAME_PLACE and unseen.side < 2 * seen.side
