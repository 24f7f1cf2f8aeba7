"""Truth for one person's unlabelled photos, from what all of them show together."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
import torch

from facegan.data.augmentation import mirrored_vertices
from facegan.data.crop import Crop
from facegan.data.sample import Sample
from facegan.geometry.raster import vertex_normals
from facegan.inference.face import Face
from facegan.inference.fusion import fuse_faces
from facegan.inference.identity import with_identity
from facegan.losses.image import detail

_KEPT_PX = 300  # the side of what is kept of a photo
_KEPT_SHARE = 1.3  # of the generator's crop, so that training can move that
_LEAST_FACING = 0.3  # the cosine at which skin is still seen well


def label_views(views: Sequence[Face], subject: str) -> list[Sample]:
    """A sample for each of `views`, which show one person.

    All get the identity that they give jointly, so a frontal photo learns the depth that a turned one showed. Each
    keeps the expression and pose that explain its own photo, and gets the texture that the others show.
    """
    fused = fuse_faces(views)
    faces = [with_identity(view, fused.identity, fused.shape) for view in views]
    samples = [_as_sample(face, f"{subject}#{index}", subject) for index, face in enumerate(faces)]
    seen = np.array([_visibility(sample, face.triangles) for sample, face in zip(samples, faces, strict=True)])
    shown = seen * np.array([_detail(sample) for sample in samples])
    twins = mirrored_vertices()  # a face is near enough symmetric that its other side is one more view
    total, weight = (values.sum(0) + values.sum(0)[twins] - values for values in (shown, seen))
    textures = np.where((seen > 0) & (weight > _LEAST_FACING), total / weight.clip(1e-6), np.nan).astype(np.float32)
    return [replace(sample, texture=texture) for sample, texture in zip(samples, textures, strict=True)]


def _as_sample(face: Face, name: str, subject: str) -> Sample:
    pose, crop = face.pose, Crop.around(face.landmarks[:, :2], _KEPT_PX)
    crop = replace(crop, side=crop.side * _KEPT_SHARE)
    shrink = 1 + pose.inverse_distance * face.shape_landmarks.mean(0) @ pose.rotation[2]  # at the landmarks' depth
    vertices = crop.from_photo(face.vertices) / np.array([1, 1, shrink], np.float32)
    mask = None
    if face.head_mask:
        chances, to_photo = face.head_mask
        mask = cv2.warpPerspective(255 * chances, np.linalg.solve(crop.matrix(), to_photo), (_KEPT_PX,) * 2)
    return Sample(
        name,
        crop.cut(face.image),
        vertices[: len(face.landmarks)],
        vertices,
        float(pose.scale * crop.zoom / shrink),
        pose.yaw,
        face.weights,
        subject=subject,
        annotated_axes=0,
        focal_px=pose.scale * crop.zoom / pose.inverse_distance if pose.inverse_distance else np.inf,
        head_mask=None if mask is None else mask.astype(np.uint8),
    )


def _visibility(sample: Sample, triangles: np.ndarray) -> np.ndarray:
    """(V,) from 0 to 1: how squarely each vertex faces the camera, and 0 where something covers it."""
    facing = -vertex_normals(sample.vertices, triangles)[:, 2]
    if sample.head_mask is not None:
        columns, rows = sample.vertices[:, :2].round().astype(int).clip(0, _KEPT_PX - 1).T
        facing = facing * (sample.head_mask[rows, columns] > 127)
    return np.where(facing > _LEAST_FACING, facing, 0)


def _detail(sample: Sample) -> np.ndarray:
    image = torch.from_numpy(sample.image).permute(2, 0, 1)
    return detail(image[None], torch.from_numpy(sample.vertices)[None])[0].numpy()
