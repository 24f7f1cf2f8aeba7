"""How one predicted face is scored against its truth. docs/evaluation.md states the protocol."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from facegan import metrics
from facegan.data.sample import Sample
from facegan.facemodel.face import FaceModel
from facegan.facemodel.landmarks import NOSE_TIP
from facegan.geometry.alignment import NO_MOTION, Similarity, similarity_between
from facegan.geometry.registration import register
from facegan.geometry.surface import Surface, depth_at, patch_centres

REGION_MM = 95
FOUND_NME = 25  # a face counts as found under this 2D NME
CD_POINTS, EMD_POINTS, ICP_POINTS = 10_000, 1024, 2000
ALIGNMENTS = ("posed", "aligned")
SURFACE_SCORES = ("cd", "cd_squared", "emd", "surface_mm", "surface_rms_mm")
_MAX_DRAWS, _COVER_POINTS = 20, 20_000


@dataclass(frozen=True)
class Prediction:
    """In the photo's image frame."""

    vertices: np.ndarray  # (V, 3)
    triangles: np.ndarray  # (F, 3)
    landmarks: np.ndarray | None  # (68, 3), or (68, 2) from another system; the half sphere has none
    confidence: float | None = None


class Truth:
    """One sample's truth, prepared once for all the predictions scored against it."""

    def __init__(self, sample: Sample, region_mm: float = REGION_MM) -> None:
        self.sample, self.surface = sample, Surface(sample.vertices, true_triangles(sample))
        self.nose, self.reach = sample.landmarks[NOSE_TIP], region_mm * sample.pixels_per_mm
        self.points = self._sample_region(self.surface, NO_MOTION, seed=0)
        self.radius = np.linalg.norm(self.points - self.points.mean(0), axis=1).max()

    def score(self, prediction: Prediction, alignments: tuple[str, ...] = ALIGNMENTS) -> dict[str, float]:
        """NaN for a prediction that isn't finite, or that misses the face."""
        if not np.isfinite(prediction.vertices).all():
            return _named(alignments, lambda _: dict.fromkeys(SURFACE_SCORES, np.nan))
        surface = Surface(prediction.vertices, prediction.triangles)
        return _named(alignments, lambda name: self._compare(surface, self._align(prediction, surface, name)))

    def floor(self, alignments: tuple[str, ...] = ALIGNMENTS) -> dict[str, float]:
        """The truth against another sampling of itself: the best that any prediction can expect."""
        scores = self._compare(self.surface, NO_MOTION)
        return _named(alignments, lambda _: scores)

    def errors_mm(self, prediction: Prediction, points: np.ndarray) -> np.ndarray:
        """(N,): how far each of `points` (N, 3) on the truth is from the aligned prediction."""
        surface = Surface(prediction.vertices, prediction.triangles)
        return self._gaps_mm(surface, self._align(prediction, surface, "aligned"), points)

    def _align(self, prediction: Prediction, surface: Surface, alignment: str) -> Similarity:
        targets, landmarks = self.points[:ICP_POINTS], prediction.landmarks
        if alignment == "aligned" and landmarks is not None and landmarks.shape[1] == 3:
            start = similarity_between(self.sample.landmarks, landmarks).apply(targets)
        else:
            behind = depth_at(prediction.vertices, prediction.triangles, targets) - self._seen_depths
            start = targets + np.array([0, 0, np.nanmedian(behind) if np.isfinite(behind).any() else 0])
        return register(surface, targets, start, depth_only=alignment == "posed")

    def _compare(self, surface: Surface, motion: Similarity) -> dict[str, float]:
        points = self._sample_region(surface, motion, seed=1)
        if len(points) < CD_POINTS:
            return dict.fromkeys(SURFACE_SCORES, np.nan)
        cd, cd_squared = metrics.chamfer_distances(points, self.points)
        emd = metrics.earth_movers_distance(self._spread_over_region(surface, motion, seed=1), self._even_points)
        gaps = self._gaps_mm(surface, motion, self.points)
        values = (
            cd / self.radius,
            cd_squared / self.radius**2,
            emd / self.radius,
            gaps.mean(),
            np.sqrt(np.mean(gaps**2)),
        )
        return dict(zip(SURFACE_SCORES, map(float, values), strict=True))

    def _gaps_mm(self, surface: Surface, motion: Similarity, points: np.ndarray) -> np.ndarray:
        # The points go to the surface, and not it to them, so that it is indexed once.
        return surface.distances(motion.invert(points)) * (motion.scale / self.sample.pixels_per_mm)

    def _sample_region(self, surface: Surface, motion: Similarity, seed: int) -> np.ndarray:
        """Up to `CD_POINTS`, at random."""
        random, near = np.random.default_rng(seed), self._near(surface, motion)
        found, kept = np.empty((0, 3)), 1.0
        for _ in range(_MAX_DRAWS if near.any() else 0):
            count = int(1.1 * (CD_POINTS - len(found)) / max(kept, 0.25)) + 100
            points = self._cut(motion.apply(surface.sample(count, random, near)), surface)
            found, kept = np.concatenate([found, points]), len(points) / count
            if len(found) >= CD_POINTS:
                break
        return found[:CD_POINTS]

    def _spread_over_region(self, surface: Surface, motion: Similarity, seed: int) -> np.ndarray:
        """`EMD_POINTS`, each standing for the same area."""
        near, count = self._near(surface, motion), _COVER_POINTS
        while len(points := self._cut(motion.apply(surface.cover(count, near)), surface)) < _COVER_POINTS / 2:
            count *= 2
        return patch_centres(points, EMD_POINTS, np.random.default_rng(seed))

    def _near(self, surface: Surface, motion: Similarity) -> np.ndarray:
        return surface.reaching(motion.invert(self.nose[None])[0], self.reach / motion.scale)

    def _cut(self, points: np.ndarray, source: Surface) -> np.ndarray:
        """Those near the true nose tip, where truth exists. Cutting points is exact on any mesh."""
        points = points[np.linalg.norm(points - self.nose, axis=1) < self.reach]
        return points if source is self.surface else points[~self.surface.on_boundary(self.surface.nearest(points))]

    @cached_property
    def _even_points(self) -> np.ndarray:
        return self._spread_over_region(self.surface, NO_MOTION, seed=0)

    @cached_property
    def _seen_depths(self) -> np.ndarray:
        return depth_at(self.sample.vertices, self.surface.triangles, self.points[:ICP_POINTS])


def landmark_row(prediction: Prediction | None, sample: Sample) -> dict[str, float]:
    """Whether the face was `found`, and the scores that the sample's annotation allows."""
    if prediction is None:
        return {"found": False}
    truth, scores = sample.landmarks[:, : max(sample.annotated_axes, 2)], {}
    if prediction.landmarks is not None:
        scores = landmark_scores(prediction.landmarks, truth)
    sureness = {} if prediction.confidence is None else {"confidence": prediction.confidence}
    return {"found": scores.get("nme_2d", 0) < FOUND_NME, **(scores if sample.annotated_axes else {}), **sureness}


def landmark_scores(predicted: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """Each (68, 2) or (68, 3). The scores in three dimensions need both to have depth."""
    scores = {"nme_2d": float(metrics.nme(predicted[:, :2], truth[:, :2]))}
    if predicted.shape[1] == truth.shape[1] == 3 and np.isfinite(predicted).all():
        scores["nme_3d"] = float(metrics.nme(_centre_depth(predicted), _centre_depth(truth)))
        turn = Rotation.from_matrix(similarity_between(predicted, truth).rotation)
        scores["pose_degrees"] = float(np.degrees(turn.magnitude()))
    return scores


def true_triangles(sample: Sample) -> np.ndarray:
    return _template_triangles() if sample.triangles is None else sample.triangles


@cache
def _template_triangles() -> np.ndarray:
    return FaceModel.embedded().triangle_levels[-1]


def _named(alignments: tuple[str, ...], scores_of: Callable[[str], dict[str, float]]) -> dict[str, float]:
    return {f"{alignment}_{name}": value for alignment in alignments for name, value in scores_of(alignment).items()}


def _centre_depth(landmarks: np.ndarray) -> np.ndarray:
    return landmarks - [0, 0, landmarks[:, 2].mean()]
