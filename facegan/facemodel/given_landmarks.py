"""Checking that 68 given points are a face's landmarks, and replacing the few that are missing or misplaced."""

from collections.abc import Callable
from functools import cache

import numpy as np

from facegan.errors import InputError
from facegan.facemodel.head import load_head_model
from facegan.facemodel.landmarks import JAW, LANDMARK_COUNT

MAX_BAD_POINTS = 10
_MISSING_VALUES = (0, -1, -2)  # of both x and y: tools write 0 or -1, and reading a 1-based file subtracts 1
_OUTLIER_MM = 18  # from where the other points predict a point to be
_MAX_MEDIAN_MISFIT_MM = 12  # from the average face under the best affine camera
_MAX_MAHALANOBIS = 250  # squared, over 136 coordinates; 99% of faces annotated by eye are under 190
_POINT_NOISE_MM = 2
_JAW_SLIDE_MM = 12  # how far jaw points may follow the silhouette
_JAW_SLIDE_POINTS = 3  # over how many neighbours that is correlated
_CAMERA_SPREAD = 0.3  # of each entry of the affine camera, as a share of its scale
_REWEIGHTINGS = 12
_IN_PROFILE = 0.4  # the cosine of the angle from frontal under which a face and its mirror image look alike
_UPRIGHT = 0.7  # the least cosine of the angle between the head's vertical and the photo's


def repair_landmarks(points: np.ndarray, shows_face: Callable[[np.ndarray], bool] | None = None) -> np.ndarray:
    """Replace up to `MAX_BAD_POINTS` missing or misplaced landmarks by what the others predict.

    Args:
        points: (68, 2) in the image frame. A missing point is at 0 0 or -1 -1. The jaw may follow the silhouette.
        shows_face: whether the photo has a face at some points (68, 2). A profile in y, x order is still a valid
            profile, lying on its side, so only the photo can tell. Without this, such points are accepted.

    Returns:
        (68, 2). The good points are unchanged.

    Raises:
        InputError: naming the cause, if the points are not in iBUG order, are mirrored, or too many are bad.
    """
    points = np.asarray(points, np.float64)
    missing = (points[:, 0] == points[:, 1]) & np.isin(points[:, 0], _MISSING_VALUES)
    if missing.sum() > MAX_BAD_POINTS:
        raise InputError(
            f"{missing.sum()} of the landmarks are missing, written as 0 0 or -1 -1; at most {MAX_BAD_POINTS} may be"
        )
    camera, residuals = _fit_camera(points, ~missing)
    scale = np.linalg.norm(camera, 2)  # pixels per millimetre
    if not np.median(np.linalg.norm(residuals[~missing], axis=1)) < _MAX_MEDIAN_MISFIT_MM * scale:
        raise InputError("the landmarks don't form a face in iBUG order; are they shuffled, or in another scheme?")
    bad, corrections = _find_outliers(residuals / scale, camera / scale, missing)
    repaired = np.where(bad[:, None], points - scale * corrections, points)
    _require_unmirrored(repaired, camera / scale, shows_face)
    return repaired


def _fit_camera(points: np.ndarray, present: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The affine camera (2, 3) with the least sum of distances to the average landmarks, and the residuals (68, 2)."""
    design, weights = np.column_stack([_face_prior()[0], np.ones(LANDMARK_COUNT)]), present.astype(float)
    for _ in range(_REWEIGHTINGS):
        weighted = design.T * weights
        solution = np.linalg.solve(weighted @ design, weighted @ points)
        residuals = points - design @ solution
        distances = np.linalg.norm(residuals, axis=1)
        weights = present / np.maximum(distances, np.median(distances[present]) + 1e-9)
    return solution[:3].T, residuals


def _find_outliers(residuals: np.ndarray, camera: np.ndarray, missing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which points are bad (68,), and each bad one's offset from its predicted place (68, 2), in millimetres.

    The residuals of faces are taken to be Gaussian, so the prediction of any points from the rest is linear.
    """
    _, modes, covariance = _face_prior()
    projected = (modes @ camera.T).reshape(len(modes), -1)
    precision = np.linalg.inv(projected.T @ projected + covariance)
    bad, index = missing.copy(), np.arange(LANDMARK_COUNT)
    while bad.sum() <= MAX_BAD_POINTS:
        dropped, offsets = np.repeat(bad, 2), np.zeros(2 * LANDMARK_COUNT)
        coupling = np.linalg.solve(precision[np.ix_(dropped, dropped)], precision[dropped])
        offsets[dropped] = coupling @ residuals.ravel()
        remaining = precision - precision[:, dropped] @ coupling  # the precision of the points that are kept
        gradients = (remaining @ residuals.ravel()).reshape(-1, 2, 1)[~bad]
        blocks = remaining.reshape(LANDMARK_COUNT, 2, LANDMARK_COUNT, 2)[index, :, index][~bad]
        errors = np.linalg.solve(blocks, gradients)  # of each point, when it is left out
        too_far = np.linalg.norm(errors, axis=(1, 2)) > _OUTLIER_MM
        if not too_far.any():
            # Where the order is wrong, dropping the worst points still leaves the rest unlike a face.
            if (bad != missing).any() and residuals.ravel() @ remaining @ residuals.ravel() > _MAX_MAHALANOBIS:
                break
            return bad, offsets.reshape(-1, 2)
        bad[index[~bad][np.argmax((errors * gradients).sum((1, 2)) * too_far)]] = True
    raise InputError(
        "too many of the landmarks are out of place, among them "
        f"{', '.join(map(str, index[bad & ~missing][:5]))}, counted from 0; are they all in iBUG order?"
    )


def _require_unmirrored(
    points: np.ndarray, camera: np.ndarray, shows_face: Callable[[np.ndarray], bool] | None
) -> None:
    """Swapping x and y, or negating y, mirrors the points: they then fit a head seen from behind."""
    facing = np.linalg.det(camera[:, :2])
    down_x, down_y = camera[:, 1] / np.linalg.norm(camera[:, 1])
    if facing > _IN_PROFILE:
        return
    if facing > -_IN_PROFILE and (down_y > _UPRIGHT or shows_face is None or shows_face(points)):
        return
    if abs(down_x) > abs(down_y):
        raise InputError("the landmarks are in y, x order; give each point as x, then y")
    if down_y < 0:
        raise InputError("the landmarks are upside down; y must count down from the top of the photo")
    raise InputError("the landmarks have left and right swapped; in iBUG order, point 0 is at the person's right ear")


@cache
def _face_prior() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean landmarks (68, 3), their modes at one standard deviation (K, 68, 3), and the covariance (136, 136) of
    what the modes don't explain: the camera's error, a sliding jaw, and noise.
    """
    head = load_head_model()
    anchors, weights = head.anchors[:LANDMARK_COUNT], head.anchor_weights[:LANDMARK_COUNT].astype(float)
    expressions = head.expression[:, anchors] * head.expression_spread[:, None, None, None]
    corners = np.concatenate([head.mean[None, anchors], head.identity[:, anchors], expressions])
    shapes = np.einsum("lk,mlkc->mlc", weights, corners)
    mean, modes = shapes[0], shapes[1:]
    affine = _CAMERA_SPREAD * np.column_stack([mean, np.full(LANDMARK_COUNT, np.ptp(mean))])
    covariance = affine @ affine.T + _POINT_NOISE_MM**2 * np.eye(LANDMARK_COUNT)
    steps_apart = np.subtract.outer(JAW, JAW) / _JAW_SLIDE_POINTS
    covariance[np.ix_(JAW, JAW)] += _JAW_SLIDE_MM**2 * np.exp(-(steps_apart**2) / 2)
    return mean, modes, np.kron(covariance, np.eye(2))
