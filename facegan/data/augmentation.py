"""Seeded changes to a sample that leave its truth true."""

import re
from dataclasses import replace
from functools import cache

import cv2
import numpy as np
from scipy.spatial import KDTree

from facegan.data.crop import Crop
from facegan.data.sample import Sample
from facegan.facemodel import landmarks as groups
from facegan.facemodel.head import load_head_model

BLANK = 128  # the grey of a photo that shows nothing


def mirror(sample: Sample) -> Sample:
    """Flip the photo, and renumber the points so that the left eye is still the person's left."""
    flip, width = np.array([-1, 1, 1], np.float32), np.array([sample.image.shape[1] - 1, 0, 0], np.float32)
    return replace(
        sample,
        image=cv2.flip(sample.image, 1),
        landmarks=sample.landmarks[list(groups.MIRRORED)] * flip + width,
        vertices=sample.vertices.take(mirrored_vertices(), axis=0) * flip + width,
        yaw=-sample.yaw,
        texture=None if sample.texture is None else sample.texture[mirrored_vertices()],
        head_mask=None if sample.head_mask is None else cv2.flip(sample.head_mask, 1),
        expression=None if sample.expression is None else sample.expression[_mirrored_expressions()],
        detections=sample.detections
        and tuple(replace(s, points=s.points[list(groups.MIRRORED)] * flip[:2] + width[:2]) for s in sample.detections),
    )


def shake_landmarks(random: np.random.Generator, sample: Sample, spread_mm: float) -> np.ndarray:
    """(68, 2) with a landmarker's kinds of error, about `spread_mm` along each axis.

    A third of the variance is each point's own, a third its feature's, and a third the whole face's.
    """
    errors = random.normal(size=(groups.LANDMARK_COUNT, 2))
    for feature in groups.FEATURES:
        errors[feature] += random.normal(size=2)
    centred = sample.landmarks - sample.landmarks.mean(0)
    affine = np.column_stack([centred / np.sqrt(np.square(centred).sum(1).mean()), np.ones(len(centred))])
    errors += affine @ random.normal(size=(4, 2)) / np.sqrt(2)
    return sample.landmarks[:, :2] + errors * (spread_mm * sample.pixels_per_mm / np.sqrt(3))


def shake_crop(random: np.random.Generator, crop: Crop) -> Crop:
    centre = crop.centre + random.normal(0, 0.015 * crop.side, 2)
    return Crop(centre, crop.side * random.uniform(0.95, 1.05), crop.angle + random.normal(0, 0.05), crop.size)


def recolour(random: np.random.Generator, image: np.ndarray) -> np.ndarray:
    """(3, S, S) uint8 with another exposure, white balance and contrast."""
    gains = np.exp(random.normal(0, 0.12) + random.normal(0, 0.04, (3, 1)))
    curves = (255 * gains * np.linspace(0, 1, 256) ** np.exp(random.normal(0, 0.15))).clip(0, 255).astype(np.uint8)
    return np.stack([curve.take(channel) for curve, channel in zip(curves, image, strict=True)])


def degrade(random: np.random.Generator, image: np.ndarray) -> np.ndarray:
    """Photometric augmentation of (S, S, 3) uint8: uneven light, texture, contrast and blur, which renders lack."""
    size = len(image)

    light = np.zeros((size, size), np.float32)
    for cells, most in ((random.integers(2, 5), 0.4), (random.integers(6, 16), 0.14), (random.integers(20, 60), 0.12)):
        light += blotches(random, cells, size) * (most * random.random() ** 2)
    if random.random() < 0.15:
        light -= (4 * blotches(random, random.integers(2, 6), size)).clip(0, 1) * random.uniform(
            0.2, 0.9
        )  # a cast shadow
    values = image * np.exp(light)[..., None]
    grey = cv2.cvtColor(values, cv2.COLOR_RGB2GRAY)[..., None]
    values = grey + (values - grey) * (0 if random.random() < 0.08 else random.uniform(0.5, 1.3))
    middle = float(grey.mean())
    values = middle * random.uniform(0.75, 1.15) + (values - middle) * float(np.exp(random.normal(0.08, 0.2)))
    if random.random() < 0.35:
        values += (values - cv2.GaussianBlur(values, (0, 0), random.uniform(0.7, 2.5))) * random.uniform(0, 1.5)
    elif random.random() < 0.25:
        small = int(size * random.uniform(0.3, 0.8))
        values = cv2.resize(cv2.resize(values, (small, small), interpolation=cv2.INTER_AREA), (size, size))
    if random.random() < 0.1:  # the photo's border
        np.rot90(values, int(random.integers(4)))[: int(size * random.uniform(0, 0.3))] = 0
    return values.clip(0, 255).astype(np.uint8)


def blotches(random: np.random.Generator, cells: int | np.integer, size: int) -> np.ndarray:
    """(size, size): smooth noise of about unit spread, with `cells` blotches across."""
    return cv2.resize(random.standard_normal((cells, cells), np.float32), (size, size), interpolation=cv2.INTER_CUBIC)


@cache
def _mirrored_expressions() -> list[int]:
    names, other = load_head_model().expression_names, {"Left": "Right", "Right": "Left"}
    return [names.index(re.sub("(Left|Right)$", lambda side: other[side[0]], name)) for name in names]


@cache
def mirrored_vertices() -> np.ndarray:
    """(V,): each template vertex's twin on the other side of the face."""
    head = load_head_model()
    face = head.face_of(head.mean)
    return KDTree(face).query(face * [-1, 1, 1])[1]
