"""Between the landmarker's 68 points and those of another scheme."""

from typing import NamedTuple

import numpy as np


class Scheme(NamedTuple):
    from_landmarks: np.ndarray  # (N, 68)
    to_landmarks: np.ndarray  # (68, N)

    @classmethod
    def between(cls, landmarks: np.ndarray, labels: np.ndarray) -> Scheme:
        """(B, 68, 2) and (B, N, 2), of the same faces."""
        return cls(_weights(landmarks, labels), _weights(labels, landmarks))


def _weights(sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Moving least squares: each target follows the affine map of the sources near it."""
    source, target = (np.pad(part.mean(0, float), ((0, 0), (0, 1)), constant_values=1) for part in (sources, targets))
    squares = np.square(target[:, None] - source).sum(2) / source[:, :2].var(0).sum()
    weighted = source.T / (squares[:, None] + 0.02) ** 2
    return np.einsum("na,nap->np", target, np.linalg.solve(weighted @ source, weighted))
