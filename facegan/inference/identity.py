"""One person's identity from many views, and a view's expression and pose once that identity is known."""

from dataclasses import replace

import numpy as np

from facegan.facemodel.landmarks import LANDMARK_COUNT
from facegan.facemodel.unknowns import CAMERA_UNKNOWNS, EXPRESSION_COUNT
from facegan.inference.face import Face

_SAME_VIEW_DEGREES = 25  # views this near each other share most of their errors


def joint_identity(
    directions: np.ndarray, precisions: np.ndarray, informations: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """(K,): the most probable identity, given N views.

    Each view's fit is a Gaussian posterior, from which its own pose and expression are marginalised. Their product,
    with the unit prior counted once, is the joint fit's. A profile then decides depth, and a frontal view width.

    Args:
        directions: (N, 3) unit vectors along which the head was seen.
        precisions: (N, K, K) of each view's identity.
        informations: (N, K) those times the identity.
        shares: (N,) how much each counts beside others from the same direction, which together count once.
    """
    apart = np.degrees(np.arccos((directions @ directions.T).clip(-1, 1)))
    worth = shares / (np.exp(-((apart / _SAME_VIEW_DEGREES) ** 2)) @ shares)
    precision = np.tensordot(worth, precisions, 1) + (1 - worth.sum()) * np.eye(precisions.shape[1])
    return np.linalg.solve(precision, worth @ informations)


def with_identity(face: Face, identity: np.ndarray, neutral: np.ndarray) -> Face:
    """`face` with the expression and pose that best explain its photo, if the person's `identity` (K,) is this.

    `neutral` (V, 3) is their shape at rest. What one photo put down to identity, such as a narrow mouth, then goes to
    the expression in full.
    """
    from scipy.spatial.transform import Rotation  # slow to import, and one photo doesn't come here

    pose, (turn, growth, shift, change) = face.pose, np.split(_conditional_step(face, identity), [3, 4, 7])
    weights, zoom = (face.weights + change).clip(0, 1).astype(np.float32), float(np.exp(growth[0]))
    moved = replace(
        pose,
        rotation=pose.rotation @ Rotation.from_rotvec(turn).as_matrix(),
        scale=pose.scale * zoom,
        translation=pose.translation + pose.scale * pose.rotation @ shift,
        inverse_distance=pose.inverse_distance * zoom,  # the focal length stays
    )
    shape = neutral + np.tensordot(weights, face.layout.morphs, 1)
    return replace(
        face,
        shape=shape,
        shape_landmarks=shape[:LANDMARK_COUNT],
        pose=moved,
        weights=weights,
        identity=identity.astype(np.float32),
        alone=face,
    )


def _conditional_step(face: Face, identity: np.ndarray) -> np.ndarray:
    """(7 + 52,): the change in the pose and the expressions. The camera's distance stays."""
    hessian = face.hessian.astype(np.float64)
    free = np.r_[: CAMERA_UNKNOWNS - 1, len(hessian) - EXPRESSION_COUNT : len(hessian)]
    own = hessian[np.ix_(free, free)]
    pull = hessian[free, CAMERA_UNKNOWNS:-EXPRESSION_COUNT] @ (face.identity - identity)
    step = np.linalg.solve(own, pull)
    # Expressions that would leave their range are held at its end, so that the pose doesn't count on them.
    wanted = face.weights + step[-EXPRESSION_COUNT:]
    step[-EXPRESSION_COUNT:] = wanted.clip(0, 1) - face.weights
    loose = np.r_[np.ones(CAMERA_UNKNOWNS - 1, bool), (wanted >= 0) & (wanted <= 1)]
    step[loose] += np.linalg.solve(own[np.ix_(loose, loose)], (pull - own @ step)[loose])
    return step
