"""Hands near a face, by MediaPipe's palm detector and hand model."""

from collections.abc import Sequence

import cv2
import numpy as np

from facegan.geometry.window import Window, angle_of_down, turned_axes
from facegan.landmarks import model_files
from facegan.landmarks.detector import Box, Detector
from facegan.landmarks.litert import LiteModel

WRIST = 0
KNUCKLES = [5, 9, 13, 17]
FINGERS = np.arange(1, 21).reshape(5, 4)  # from the thumb, each from its root to its tip
_PALM_AND_FIRST_JOINTS = [0, 1, 2, 3, 5, 6, 9, 10, 13, 14, 17, 18]
FINGER_MM = 21
_WRIST_MM = 50
_PRESENT = 0.5  # the hand model's presence score, on a window from the palm detector
_PRESENT_UNDETECTED = 0.6  # on a window that no palm was detected in
_CERTAIN = 0.9
_MAX_WINDOWS = 4
_SEARCH_SIDES = 3.6  # face sides: the square that is searched
_HAND_SIDES = 1.45  # face sides: a square round one hand


class HandFinder:
    def __init__(self, full: bool = False) -> None:
        """The `full` models place fingers more exactly, and take about twice as long."""
        self._palms = Detector.palms(model_files.FULL_PALM_DETECTOR if full else model_files.PALM_DETECTOR)
        self._model = LiteModel(model_files.FULL_HAND if full else model_files.HAND, lowest=0)

    def near(
        self,
        image: np.ndarray,
        centre: np.ndarray,
        side: float,
        before: Sequence[np.ndarray] = (),
        least_presence: float = _PRESENT,
    ) -> list[np.ndarray]:
        """The 21 joints (21, 2) of each hand round the face at `centre`. Hands from the frame `before` are followed."""
        search = Window(centre + np.array([0, 0.3 * side]), _SEARCH_SIDES * side, 0, self._palms.size)
        windows = [*map(self._round_palm, self._palms.detect(image, search)), *map(self._round_joints, before)]
        hands: list[np.ndarray] = []
        for window in windows[:_MAX_WINDOWS]:
            if all(np.linalg.norm(window.centre - hand.mean(0)) > window.side / 5 for hand in hands):
                presence, joints = self._look(image, window)
                hands += [joints] if presence > least_presence else []
        return hands

    def follow(self, image: np.ndarray, joints: np.ndarray) -> np.ndarray | None:
        """The joints (21, 2) of the hand that is at `joints` in a neighbouring frame, if it is still there."""
        presence, found = self._look(image, self._round_joints(joints))
        return found if presence > _PRESENT else None

    def at(self, image: np.ndarray, place: np.ndarray, side: float) -> list[np.ndarray]:
        """The hand at `place`, if there is one. The palm detector misses a fist that rests on the other hand."""
        windows = (Window(place, _HAND_SIDES * side, turns * np.pi / 2, self._model.size) for turns in range(4))
        presence, joints = max((self._look(image, window) for window in windows), key=lambda seen: seen[0])
        return [joints] if presence > _PRESENT_UNDETECTED else []

    def fills(self, image: np.ndarray, centre: np.ndarray, side: float) -> bool:
        """Whether what is in the square of `side` pixels at `centre` is certainly a hand."""
        windows = (Window(centre, 1.7 * side, turns * np.pi / 2, self._model.size) for turns in range(4))
        return any(self._look(image, window)[0] > _CERTAIN for window in windows)

    def _look(self, image: np.ndarray, window: Window) -> tuple[float, np.ndarray]:
        joints, presence, *_ = self._model(window.cut(image, most_samples=2, repeat_edges=True))
        return presence.item(), window.to_photo(joints.reshape(-1, 3)[:, :2] - 0.5)

    def _round_palm(self, palm: Box) -> Window:
        angle = angle_of_down(palm.keypoints[0] - palm.keypoints[2])
        return Window(palm.centre - turned_axes(angle)[:, 1] * palm.side / 2, 2.6 * palm.side, angle, self._model.size)

    def _round_joints(self, joints: np.ndarray) -> Window:
        """The window that the model was trained with. It leaves out the fingertips, so that its size is steady."""
        angle = angle_of_down(joints[WRIST] - joints[[5, 9, 9, 13]].mean(0))
        upright = joints[_PALM_AND_FIRST_JOINTS] @ (axes := turned_axes(angle))
        low, high = upright.min(0), upright.max(0)
        centre = axes @ ((low + high) / 2 - [0, 0.1 * (high - low)[1]])
        return Window(centre, 2 * float((high - low).max()), angle, self._model.size)


def draw_hand(mask: np.ndarray, joints: np.ndarray, pixels_per_mm: float) -> None:
    """Sets `mask` (H, W) uint8 to 1 under the hand and forearm whose `joints` (21, 2) are in its pixels."""
    wrist = joints[WRIST]
    forearm = np.array([wrist, 2.2 * wrist - 1.2 * joints[KNUCKLES].mean(0)])
    palm = cv2.convexHull(joints[[WRIST, 1, 2, *KNUCKLES]].astype(np.float32))[:, 0]
    cv2.fillConvexPoly(mask, palm.round().astype(np.int32), (1,))
    for paths, width in (([*joints[FINGERS], np.vstack([palm, palm[:1]])], FINGER_MM), ([forearm], _WRIST_MM)):
        lines = [path.round().astype(np.int32) for path in paths]
        cv2.polylines(mask, lines, False, (1,), max(1, round(width * pixels_per_mm)))
