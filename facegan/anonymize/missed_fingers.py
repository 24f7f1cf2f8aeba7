"""Finding a raised finger that the hand model takes for curled, as it does when the finger has the face's colour."""

from dataclasses import replace

import cv2
import numpy as np

from facegan.anonymize.face_view import FaceView
from facegan.anonymize.hands_in_front import drawn_hands
from facegan.landmarks.hands import FINGERS

_SAME_HAND_MM = 10  # the median movement of its joints: a faster hand may well have curled a finger
_CURLED = 0.8  # of its reach in a neighbouring frame: a finger with less may have been misread
_MIN_REACH_MM = 40  # from the knuckle to the tip of a raised finger
_TURNS = np.radians(np.linspace(-50, 50, 21))  # from its direction in that frame
_SIDE_TURNS = 2  # of those, that must lie over the face on each side: a trace along the hand's edge is its shadow
_LENGTH_MM = 70  # of a raised finger; the model stops short on a faint one
_JOINTS = np.array([0, 0.45, 0.75, 1])  # shares of the way from the knuckle to the tip
_SAMPLES = np.linspace(0.3, 1, 15)  # the same, of the places where the picture is read
_MIN_SAMPLES = 5  # over the face and outside the hand
_CHANGE_BLUR_MM = 3
_OUTLINE_CLEARANCE_MM = 3
_HAND_CLEARANCE = 1.3  # times a finger's width
_MIN_CHANGE = 0.05  # in log colour, from the face at rest
_MIN_PROMINENCE = 1.8  # times the change of the rest of the face


def with_missed_fingers(view: FaceView, at_rest: np.ndarray) -> FaceView:
    """`view`, with each finger raised that is so in a neighbouring frame and leaves a trace on the face in this one.

    `at_rest` (SIZE, SIZE, 3) is the `Baseline`'s texture.
    """
    doubtful = [(hand, *found) for hand in view.capture.hands for found in _doubtful_fingers(view, hand)]
    if not doubtful:
        return view
    clear = (view.inset_mm(view.silhouette) > _OUTLINE_CLEARANCE_MM) & view.in_frame
    clear &= ~drawn_hands(view, _HAND_CLEARANCE)
    if not clear.any():
        return view
    change, raised = _change(view, at_rest, clear), []
    least = max(_MIN_CHANGE, _MIN_PROMINENCE * float(np.median(change[clear])))
    for hand, finger, reach in doubtful:
        knuckle, angles = hand[finger[0]], np.arctan2(reach[1], reach[0]) + _TURNS
        rays = _LENGTH_MM * view.capture.performance.pose.scale * np.column_stack([np.cos(angles), np.sin(angles)])
        places = view.window.from_photo((knuckle + rays[:, None] * _SAMPLES[:, None]).reshape(-1, 2))
        totals, counts = (
            cv2.remap(one, places.reshape(len(rays), -1, 2), None, cv2.INTER_NEAREST).sum(1)
            for one in (change * clear, clear.astype(np.float32))
        )
        traces = np.where(counts >= _MIN_SAMPLES, totals / counts.clip(1), 0)
        best = int(traces.argmax())
        has_sides = np.pad(traces, _SIDE_TURNS)[best : best + 2 * _SIDE_TURNS + 1].all()
        if has_sides and traces[best] > least:
            raised.append(joints := hand.copy())
            joints[finger] = knuckle + _JOINTS[:, None] * rays[best]
    return replace(view, capture=replace(view.capture, hands=view.capture.hands + raised)) if raised else view


def _doubtful_fingers(view: FaceView, hand: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """The joints' indices (4,) of each such finger of `hand` (21, 2), and its longest recent reach (2,) in pixels."""
    per_mm, found = view.capture.performance.pose.scale, []
    same = [
        joints
        for joints in view.capture.recent_hands
        if np.median(np.linalg.norm(joints - hand, axis=1)) < _SAME_HAND_MM * per_mm
    ]
    for finger in FINGERS[1:]:
        own, *recent = (joints[finger[-1]] - joints[finger[0]] for joints in (hand, *same))
        longest = max([own, *recent], key=np.linalg.norm)
        reach = np.linalg.norm(longest)
        if np.linalg.norm(own) < _CURLED * reach and reach > _MIN_REACH_MM * per_mm:
            found.append((finger, longest))
    return found


def _change(view: FaceView, at_rest: np.ndarray, clear: np.ndarray) -> np.ndarray:
    """(S, S): how much the log colours differ from those at rest, round each of the `clear` (S, S) pixels."""
    difference = view.log_pixels - view.wrap(at_rest)
    difference -= np.median(difference[clear][::8], axis=0)  # a raised hand shades the whole face
    amounts = np.dstack([np.maximum.reduce(cv2.split(abs(difference))) * clear, clear]).astype(np.float32)
    sums = cv2.GaussianBlur(amounts, (0, 0), _CHANGE_BLUR_MM * view.pixels_per_mm)
    return sums[..., 0] / sums[..., 1].clip(1e-6)
