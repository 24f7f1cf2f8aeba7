"""The generator, between photos with landmarks and `Face`s."""

from collections.abc import Sequence
from itertools import islice

import numpy as np
import torch

from facegan.data.crop import Crop
from facegan.facemodel.face import EXPRESSION_COUNT
from facegan.facemodel.landmarks import LANDMARK_COUNT
from facegan.facemodel.sliding_jaw import fix_jaw
from facegan.geometry.pose import Pose, rotation_from_angles
from facegan.inference.face import Face
from facegan.inference.layout import Layout
from facegan.landmarks.protocol import Sighting
from facegan.networks.generator import Generator

Seen = tuple[np.ndarray, Sighting]  # a photo, (H, W, 3) uint8, and a face in it
_BATCH = 32
_DEPTH_ERROR_MM = 1.7  # what is left with exact landmarks and no locator to say more


class Estimator:
    def __init__(self, generator: Generator, device: torch.device) -> None:
        self.generator, self.device = generator.to(device).eval(), device
        self.layout = Layout(self.generator)

    def __call__(self, seen: Sequence[Seen]) -> list[Face]:
        waiting, faces = iter(seen), []
        while batch := list(islice(waiting, _BATCH)):
            faces += self._estimate(batch)
        return faces

    @torch.inference_mode()
    def _estimate(self, seen: list[Seen]) -> list[Face]:
        generator, points = self.generator, self._landmarks([sighting for _, sighting in seen])
        crops = [Crop.around(xy, generator.settings.image_size) for xy in points]
        pictures = np.stack([crop.cut(image) for crop, (image, _) in zip(crops, seen, strict=True)])
        errors = self._tensor([sighting.error_mm for _, sighting in seen])
        result = generator(
            torch.from_numpy(pictures).to(self.device).permute(0, 3, 1, 2),
            self._tensor([crop.from_photo(xy) for crop, xy in zip(crops, points, strict=True)]),
            error_mm=errors,
        )
        fit, shapes = result.fit, result.finest
        marks = (
            shapes[:, :LANDMARK_COUNT]
            if self.layout.has_landmarks
            else generator.face_model.landmarks(fit.coefficients)
        )
        errors = result.verdict.log_error.exp() if result.verdict else (2 * errors**2 + _DEPTH_ERROR_MM**2).sqrt()
        parts = (part.cpu().numpy() for part in (shapes, marks, *fit.pose, fit.coefficients, errors))
        faces = []
        for (image, _), crop, shape, own, rotation, scale, shift, weights, error in zip(
            seen, crops, *parts, strict=True
        ):
            upright = rotation_from_angles(0, 0, np.degrees(crop.angle))
            pose = Pose(upright @ rotation, float(scale / crop.zoom), crop.to_photo(shift[None])[0])
            faces.append(Face(image, shape, own, pose, weights[-EXPRESSION_COUNT:], float(error), self.layout))
        return faces

    def _landmarks(self, sightings: list[Sighting]) -> np.ndarray:
        points = np.stack([sighting.points for sighting in sightings]).astype(np.float64)
        if sliding := [index for index, sighting in enumerate(sightings) if sighting.may_slide]:
            points[sliding] = fix_jaw(self.generator.face_model, self._tensor(points[sliding])).cpu().numpy()
        return points

    def _tensor(self, values: object) -> torch.Tensor:
        return torch.from_numpy(np.array(values, np.float32)).to(self.device)
