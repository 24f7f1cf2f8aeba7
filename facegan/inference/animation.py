"""One textured, animated head for each person in a video."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d, median_filter

from facegan.facemodel.landmarks import LANDMARK_COUNT
from facegan.inference.face import Face
from facegan.inference.fusion import fuse_faces
from facegan.inference.gaze import Gaze, eye_rotation, measure_eyes, with_eye_rotation
from facegan.inference.layout import Layout
from facegan.inference.motion import bridged, head_motion
from facegan.inference.video import VideoFrame
from facegan.inference.view_selection import ViewSelector
from facegan.io.gltf import Motion
from facegan.io.meshes import write_mesh
from facegan.video.records import OCCLUDED, TrackedFace, in_view

_ASSUMED_FOCAL_LENGTH = 1.0  # in frame widths, where the model gives none
_MIN_EYE_CLARITY = 0.3
_GAZE_SIGMA_SECONDS = 0.035
_DISTANCE_SIGMA_SECONDS = 0.3  # distance comes from the face's size, which is the noisiest part of a pose
_OCCLUDED_SIGMA_SECONDS = 0.15  # for the pose of a face that is partly covered
_KEPT_ROUND_FACE_MM = 260  # of a frame, from the face's middle: the head, and any hand in front of it
_MEASUREMENT = np.dtype(
    [
        ("frame", "i4"),
        ("occluded", "?"),
        ("rotation", "f4", (3, 3)),
        ("direction", "f4", 3),  # from the camera to the head, at a depth of 1
        ("distance", "f4"),
        ("gaze", "f4", 2),
        ("weights", "f4", 52),
    ]
)


class Animator:
    """Takes a video's frames one at a time, and keeps a few numbers from each and a few views of each person."""

    def __init__(self, frames: Iterable[VideoFrame] = ()) -> None:
        """`frames` are what `Reconstructor.video` yields. More can be given to `add`."""
        self._times: list[float] = []
        self._measurements: dict[int, bytearray] = defaultdict(bytearray)
        self._views: dict[int, ViewSelector] = defaultdict(ViewSelector)
        for frame in frames:
            self.add(frame)

    def add(self, frame: VideoFrame) -> None:
        for face in frame.faces:
            face.layout.require_template("an animation")
            track = frame.tracks[face.id]
            self._measurements[face.id] += _measure(len(self._times), face, track).tobytes()
            self._views[face.id].add(_close_up(face.alone or face), track.status == OCCLUDED)
        self._times.append(frame.time)

    def save(self, folder: str | Path, texture: bool = True, face_only: bool = False) -> list[Path]:
        """Writes `face0.glb` and so on, by each person's id, and returns their paths."""
        paths = []
        for person, views in sorted(self._views.items()):
            face = fuse_faces(views.best())
            paths.append(Path(folder).expanduser() / f"face{person}.glb")
            mesh = face.mesh(texture=texture, morph_targets=True, face_only=face_only)
            write_mesh(paths[-1], mesh, motion=self.motion(person, face.layout))
        return paths

    def motion(self, person: int, layout: Layout) -> Motion:
        """A key for each frame, along the camera's axes and about the head's usual place."""
        times, rows = np.array(self._times), np.frombuffer(self._measurements[person], _MEASUREMENT)
        frames_per_second = 1 / np.median(np.diff(times)) if len(times) > 1 else 1
        runs = np.split(np.arange(len(rows)), np.flatnonzero(np.diff(rows["frame"]) > 1) + 1)

        def smoothed(values: np.ndarray, seconds: float) -> np.ndarray:
            sigma = seconds * frames_per_second
            return np.concatenate([gaussian_filter1d(values[run], sigma, axis=0, mode="nearest") for run in runs])

        def in_every_frame(values: np.ndarray) -> np.ndarray:
            spread = np.full((len(times), *values.shape[1:]), np.nan)
            spread[rows["frame"]] = values
            return spread

        positions = rows["direction"] * smoothed(rows["distance"], _DISTANCE_SIGMA_SECONDS)[:, None]
        poses = np.column_stack([rows["rotation"].reshape(-1, 9), positions - np.median(positions, axis=0)])
        occluded = smoothed(maximum_filter1d(rows["occluded"].astype(float), 3), _OCCLUDED_SIGMA_SECONDS / 3)
        poses = in_every_frame(poses + occluded[:, None] * (smoothed(poses, _OCCLUDED_SIGMA_SECONDS) - poses))
        motion = head_motion(times, poses[:, :9].reshape(-1, 3, 3), poses[:, 9:], in_every_frame(rows["weights"]))

        gaze = median_filter(bridged(times, in_every_frame(rows["gaze"])), (3, 1), mode="nearest")
        gaze = gaussian_filter1d(gaze, _GAZE_SIGMA_SECONDS * frames_per_second, axis=0, mode="nearest")
        looking = [
            with_eye_rotation(own, Gaze(*angles), layout) for own, angles in zip(motion.weights, gaze, strict=True)
        ]
        return motion._replace(weights=np.array(looking))


def _measure(frame: int, face: Face, track: TrackedFace) -> np.ndarray:
    """One `_MEASUREMENT`, with NaN for what is covered."""
    reach = np.linalg.norm(face.layout.morphs[:, :LANDMARK_COUNT], axis=2) + 1e-6
    seen, eyes = in_view(track, reach), measure_eyes(face)
    eyes = {side: eye for side, eye in eyes.items() if seen[face.layout.expression_names.index(f"eyeBlink{side}")]}
    clear = sum(eye.clarity for eye in eyes.values()) > _MIN_EYE_CLARITY
    gaze = eye_rotation(face, eyes) if clear else (np.nan, np.nan)
    middle = (np.array(face.image.shape[1::-1]) - 1) / 2
    # An estimated camera follows the face, so it would show no movement.
    is_known = face.pose.inverse_distance and np.allclose(face.pose.principal_point, middle)
    focal = face.camera.focal_px if is_known else _ASSUMED_FOCAL_LENGTH * max(face.image.shape)
    direction = np.append((face.pose.translation[:2] - middle) / focal, 1)
    pose = face.pose.rotation, direction, focal / face.pose.scale
    weights = np.where(seen, face.weights, np.nan)
    weights = np.where(seen, weights, weights[_partners(tuple(face.layout.expression_names))])
    return np.array((frame, track.status == OCCLUDED, *pose, gaze, weights), _MEASUREMENT)


@cache
def _partners(names: tuple[str, ...]) -> list[int]:
    """For each expression, its twin on the face's other side, or itself. A covered eye then blinks with the other."""
    twins = {name: name.replace("Left", "Right") for name in names if name not in ("jawLeft", "mouthLeft")}
    twins |= {right: left for left, right in twins.items() if left != right}
    return [names.index(twins.get(name, name)) for name in names]


def _close_up(face: Face) -> Face:
    """The same face in a crop of its frame, so that a crowd's views don't keep every frame in memory."""
    pose, size = face.pose, face.image.shape[1::-1]
    reach = _KEPT_ROUND_FACE_MM * pose.scale
    low = (pose.translation[:2] - reach).astype(int).clip(0, np.subtract(size, 1))
    (left, top), (right, bottom) = low, np.maximum(pose.translation[:2] + reach, low + 1).astype(int)
    moved = replace(pose, translation=pose.translation - [left, top, 0], principal_point=pose.principal_point - low)
    shift = np.array([[1, 0, -left], [0, 1, -top], [0, 0, 1]])
    mask = face.head_mask and face.head_mask._replace(to_photo=shift @ face.head_mask.to_photo)
    return replace(face, image=face.image[top:bottom, left:right].copy(), pose=moved, head_mask=mask)
