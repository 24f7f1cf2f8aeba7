"""Mercier's description: how much of each of a person's own unit deformations is in a face, by shape and texture."""

from collections.abc import Mapping

import cv2
import numpy as np
from scipy.optimize import nnls

from facegan.facemodel.landmarks import LANDMARK_COUNT
from facegan.inference.face import Face

_SIZE = 48
# What differs between two pictures of one expression.
_SHAPE_NOISE = 0.6  # millimetres at a landmark
_TEXTURE_NOISE = 0.035  # log brightness at a pixel
_OWN = 0.4  # a unit's points are those that change by this share of the most that any does
_DISTINCT = 1.6  # in multiples of the noise: a unit that changes less than this in one channel is read by the other


class Units:
    def __init__(self, faces: Mapping[str, Face]) -> None:
        """`faces` are the neutral one, then each unit's peak."""
        from facegan.describe.chart import Chart  # its rasteriser is slow to import, and most runs have no units

        (_, *self.names), (neutral, *peaks) = faces, faces.values()
        self._chart = chart = Chart(neutral.layout, _SIZE)
        self._neutral = self._observe(neutral)
        shapes, textures = (np.stack(parts) for parts in zip(*map(self._changes, peaks), strict=True))
        barycentric = chart.raster.interpolate(np.eye(len(chart.points)), chart.triangles)[chart.inside]  # (P, 74)
        moved = np.pad(np.square(shapes).mean(2), ((0, 0), (0, len(chart.points) - LANDMARK_COUNT))) ** 0.5
        recoloured = (np.square(textures).mean(2) @ barycentric / barycentric.sum(0).clip(1e-6)) ** 0.5
        change = np.maximum(moved, recoloured)
        own = change >= _OWN * change.max(1, keepdims=True)
        self.landmarks = own[:, :LANDMARK_COUNT] | ~own[:, :LANDMARK_COUNT].any(1, keepdims=True)  # (U, 68)
        regions = (own[:, :LANDMARK_COUNT], own @ barycentric.T > 0)
        self._bases = [(part * region[..., None]) for part, region in zip((shapes, textures), regions, strict=True)]
        sizes = [np.square(b).mean(2).sum(1) / r.sum(1).clip(1) for b, r in zip(self._bases, regions, strict=True)]
        self._is_informative = (np.array(sizes) > _DISTINCT**2) | (sizes == np.max(sizes, axis=0))  # (2, U)

    def __call__(self, face: Face) -> tuple[np.ndarray, float]:
        """The intensities (U,), and the share of the face's change from neutral that they leave unexplained."""
        intensities, unexplained, total = np.zeros(self._is_informative.shape), 0.0, 0.0
        for found, basis, informative, change in zip(
            intensities, self._bases, self._is_informative, self._changes(face), strict=True
        ):
            if informative.any():
                found[informative], residual = nnls(basis[informative].reshape(informative.sum(), -1).T, change.ravel())
                # Noise counts toward the whole, or a neutral face would seem wholly unexplained.
                unexplained += residual**2 / change.size
                total += np.square(change).mean() + 1
        return intensities.max(0).clip(0, 1), float(np.sqrt(unexplained / total))

    def _changes(self, face: Face) -> list[np.ndarray]:
        return [now - neutral for now, neutral in zip(self._observe(face), self._neutral, strict=True)]

    def _observe(self, face: Face) -> tuple[np.ndarray, np.ndarray]:
        """The shape (68, 2) as seen from the front, and the texture (P, 3) without its lighting, over their noise."""
        colours = np.log(self._chart.texture(face.image, face.landmarks[:, :2]))
        detail = cv2.GaussianBlur(colours, (0, 0), 0.8) - cv2.GaussianBlur(colours, (0, 0), _SIZE / 8)
        return face.shape_landmarks[:, :2] / _SHAPE_NOISE, detail[self._chart.inside] / _TEXTURE_NOISE
