"""From the landmarker's 68 points to those of another scheme."""

import numpy as np


def scheme_between(landmarks: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(B, 68, 2) and (B, N, 2) of the same faces -> (N, 68) weights, by which each point follows those near it."""
    source, target = (np.pad(part.mean(0, float), ((0, 0), (0, 1)), constant_values=1) for part in (landmarks, labels))
    squares = np.square(target[:, None] - source).sum(2) / source[:, :2].var(0).sum()
    weighted = source.T / (squares[:, None] + 0.02) ** 2
    return np.einsum("na,nap->np", target, np.linalg.solve(weighted @ source, weighted))
