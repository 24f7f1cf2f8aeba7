"""Following the hands round a face from frame to frame."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist

from facegan.anonymize.performance import Performance
from facegan.landmarks.hands import HandFinder
from facegan.landmarks.protocol import Detection

_DETECT_EVERY_FRAMES = 3  # a hand that is found late is followed back in time
_MIN_HIDDEN_PLACES = 30  # on the tracker's map, for a search where the palm detector found nothing
_REACH_SIDES = 1.1  # of the face, from its centre: hands further away aren't followed
_SAME_HAND_SIDES = 0.1  # the median distance from a hand's joints to the nearest of another's


class HandWatch:
    def __init__(self) -> None:
        self._finder = HandFinder(full=True)

    def find(self, image: np.ndarray, number: int, face: Performance, before: Sequence[np.ndarray]) -> list[np.ndarray]:
        """The joints (21, 2) of each hand at `face` in frame `number`, given those of the frame `before`."""
        box, hands = Detection(face.image_landmarks[:, :2]), self.follow(image, face, [], before)
        is_due = number % _DETECT_EVERY_FRAMES == 0 or len(hands) < len(before)
        if is_due or (face.occluded and not hands):
            hands = _joined(hands, self._finder.near(image, box.centre, box.side), box)
        missed = face.hidden
        for joints in hands:
            missed = missed[np.linalg.norm(missed[:, None] - joints, axis=2).min(1) > 0.15 * box.side]
        if is_due and len(missed) > max(_MIN_HIDDEN_PLACES, 0.6 * len(face.hidden)):
            place = np.median(missed, axis=0)
            outward = place + (place - box.centre) / 3  # most of such a hand lies outside the face
            hands = _joined(hands, self._finder.at(image, outward, box.side), box)
        return hands

    def follow(
        self, image: np.ndarray, face: Performance, known: Sequence[np.ndarray], nearby: Sequence[np.ndarray]
    ) -> list[np.ndarray]:
        """The `known` hands, and after them those others that are at `nearby` in a neighbouring frame."""
        found = [joints for other in nearby if (joints := self._finder.follow(image, other)) is not None]
        return _joined(known, found, Detection(face.image_landmarks[:, :2]))


def _joined(known: Sequence[np.ndarray], others: Sequence[np.ndarray], face: Detection) -> list[np.ndarray]:
    hands = list(known)
    for joints in others:
        # One hand can be read in two ways, as a left and as a right, and the wrong one has a finger on the face.
        is_new = all(np.median(cdist(joints, hand).min(1)) > _SAME_HAND_SIDES * face.side for hand in hands)
        if is_new and np.linalg.norm(joints - face.centre, axis=1).min() < _REACH_SIDES * face.side:
            hands.append(joints)
    return hands
