"""Lays meshes over others inside a training step, where `fit_similarity`'s SVD would make the host wait for a GPU."""

import torch
from torch import Tensor

_SQUARINGS = 12  # a 4,096th power leaves only the leading eigenvector, even for a long and thin mesh


def superpose(meshes: Tensor, targets: Tensor) -> Tensor:
    """`meshes` (B, V, 3) under their least-squares similarity to `targets` (V, 3) or (B, V, 3).

    The gradient takes that similarity as a constant.
    """
    with torch.no_grad():
        centre, target_centre = meshes.mean(-2, keepdim=True), targets.mean(-2, keepdim=True)
        centred = meshes - centre
        covariance = (targets - target_centre).mT @ centred
        rotation = _best_rotation(covariance)
        scale = (rotation * covariance).sum((1, 2), keepdim=True) / centred.square().sum((1, 2), keepdim=True)
    return (meshes - centre) @ (scale * rotation).mT + target_centre


def _best_rotation(covariance: Tensor) -> Tensor:
    """(B, 3, 3) -> (B, 3, 3) by Horn's method: the quaternion is the leading eigenvector of a 4×4 matrix."""
    covariance = covariance / covariance.square().sum((1, 2), keepdim=True).sqrt()
    eye = torch.eye(3, dtype=covariance.dtype, device=covariance.device)
    trace, twist = (covariance * eye).sum((1, 2), keepdim=True), torch.linalg.cross(eye[None], covariance.mT).sum(1)
    # The eigenvalues lie within ±√3, so adding 2 makes the leading one the largest in size too.
    top = torch.cat([trace + 2, twist[:, None]], dim=2)
    power = torch.cat([top, torch.cat([twist[..., None], covariance + covariance.mT + (2 - trace) * eye], dim=2)], 1)
    for _ in range(_SQUARINGS):
        power = power @ power
        power = power / power.diagonal(dim1=1, dim2=2).sum(1)[:, None, None]
    # `power` is now the quaternion times its transpose, and the rotation is linear in that.
    turn = torch.linalg.cross(eye[None], power[:, :1, 1:])
    return (2 * power[:, :1, :1] - 1) * eye + 2 * (power[:, 1:, 1:] + turn)
