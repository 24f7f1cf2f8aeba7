"""Where a face looks, from where its irises lie between the corners of its eyes."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from facegan.facemodel.landmarks import LEFT_EYE, RIGHT_EYE
from facegan.geometry.window import angle_of_down
from facegan.inference.helper_models import helper_models
from facegan.inference.layout import Layout
from facegan.inference.observation import Observation
from facegan.landmarks.iris import EyeLandmarks

FULL_LOOK_DEGREES = {"In": 28, "Out": 28, "Up": 19, "Down": 28}  # the gaze of each `eyeLook` target at full strength
IRIS_ORBIT_MM = 12  # from the centre that a real eye turns about to its iris
_CORNERS = {"Right": [RIGHT_EYE[0], RIGHT_EYE[3]], "Left": [LEFT_EYE[3], LEFT_EYE[0]]}  # outer, then inner
_UPPER_LID = [*RIGHT_EYE[1:3], *LEFT_EYE[1:3]]
_CENTRE_FROM_CORNERS_MM = np.array([0.3, -2.2, 9.2])  # outward, down and back, from halfway between them
_EYE_WIDTH_MM = 29
_MAX_MISMATCH_MM = 6  # between the iris model's eye and the reconstruction's
_OPENING_MM = (2.5, 6)  # between which an eye comes to show its iris
_FACING = (0.25, 0.7)  # the cosines to the camera between which an eye comes to count
_PRIOR_WEIGHT = 0.08  # of the network's own `eyeLook` weights, where a clearly seen eye has 1


class Gaze(NamedTuple):
    """In degrees, signed as a pose is: positive yaw looks toward image left, and positive pitch up."""

    yaw: float
    pitch: float

    @classmethod
    def along(cls, direction: np.ndarray) -> Gaze:
        x, y, z = direction
        return cls(float(np.degrees(np.arctan2(-x, -z))), float(np.degrees(np.arctan2(-y, np.hypot(x, z)))))

    @property
    def direction(self) -> np.ndarray:
        """(3,) a unit vector."""
        yaw, pitch = np.radians(self)
        return -np.array([np.sin(yaw) * np.cos(pitch), np.sin(pitch), np.cos(yaw) * np.cos(pitch)])

    def turned(self, rotation: np.ndarray) -> Gaze:
        """The same gaze after a `rotation` (3, 3)."""
        return Gaze.along(rotation @ self.direction)


@dataclass(frozen=True)
class SeenEye:
    landmarks: EyeLandmarks
    direction: np.ndarray  # (3,) of its gaze, in the head frame
    clarity: float  # from 0 for a shut or averted eye to 1


def measure_eyes(face: Observation) -> dict[str, SeenEye]:
    """By side, "Left" or "Right". An eye that is turned away, or that the iris model misses, is left out."""
    models, rotation, eyes = helper_models(), face.pose.rotation, {}
    for side, corners in _CORNERS.items() if models else ():
        middle, outward = face.shape_landmarks[corners].mean(0), 1 if side == "Left" else -1
        to_camera = _unit(face.camera.position - middle)
        facing = np.interp(to_camera @ [0.26 * outward, 0, -0.97], _FACING, (0, 1))
        if not (models and facing):
            continue
        centre = middle + _CENTRE_FROM_CORNERS_MM * [outward, 1, 1]
        in_photo, centre_in_photo = face.pose.apply(np.array([middle, centre]))[:, :2]
        width, angle = _EYE_WIDTH_MM * face.pose.scale, angle_of_down(rotation[:2, 1])
        eye = models.iris(face.image, in_photo, width, angle, left=side == "Left")
        mismatch = eye.upper_lid[[0, -1]].mean(0) - in_photo
        if np.linalg.norm(mismatch) > _MAX_MISMATCH_MM * face.pose.scale:
            continue
        # The ray through the iris's pixel meets the sphere that the iris moves on.
        offset = (
            np.append(eye.iris_centre - mismatch - centre_in_photo, 0) @ rotation / (IRIS_ORBIT_MM * face.pose.scale)
        )
        offset -= (offset @ to_camera) * to_camera
        direction = _unit(offset + np.sqrt(max(1 - offset @ offset, 0.05)) * to_camera)
        opening_mm = np.linalg.norm(eye.upper_lid[4] - eye.lower_lid[4]) / face.pose.scale
        eyes[side] = SeenEye(eye, direction, float(facing * np.interp(opening_mm, _OPENING_MM, (0, 1))))
    return eyes


def eye_rotation(face: Observation, eyes: dict[str, SeenEye]) -> Gaze:
    """The gaze relative to the head. Where no iris is seen, it is what the face's `eyeLook` weights say."""
    look = {name.removeprefix("eyeLook"): weight for name, weight in face.expression.items()}
    yaw = FULL_LOOK_DEGREES["In"] * (look["InLeft"] + look["OutRight"] - look["OutLeft"] - look["InRight"]) / 2
    up, down = (FULL_LOOK_DEGREES[way] * (look[f"{way}Left"] + look[f"{way}Right"]) / 2 for way in ("Up", "Down"))
    prior = _PRIOR_WEIGHT * Gaze(yaw, up - down).direction
    return Gaze.along(prior + sum(eye.clarity * eye.direction for eye in eyes.values()))


def with_eye_rotation(weights: np.ndarray, rotation: Gaze, layout: Layout) -> np.ndarray:
    """Expression `weights` (52,) whose `eyeLook` entries give `rotation`, with the lids left where they were."""
    index, changed = layout.expression_names.index, weights.copy()
    lid_drop = layout.morphs[:, _UPPER_LID, 1].sum(1)
    for side, inward in (("Left", rotation.yaw), ("Right", -rotation.yaw)):
        angles = {"In": inward, "Out": -inward, "Up": rotation.pitch, "Down": -rotation.pitch}
        looks = [index(f"eyeLook{way}{side}") for way in angles]
        changed[looks] = np.clip([angle / FULL_LOOK_DEGREES[way] for way, angle in angles.items()], 0, 1)
        blink, wide = index(f"eyeBlink{side}"), index(f"eyeWide{side}")
        drop = weights[[*looks, blink, wide]] @ lid_drop[[*looks, blink, wide]] - changed[looks] @ lid_drop[looks]
        changed[[blink, wide]] = (drop / lid_drop[[blink, wide]]).clip(0, 1)
    return changed


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / np.linalg.norm(vector)
