"""One neutral face from many views of one person."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from facegan.errors import InputError, InputWarning
from facegan.facemodel.landmarks import LANDMARK_COUNT
from facegan.facemodel.unknowns import identity_precision
from facegan.inference.face import Face
from facegan.inference.identity import joint_identity

_LEAST_MATCH = -2  # a log likelihood ratio, which nearly every pair of one person's photos exceeds


def fuse_faces(faces: Sequence[Face]) -> Face:
    """One face with no expression, posed as in the most frontal of `faces`, which are views of one person."""
    if not faces:
        raise InputError("no face found")
    views = tuple(sorted(faces, key=lambda face: -face.pose.rotation[2, 2]))
    shares = np.array([face.error_mm**-2 for face in views])
    neutral = np.average([face.neutral for face in views], 0, shares)
    mean, identity = np.average([face.identity for face in views], 0, shares), _joint_identity(views)
    # What the graph blocks added to each view's fit is kept, as its mean.
    neutral = (neutral + np.tensordot(identity - mean, views[0].layout.identity_modes, 1)).astype(np.float32)
    return replace(
        views[0],
        shape=neutral,
        shape_landmarks=neutral[:LANDMARK_COUNT],
        weights=np.zeros_like(views[0].weights),
        identity=identity.astype(np.float32),
        views=views,
    )


def _joint_identity(views: Sequence[Face]) -> np.ndarray:
    precisions = np.array([identity_precision(face.hessian) for face in views])
    informations = np.einsum("vij,vj->vi", precisions, [face.identity for face in views])
    directions = np.array([face.pose.rotation[2] for face in views])
    return joint_identity(directions, precisions, informations, np.ones(len(views)))


def warn_of_strangers(faces: Sequence[Face], names: Sequence[str]) -> None:
    """Warn, naming them, of the `strangers` among `faces`."""
    if others := [name for name, is_stranger in zip(names, strangers(faces), strict=True) if is_stranger]:
        message = f"these photos don't seem to be of one person: the face in {', '.join(others)} has another shape"
        warnings.warn(message, InputWarning, stacklevel=4)


def strangers(faces: Sequence[Face]) -> np.ndarray:
    """(N,) bool: the `faces` whose shape matches none of the largest group of matching ones."""
    from scipy.sparse.csgraph import connected_components  # slow to import, and only fusing needs it

    if len(faces) < 2:
        return np.zeros(len(faces), bool)
    fits = [(face.identity, identity_precision(face.hessian)) for face in faces]
    matches = np.zeros((len(faces), len(faces)), bool)
    for first, second in combinations(range(len(faces)), 2):
        matches[first, second] = _match(*fits[first], *fits[second]) > _LEAST_MATCH
    groups = connected_components(matches, directed=False)[1]
    return groups != np.bincount(groups).argmax()


def _match(first: np.ndarray, of_first: np.ndarray, second: np.ndarray, of_second: np.ndarray) -> float:
    """The log likelihood ratio of one person to two, from two identities (K,) and their precisions (K, K)."""

    def log_partition(precision: np.ndarray, information: np.ndarray) -> float:
        return (information @ np.linalg.solve(precision, information) - np.linalg.slogdet(precision)[1]) / 2

    own = log_partition(of_first, of_first @ first) + log_partition(of_second, of_second @ second)
    return log_partition(of_first + of_second - np.eye(len(first)), of_first @ first + of_second @ second) - own
