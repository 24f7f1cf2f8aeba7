"""Distances between point sets and between landmarks. They take the points as given: no aligning or scaling."""

import numpy as np
from scipy.spatial.distance import cdist

from facegan.geometry.assignment import best_assignment
from facegan.geometry.box_tree import BoxTree

YAW_BINS = {"0-30": (-1, 30), "30-60": (30, 60), "60+": (60, np.inf)}


def chamfer_distances(a: np.ndarray, b: np.ndarray) -> tuple[float, float]:
    """(N, 3), (M, 3) -> the mean distance to the nearest point, each way, summed; and the same of its square."""
    there, back = (np.linalg.norm(y[BoxTree(y[:, None]).nearest(x)] - x, axis=1) for x, y in ((a, b), (b, a)))
    return float(there.mean() + back.mean()), float(np.square(there).mean() + np.square(back).mean())


def earth_movers_distance(a: np.ndarray, b: np.ndarray) -> float:
    """(N, 3), (N, 3) -> the mean distance under the best one-to-one assignment, exactly."""
    distances = cdist(a, b)
    return float(distances[np.arange(len(a)), best_assignment(distances)].mean())


def nme(predicted: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """(..., 68, 2 or 3) -> (...,): mean distance in percent of √(w·h) of the true landmarks' box in the image."""
    size = np.sqrt(np.ptp(truth[..., :2], axis=-2).prod(-1))
    return 100 * np.linalg.norm(predicted - truth, axis=-1).mean(-1) / size
