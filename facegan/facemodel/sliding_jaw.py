"""Annotations whose jaw points follow the silhouette, as 300-W's and dlib's do, turned into ones that don't.

This runs before the network on every given face, so it needs no torch, and fits a reduced, purely Gaussian model.
"""

from typing import NamedTuple

import cv2
import numpy as np

from facegan.facemodel.landmarks import JAW, LANDMARK_COUNT

_COMPONENTS = 64  # principal components of the landmarks
_BAND_MM = 2.5  # a jaw point slides along the skin at its own height
_FREE_JAW_WEIGHT = 0.01  # of a jaw point that may have slid, where other points have 1 per square millimetre
# Points that fit the model closely slide only if the silhouette explains them clearly better than the jaw does.
# Points placed by eye fit far less closely, and slide unless it explains them clearly worse.
_CLOSE_FIT = 180  # a fit's cost, in squared standard deviations
_BETTER = 0.8  # a ratio of costs
_WORSE = 1.25
_LANDMARKS = np.arange(LANDMARK_COUNT)
_GENERATORS = np.cross(np.eye(3)[:, None], np.eye(3))[..., :2]  # (axis, xyz, xy): a point's motion per radian


class OrthographicFit(NamedTuple):
    rotation: np.ndarray  # (3, 3)
    scale: float  # pixels per millimetre
    translation: np.ndarray  # (2,)
    coefficients: np.ndarray  # (components,) in standard deviations

    def project(self, points: np.ndarray) -> np.ndarray:
        """(..., 3) in the head frame -> (..., 2) in the image frame."""
        return points @ (self.scale * self.rotation[:2].T) + self.translation


class SlidingJaw:
    def __init__(self, mean: np.ndarray, modes: np.ndarray, spread: np.ndarray) -> None:
        """The face model on the template: its `mean` (V, 3), its `modes` (K, V, 3) and their deviations (K,)."""
        paths = _paths(mean)
        at_landmarks, on_paths = (modes[:, at].reshape(len(modes), -1) * spread[:, None] for at in (_LANDMARKS, paths))
        mixing = np.linalg.svd(at_landmarks.astype(float), full_matrices=False).U[:, :_COMPONENTS]
        self._mean, self._basis = (
            mean[:LANDMARK_COUNT].astype(float),
            (at_landmarks.T @ mixing).reshape(-1, 3, _COMPONENTS),
        )
        self._path_mean, self._path_basis = mean[paths], (on_paths.T @ mixing).astype(np.float32)
        self._unmixing = np.linalg.pinv(self._mean - self._mean.mean(0))

    def fixed(self, landmarks: np.ndarray) -> np.ndarray:
        """`landmarks` (68, 2) with jaw points that follow the silhouette moved back onto the jaw, or else unchanged."""
        even = np.ones(LANDMARK_COUNT)
        fit = self._improved(self._first_fit(landmarks), landmarks, even, steps=3)
        fixed_cost = self._cost(fit, landmarks)
        fit = self._improved(fit, landmarks, np.where(np.isin(_LANDMARKS, JAW), _FREE_JAW_WEIGHT, 1), steps=2)
        for _ in range(2):
            moved = landmarks + self.landmarks(fit) - self.on_silhouette(fit)
            fit = self._improved(fit, moved, even, steps=2)
        slides = self._cost(fit, moved) < (_BETTER if fixed_cost < _CLOSE_FIT else _WORSE) * fixed_cost
        return moved if slides else landmarks

    def posed(self, rotation: np.ndarray, scale: float, translation: np.ndarray) -> OrthographicFit:
        """The average face in that pose."""
        return OrthographicFit(rotation, scale, translation, np.zeros(_COMPONENTS))

    def landmarks(self, fit: OrthographicFit) -> np.ndarray:
        """(68, 2), with the jaw's points on the jaw."""
        return fit.project(self._mean + self._basis @ fit.coefficients)

    def on_silhouette(self, fit: OrthographicFit) -> np.ndarray:
        """(68, 2): the fit's landmarks, as an annotator would place them who follows the face's outline."""
        offsets = self._path_basis @ fit.coefficients.astype(np.float32)
        paths = fit.project(self._path_mean + offsets.reshape(self._path_mean.shape))
        # Sideways in the picture is perpendicular to the head's own vertical, whichever way the head is turned.
        reach = paths @ (fit.rotation[[1, 0], 1] * [1, -1]) * np.sign(self._mean[: len(JAW), :1])
        return np.concatenate([paths[JAW, reach.argmax(1)], self.landmarks(fit)[len(JAW) :]])

    def _first_fit(self, landmarks: np.ndarray) -> OrthographicFit:
        """The pose that is nearest to the best affine camera."""
        left, stretches, right = np.linalg.svd((self._unmixing @ landmarks).T, full_matrices=False)
        rows, scale = left @ right, stretches.mean()
        return self.posed(
            np.vstack([rows, np.cross(*rows)]), scale, landmarks.mean(0) - scale * rows @ self._mean.mean(0)
        )

    def _improved(
        self, fit: OrthographicFit, landmarks: np.ndarray, weights: np.ndarray, steps: int
    ) -> OrthographicFit:
        """Gauss-Newton steps. The unknowns are rotation (3), log scale, translation (2) and the coefficients."""
        prior, jacobian = np.diag([0] * 6 + [1.0] * _COMPONENTS), np.empty((LANDMARK_COUNT, 2, 6 + _COMPONENTS))
        jacobian[..., 4:6] = np.eye(2)
        for _ in range(steps):
            rotation, scale, translation, coefficients = fit
            turned = (self._mean + self._basis @ coefficients) @ rotation.T
            jacobian[..., :3], jacobian[..., 3] = (turned @ _GENERATORS).transpose(1, 2, 0), turned[:, :2]
            jacobian[..., 6:] = rotation[:2] @ self._basis
            weighted = (jacobian * weights[:, None, None]).reshape(-1, len(prior)).T
            downhill = weighted @ ((landmarks - translation) / scale - turned[:, :2]).ravel()
            downhill[6:] -= coefficients
            step = np.linalg.solve(weighted @ jacobian.reshape(-1, len(prior)) + prior, downhill)
            turn = cv2.Rodrigues(step[:3])[0]
            fit = OrthographicFit(
                turn @ rotation, scale * np.exp(step[3]), translation + scale * step[4:6], coefficients + step[6:]
            )
        return fit

    def _cost(self, fit: OrthographicFit, landmarks: np.ndarray) -> float:
        return float(np.square((landmarks - self.landmarks(fit)) / fit.scale).sum() + np.square(fit.coefficients).sum())


def _paths(mean: np.ndarray) -> np.ndarray:
    """(17, P): the vertices that each jaw point may slide to, filled up with the point itself."""
    jaw = mean[: len(JAW), None]
    outward = (mean[:, 0] * np.sign(jaw[..., 0]) > 0.45 * abs(jaw[..., 0])) & (mean[:, 2] > -22)  # not the nose or lips
    on_path = outward & (abs(mean[:, 1] - jaw[..., 1]) < _BAND_MM) & (mean[:, 2] <= jaw[..., 2])
    on_path[len(JAW) // 2] = False
    paths = np.array(JAW)[:, None].repeat(on_path.sum(1).max() + 1, axis=1)
    for path, on_it in zip(paths, on_path, strict=True):
        path[: on_it.sum()] = np.flatnonzero(on_it)
    return paths
