"""The generator, between photos with landmarks and `Face`s."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from facegan.data.crop import Crop
from facegan.facemodel.unknowns import in_head_frame
from facegan.geometry.aimed_camera import AimedCamera
from facegan.geometry.pose import Pose
from facegan.inference.engine import Engine
from facegan.inference.face import Face
from facegan.inference.observation import HeadMask
from facegan.landmarks.protocol import Detection

if TYPE_CHECKING:
    from facegan.networks.generator import Generator

Seen = tuple[np.ndarray, Detection]  # a photo, (H, W, 3) uint8, and a face in it
_BATCH = 32


class _Framing(NamedTuple):
    """How a face is cut out of its photo. With a `camera`, the crop and the landmarks are in that camera's view."""

    crop: Crop
    landmarks: np.ndarray  # (68, 2)
    camera: AimedCamera | None

    def cut(self, photo: np.ndarray) -> np.ndarray:
        return self.crop.cut(photo, through=self.camera.to_photo if self.camera else None)


class Estimator:
    def __init__(self, engine: Engine) -> None:
        self.engine, self.layout, self.device = engine, engine.layout, engine.device

    @property
    def generator(self) -> Generator:
        return self.engine.in_torch()

    def __call__(self, seen: Sequence[Seen], focals_px: Sequence[float | None] | None = None) -> list[Face]:
        """A face for each of `seen`. `focals_px` are their photos' focal lengths, for a model that has a camera."""
        focals = focals_px if focals_px and self.layout.is_dense else [None] * len(seen)
        return [face for batch in _batches(seen) for face in self._estimate(seen[batch], focals[batch])]

    def locate(self, seen: Sequence[Seen]) -> list[Detection]:
        """The first stage's landmarks for each of `seen`, with the error that it expects of the mesh. It is quick."""
        located = []
        for batch in _batches(seen):
            framings, inputs = self._inputs(seen[batch], [None] * len(seen[batch]))
            results = zip(framings, *self.engine.locate(*inputs[:3]), strict=True)
            located += [Detection(framing.crop.to_photo(points), float(error)) for framing, points, error in results]
        return located

    def _estimate(self, seen: Sequence[Seen], focals_px: Sequence[float | None]) -> list[Face]:
        framings, inputs = self._inputs(seen, focals_px)
        photos = (photo for photo, _ in seen)
        return [self._face(*own) for own in zip(photos, framings, *self.engine(*inputs), strict=True)]

    def _inputs(
        self, seen: Sequence[Seen], focals_px: Sequence[float | None]
    ) -> tuple[list[_Framing], list[np.ndarray]]:
        photos, points = [image for image, _ in seen], self._landmarks([detection for _, detection in seen])
        framings = list(map(self._framing, photos, points, focals_px, strict=True))
        inputs = [
            np.stack(list(map(_Framing.cut, framings, photos, strict=True))),
            np.stack([crop.from_photo(landmarks) for crop, landmarks, _ in framings]),
            np.array([detection.error_mm for _, detection in seen], np.float32),
        ]
        if self.layout.is_dense:
            inputs.append(
                np.array([camera.focal_px * crop.zoom if camera else 0 for crop, _, camera in framings], np.float32)
            )
        return framings, inputs

    def _framing(self, photo: np.ndarray, landmarks: np.ndarray, focal_px: float | None) -> _Framing:
        crop = Crop.around(landmarks, self.engine.image_size)
        if focal_px is None:
            return _Framing(crop, landmarks, None)
        camera = AimedCamera(focal_px, (np.array(photo.shape[1::-1]) - 1) / 2, crop.centre)
        landmarks = camera.from_photo(landmarks)
        return _Framing(replace(Crop.around(landmarks, crop.size), centre=camera.principal_point), landmarks, camera)

    def _face(self, photo: np.ndarray, framing: _Framing, *outputs: np.ndarray) -> Face:
        """`outputs` are one face's, in the order of `networks.portable`'s."""
        shape, landmarks, rotation, scale, shift, weights, error, identity, hessian, *dense = outputs
        crop, _, camera = framing
        pose = Pose(crop.axes(3) @ rotation, float(scale / crop.zoom), crop.to_photo(shift[None])[0])
        hessian = in_head_frame(hessian, rotation)
        face = Face(photo, shape, landmarks, pose, weights, float(error), self.layout, identity, hessian)
        if not dense:
            return face
        inverse_distance, head_mask = dense
        # Without a focal length the photo may be a crop of a larger one, so the camera is taken to aim at the face.
        pose = replace(pose, inverse_distance=float(inverse_distance), principal_point=crop.centre)
        stride = np.ceil(crop.size / len(head_mask))
        to_photo = (camera.to_photo if camera else np.eye(3)) @ crop.matrix() @ np.diag([stride, stride, 1])
        return replace(
            face,
            pose=camera.real_pose(pose, landmarks) if camera else pose,
            head_mask=HeadMask(head_mask, to_photo),
        )

    def _landmarks(self, detections: list[Detection]) -> np.ndarray:
        points = [detection.points.astype(np.float64) for detection in detections]
        slides = zip(points, detections, strict=True)
        return np.stack([self.layout.sliding_jaw.fixed(own) if found.may_slide else own for own, found in slides])


def _batches(seen: Sequence[Seen]) -> list[slice]:
    return [slice(start, start + _BATCH) for start in range(0, len(seen), _BATCH)]
