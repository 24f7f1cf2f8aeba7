"""Seeded changes to a sample that leave its truth true."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.spatial import KDTree

from facegan.data.crop import Crop
from facegan.data.sample import Sample
from facegan.facemodel import landmarks as groups
from facegan.facemodel.head import load_head_model


def mirror(sample: Sample) -> Sample:
    """Flip the photo, and renumber the points so that the left eye is still the person's left."""
    flip, width = np.array([-1, 1, 1], np.float32), np.array([sample.image.shape[1] - 1, 0, 0], np.float32)
    return replace(
        sample,
        image=sample.image[:, ::-1],
        landmarks=sample.landmarks[list(groups.MIRRORED)] * flip + width,
        vertices=sample.vertices[_mirrored_vertices()] * flip + width,
        yaw=-sample.yaw,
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


@cache
def _mirrored_vertices() -> np.ndarray:
    head = load_head_model()
    face = head.face_of(head.mean)
    return KDTree(face).query(face * [-1, 1, 1])[1]
