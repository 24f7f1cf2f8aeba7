"""The order of a fit's unknowns: the camera's, the identity's, and the expressions. This needs no torch."""

import numpy as np

CAMERA_UNKNOWNS = 8  # rotation (3), log scale, translation (3) and inverse distance
EXPRESSION_COUNT = 52


def identity_precision(hessian: np.ndarray) -> np.ndarray:
    """The precision of all the unknowns (U, U) -> that of the identity (K, K), with the others marginalised out."""
    hessian, identity = hessian.astype(np.float64), slice(CAMERA_UNKNOWNS, -EXPRESSION_COUNT)
    others = np.delete(np.arange(len(hessian)), identity)
    coupling = hessian[others, identity]
    explained = coupling.T @ np.linalg.solve(hessian[np.ix_(others, others)], coupling)
    return hessian[identity, identity] - explained


def in_head_frame(hessian: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    """`hessian` (U, U), with the camera's rotation and translation along the head's axes instead of the crop's."""
    hessian = hessian.copy()
    for axes in (slice(0, 3), slice(4, 7)):
        hessian[axes] = rotation.T @ hessian[axes]
        hessian[:, axes] = hessian[:, axes] @ rotation
    return hessian
