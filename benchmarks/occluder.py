"""A drawn hand, in the face's own colour, that rises over the face, moves about on it, and drops away."""

import cv2
import numpy as np

from facegan.geometry.window import turned_axes

PERIOD, _RAISED = 60, 24  # frames
_FINGERS = [(-0.19, -0.46), (-0.065, -0.58), (0.065, -0.55), (0.19, -0.42), (-0.42, 0.05)]  # tips, in face widths


def paste_hand(image: np.ndarray, landmarks: np.ndarray, number: int, seed: int) -> tuple[np.ndarray, float]:
    """Frame `number` with the hand, and the share of the face, (68, 2), that it covers."""
    cycle, phase = divmod(number + 3 * PERIOD // 4, PERIOD)
    if phase >= _RAISED:
        return image, 0
    random, width = np.random.default_rng([seed, cycle]), float(np.ptp(landmarks[:, 0]))
    goal, drift = random.uniform([-0.35, 0.1], [0.35, 0.45]), random.uniform(-0.3, 0.3, 2) * (phase / _RAISED - 0.5)
    below = 1.3 * max(0, abs(2 * (phase + 0.5) / _RAISED - 1) - 0.55) / 0.45
    centre, axes = landmarks.mean(0) + width * (goal + drift + [0, below]), turned_axes(random.uniform(-0.7, 0.7))

    layers = np.zeros((2, *image.shape[:2]), np.uint8)  # cover, and shading
    bones = [
        ((0, 0.2), (0, 0.4), 0.5),
        ((0, 0.4), (0, 1.3), 0.34),
        *(((x * 0.8, 0.2), (x, y), 0.115) for x, y in _FINGERS),
    ]
    for *ends, thickness in bones:
        start, end = (np.array(ends) @ axes.T * width + centre).round().astype(int).tolist()
        cv2.line(layers[0], start, end, (255,), max(1, round(thickness * width)), cv2.LINE_AA)
        for share, light in ((1, 150), (0.65, 200), (0.3, 220)):
            cv2.line(layers[1], start, end, (light,), max(1, round(share * thickness * width)), cv2.LINE_AA)
    cover, shading = (cv2.GaussianBlur(layer, (0, 0), width / 90)[..., None] / 255 for layer in layers)
    face = cv2.fillConvexPoly(np.zeros(image.shape[:2], np.uint8), cv2.convexHull(landmarks.astype(np.int32)), (1,)) > 0
    skin = np.median(image[face], axis=0) * random.uniform(1.1, 1.35)
    return (image * (1 - cover) + skin * shading).clip(0, 255).astype(np.uint8), float(cover[face].mean())
