"""The checkpoint and its baselines, all started from the same landmarks."""

import numpy as np
import torch

from facegan import metrics
from facegan.data.augmentation import BLANK
from facegan.data.sample import Sample
from facegan.evaluation.protocol import Prediction
from facegan.facemodel.fitting import fit_landmarks
from facegan.facemodel.landmarks import LANDMARK_COUNT
from facegan.inference.face import Face
from facegan.inference.reconstructor import Reconstructor
from facegan.landmarks.protocol import Sighting

SYSTEMS = ("model", "blanked image", "landmark fit", "average face")


def predict_all(model: Reconstructor, samples: list[Sample], detect: bool) -> list[dict[str, Prediction]]:
    """For every sample, each system's prediction; none where no face was found."""
    photos = [sample.image for sample in samples]
    sightings = [
        model.sightings(sample.image) if detect else [Sighting(sample.landmarks[:, :2], may_slide=True)]
        for sample in samples
    ]
    predictions = []
    for sample, own, faces in zip(samples, sightings, model.from_sightings(photos, sightings), strict=True):
        # A photo can show several people, of whom one is annotated.
        found = [(face, sighting) for face, sighting in zip(faces, own, strict=True) if face]
        found.sort(key=lambda pair: float(metrics.nme(pair[0].landmarks[:, :2], sample.landmarks[:, :2])))
        predictions.append(_beside_baselines(model, *found[0]) if found else {})
    return predictions


def _beside_baselines(model: Reconstructor, face: Face, sighting: Sighting) -> dict[str, Prediction]:
    (blanked,) = model.estimator([(np.full_like(face.image, BLANK), sighting)])
    predictions = [
        Prediction(own.vertices, own.triangles, own.landmarks if own.layout.has_landmarks else None, own.confidence)
        for own in (face, blanked)
    ]
    face_model = model.estimator.generator.face_model
    points = torch.tensor(sighting.points[None], dtype=torch.float32, device=model.estimator.device)
    for rigid in (False, True):
        fit = fit_landmarks(face_model, points, rigid)
        vertices = fit.pose.apply(face_model(fit.coefficients))[0].cpu().numpy()
        predictions.append(Prediction(vertices, face_model.triangle_levels[-1], vertices[:LANDMARK_COUNT]))
    return dict(zip(SYSTEMS, predictions, strict=True))
