"""Samples as the tensors that training takes."""

import math
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from facegan.data.crop import Crop
from facegan.data.sample import Sample
from facegan.errors import InputError
from facegan.facemodel.face import EXPRESSION_COUNT
from facegan.landmarks.protocol import Detection
from facegan.networks.feature_pyramid import MASK_STRIDE


class Example(NamedTuple):
    """In the crop's image frame, with the true landmarks' mean depth at 0. Batches add a first axis."""

    image: Tensor  # (3, S, S) uint8
    landmarks: Tensor  # (68, 2) as the generator is given them
    true_landmarks: Tensor  # (68, 3)
    vertices: Tensor  # (V, 3)
    pixels_per_mm: Tensor  # ()
    error_mm: Tensor  # () that the given landmarks are said to have
    expression: Tensor  # (52,), NaN where it isn't known
    focal_px: Tensor  # () the true focal length, infinite for an orthographic camera
    given_focal_px: Tensor  # () as the generator is given it: 0 if it has to estimate it
    head_mask: Tensor  # (M, M): at every fourth pixel, the share that shows the head itself; NaN where it isn't known
    texture: Tensor  # (V,) the image's detail at each vertex, as the person's other photos show it; NaN where unknown
    features: Tensor  # (14, 14, C) int8 from a frozen encoder, or empty if they weren't stored


def make_example(sample: Sample, given: Detection, crop: Crop, knows_focal_length: bool = False) -> Example:
    """Cut `crop` out of `sample`.

    Args:
        sample: a photo and its truth. One that has `features` is already the crop, and `crop` only gives the size.
        given: the landmarks to feed the generator, in the photo.
        crop: the window to cut.
        knows_focal_length: whether to feed the generator the true focal length too.
    """
    if sample.features is not None:
        if len(sample.image) != crop.size:
            raise InputError(f"the data has crops of {len(sample.image)} pixels, and model.image_size is {crop.size}")
        crop = Crop(np.full(2, (crop.size - 1) / 2), crop.size, 0, crop.size)
    depth = np.array([0, 0, sample.landmarks[:, 2].mean()], np.float32)
    points = [crop.from_photo(part) for part in (given.points, sample.landmarks - depth, sample.vertices - depth)]
    expression = np.full(EXPRESSION_COUNT, np.nan) if sample.expression is None else sample.expression
    texture = np.full(len(sample.vertices), np.nan, np.float32) if sample.texture is None else sample.texture
    focal_px = sample.focal_px * crop.zoom
    given_focal_px = focal_px if knows_focal_length and np.isfinite(focal_px) else 0
    parts = (*points, sample.pixels_per_mm * crop.zoom, given.error_mm, expression, focal_px, given_focal_px)
    numbers = (torch.tensor(part, dtype=torch.float32) for part in (*parts, _mask(sample, crop), texture))
    features = torch.from_numpy(np.zeros(0, np.int8) if sample.features is None else sample.features)
    return Example(torch.from_numpy(crop.cut(sample.image)).permute(2, 0, 1), *numbers, features)  # type: ignore[call-arg]


def _mask(sample: Sample, crop: Crop) -> np.ndarray:
    if sample.head_mask is None:
        return np.full((math.ceil(crop.size / MASK_STRIDE),) * 2, np.nan)
    return cv2.blur(crop.cut(sample.head_mask), (MASK_STRIDE + 1,) * 2)[::MASK_STRIDE, ::MASK_STRIDE] / 255
