"""Filling the gaps in a picture from what lies round them."""

import cv2
import numpy as np


def fill_gaps(weighted: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Colours times `weights` (S, S, 1) -> colours, with what is missing made up from ever wider surroundings."""
    if len(weighted) <= 2:
        return np.broadcast_to((weighted.sum((0, 1)) + 128e-6) / (weights.sum() + 1e-6), weighted.shape).copy()
    coarse, coarse_weights = cv2.pyrDown(weighted), cv2.pyrDown(weights)[..., None]
    gain = 1 / np.maximum(coarse_weights, 0.4)
    wider = fill_gaps(coarse * gain, coarse_weights * gain)
    return weighted + (1 - weights) * cv2.pyrUp(wider, dstsize=weighted.shape[1::-1])
