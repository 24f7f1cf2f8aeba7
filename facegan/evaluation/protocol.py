"""How one predicted face is scored against its truth. docs/evaluation.md states the protocol."""

from dataclasses import dataclass

import numpy as np
import torch

from facegan import metrics
from facegan.data.sample import Sample
from facegan.facemodel.landmarks import NOSE_TIP
from facegan.geometry.alignment import fit_similarity
from facegan.geometry.registration import register
from facegan.geometry.surface import Surface, spread_evenly

REGION_MM = 95
FOUND_NME = 25  # a face counts as found under this 2D NME
CD_POINTS, EMD_POINTS, ICP_POINTS = 10_000, 1024, 2000
ALIGNMENTS = ("posed", "aligned")
SURFACE_SCORES = ("cd", "cd_squared", "emd", "surface_mm")
_MAX_DRAWS = 20


@dataclass(frozen=True)
class Prediction:
    """In the photo's image frame."""

    vertices: np.ndarray  # (V, 3)
    triangles: np.ndarray  # (F, 3)
    landmarks: np.ndarray | None  # (68, 3); the half sphere has none
    confidence: float | None = None


class Truth:
    """One sample's truth, prepared once for all the predictions scored against it."""

    def __init__(self, sample: Sample, triangles: np.ndarray, region_mm: float = REGION_MM) -> None:
        self.sample, self.surface, self.region_mm = sample, Surface(sample.vertices, triangles), region_mm
        self.points = self._sample_region(self.surface, seed=0)
        self.even_points = spread_evenly(self.points, EMD_POINTS)
        self.radius = np.linalg.norm(self.points - self.points.mean(0), axis=1).max()

    def score(self, prediction: Prediction) -> dict[str, float]:
        """NaN for a prediction that isn't finite, or that misses the face."""
        scores: dict[str, float] = {}
        finite = np.isfinite(prediction.vertices).all()
        surface = Surface(prediction.vertices, prediction.triangles) if finite else None
        for alignment in ALIGNMENTS:
            moved = self._align(prediction, surface, alignment) if surface else None
            scores |= {f"{alignment}_{name}": value for name, value in self._compare(moved).items()}
        return scores

    def floor(self) -> dict[str, float]:
        """The truth against another sampling of itself: the best that any prediction can expect."""
        scores = self._compare(self.surface)
        return {f"{alignment}_{name}": value for alignment in ALIGNMENTS for name, value in scores.items()}

    def _align(self, prediction: Prediction, surface: Surface, alignment: str) -> Surface:
        targets = self.points[:ICP_POINTS]
        if prediction.landmarks is None:
            start = targets + np.array([0, 0, prediction.vertices[:, 2].mean() - self.sample.vertices[:, 2].mean()])
        elif alignment == "posed":
            start = targets + np.array([0, 0, (prediction.landmarks - self.sample.landmarks)[:, 2].mean()])
        else:
            rough = fit_similarity(_tensor(self.sample.landmarks), _tensor(prediction.landmarks))
            start = rough.apply(_tensor(targets)).numpy()
        motion = register(surface, targets, start, depth_only=alignment == "posed")
        return Surface(motion.apply(_tensor(prediction.vertices)).numpy(), prediction.triangles)

    def _compare(self, surface: Surface | None) -> dict[str, float]:
        points = self._sample_region(surface, seed=1) if surface else np.empty((0, 3))
        if surface is None or len(points) < CD_POINTS:
            return dict.fromkeys(SURFACE_SCORES, np.nan)
        cd, cd_squared = metrics.chamfer_distances(points, self.points)
        emd = metrics.earth_movers_distance(spread_evenly(points, EMD_POINTS), self.even_points)
        gap = np.linalg.norm(surface.nearest(self.points).points - self.points, axis=1).mean()
        values = (cd / self.radius, cd_squared / self.radius**2, emd / self.radius, gap / self.sample.pixels_per_mm)
        return dict(zip(SURFACE_SCORES, map(float, values), strict=True))

    def _sample_region(self, surface: Surface, seed: int) -> np.ndarray:
        """Up to `CD_POINTS` near the true nose tip, where truth exists. Cutting points is exact on any mesh."""
        random, found = np.random.default_rng(seed), np.empty((0, 3))
        for _ in range(_MAX_DRAWS):
            points = surface.sample(max(2 * (CD_POINTS - len(found)), CD_POINTS // 4), random)
            from_nose = np.linalg.norm(points - self.sample.landmarks[NOSE_TIP], axis=1)
            points = points[from_nose < self.region_mm * self.sample.pixels_per_mm]
            if surface is not self.surface:
                points = points[~self.surface.on_boundary(self.surface.nearest(points))]
            found = np.concatenate([found, points])
            if len(found) >= CD_POINTS:
                break
        return found[:CD_POINTS]


def landmark_scores(predicted: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """Both (68, 3)."""
    predicted, truth = _centre_depth(predicted), _centre_depth(truth)
    return {
        "nme_2d": float(metrics.nme(predicted[:, :2], truth[:, :2])),
        "nme_3d": float(metrics.nme(predicted, truth)),
    }


def _centre_depth(landmarks: np.ndarray) -> np.ndarray:
    return landmarks - [0, 0, landmarks[:, 2].mean()]


def _tensor(points: np.ndarray) -> torch.Tensor:
    return torch.tensor(points, dtype=torch.float64)
