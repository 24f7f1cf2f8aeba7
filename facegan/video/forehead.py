"""Points above the brows. A hand seldom covers the forehead, so a signer's model reaches up to it."""

import numpy as np

_BROWS = [17, 19, 21, 22, 24, 26]
_HEIGHTS = np.array([0.375, 0.46, 0.5, 0.5, 0.46, 0.375])[:, None]


def forehead(points: np.ndarray) -> np.ndarray:
    """(..., 68, 2) -> (..., 6, 2). It goes by the eyes and the jaw's hinges, which expressions hardly move."""
    across = (points[..., [16], :] - points[..., [0], :]) * 0.5 + (points[..., [45], :] - points[..., [36], :]) * 0.8
    up = across[..., ::-1] * np.array([1, -1], np.float32)
    eyes = points[..., [36, 36, 39, 42, 45, 45], :]
    base = (points[..., _BROWS, :] + eyes) / 2
    return (base + up * _HEIGHTS).astype(np.float32)


def with_forehead(landmarks: np.ndarray) -> np.ndarray:
    """(68, 2) -> (74, 2)."""
    return np.concatenate([landmarks, forehead(landmarks)])
