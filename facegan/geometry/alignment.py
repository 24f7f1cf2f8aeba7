"""Similarity transforms between point sets."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor


class Similarity[Array: (Tensor, np.ndarray)](NamedTuple):
    """x -> scale · rotation · x + translation, for any leading batch shape."""

    rotation: Array  # (..., 3, 3)
    scale: Array  # (...,)
    translation: Array  # (..., 3)

    def apply(self, points: Array) -> Array:  # type: ignore[misc]
        """(..., N, 3) -> (..., N, 3)."""
        return points @ (self.scale[..., None, None] * self.rotation).mT + self.translation[..., None, :]

    def invert(self, points: Array) -> Array:  # type: ignore[misc]
        """(..., N, 3) -> (..., N, 3), undoing `apply`."""
        return (points - self.translation[..., None, :]) @ (self.rotation / self.scale[..., None, None])


NO_MOTION = Similarity(np.eye(3), np.array(1.0), np.zeros(3))


def fit_similarity(source: Tensor, target: Tensor) -> Similarity:
    """The least-squares similarity from `source` to `target`, both (..., N, 3). Never a mirror."""
    source_centre, target_centre = source.mean(-2, keepdim=True), target.mean(-2, keepdim=True)
    source, target = source - source_centre, target - target_centre
    covariance = target.mT @ source
    rotation = nearest_rotation(covariance)
    scale = (rotation * covariance).sum((-1, -2)) / source.square().sum((-1, -2))
    translation = target_centre - scale[..., None, None] * source_centre @ rotation.mT
    return Similarity(rotation, scale, translation.squeeze(-2))


def similarity_between(source: np.ndarray, target: np.ndarray) -> Similarity[np.ndarray]:
    """`fit_similarity` for arrays."""
    fitted = fit_similarity(torch.tensor(source, dtype=torch.float64), torch.tensor(target, dtype=torch.float64))
    return Similarity(*(part.numpy() for part in fitted))


def nearest_rotation(matrix: Tensor) -> Tensor:
    """(..., 3, 3) -> the closest rotation. A non-finite matrix, which SVD would raise on, gives NaN."""
    finite = matrix.isfinite().all(-1, keepdim=True).all(-2, keepdim=True)
    u, _, vh = torch.linalg.svd(torch.where(finite, matrix, 0))
    handedness = torch.linalg.det(u @ vh)[..., None, None]
    rotation = torch.cat([u[..., :2], u[..., 2:] * handedness], dim=-1) @ vh
    return torch.where(finite, rotation, torch.nan)


def small_motions(points: Tensor) -> Tensor:
    """(..., N, 3) -> (..., 4, N, 3): how points move per radian about x, y and z, and per unit of log scale."""
    x, y, z = points.unbind(-1)
    zero = torch.zeros_like(x)
    turns = [torch.stack(motion, dim=-1) for motion in ((zero, -z, y), (z, zero, -x), (-y, x, zero))]
    return torch.stack([*turns, points], dim=-3)


def small_rotation(turn: Tensor) -> Tensor:
    """(..., 3) radians about x, y and z -> (..., 3, 3): exactly a rotation, and that one to first order."""
    eye = torch.eye(3, dtype=turn.dtype, device=turn.device)
    cross = torch.linalg.cross(*torch.broadcast_tensors(eye, turn[..., None, :] / 2))
    return eye + 2 * (cross + cross @ cross) / (1 + turn.square().sum(-1)[..., None, None] / 4)
