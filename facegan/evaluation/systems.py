"""The checkpoint and its baselines, each given a photo's true landmarks in x and y."""

import numpy as np
import torch

from facegan.data.crop import Crop
from facegan.data.examples import make_example
from facegan.data.sample import Sample
from facegan.evaluation.protocol import Prediction
from facegan.facemodel.face import FaceModel
from facegan.facemodel.fitting import fit_landmarks
from facegan.facemodel.landmarks import LANDMARK_COUNT
from facegan.networks.generator import Generator


@torch.no_grad()
def predict_all(generator: Generator, baseline: FaceModel, samples: list[Sample]) -> list[dict[str, Prediction]]:
    """For every sample, each system's name and its prediction."""
    given = [sample.landmarks[:, :2] for sample in samples]
    crops = [Crop.around(points, generator.settings.image_size) for points in given]
    batch = torch.utils.data.default_collate(list(map(make_example, samples, given, crops)))
    device = generator.triangles.device

    def in_photos(meshes: torch.Tensor, triangles: np.ndarray, has_landmarks: bool = True) -> list[Prediction]:
        moved = [crop.to_photo(mesh) for crop, mesh in zip(crops, meshes.cpu().numpy(), strict=True)]
        return [Prediction(mesh, triangles, mesh[:LANDMARK_COUNT] if has_landmarks else None) for mesh in moved]

    meshes = generator(batch.image.to(device), batch.landmarks.to(device)).vertices
    predictions = {"model": in_photos(meshes, generator.triangles.cpu().numpy(), generator.template.corresponds)}
    for name, rigid in (("landmark fit", False), ("average face", True)):
        fit = fit_landmarks(baseline, batch.landmarks, rigid)
        predictions[name] = in_photos(fit.pose.apply(baseline(fit.coefficients)), baseline.triangle_levels[-1])
    return [{name: own[index] for name, own in predictions.items()} for index in range(len(samples))]
