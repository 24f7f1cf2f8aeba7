"""Fitting the face model to landmarks under a scaled orthographic camera."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from facegan.facemodel.face import EXPRESSION_COUNT, FaceModel
from facegan.geometry.alignment import Similarity, nearest_rotation, small_motions, small_rotation

LANDMARK_NOISE_MM = 1.0
ITERATIONS = 6
_BOUND_STIFFNESS = 1e5


class Fit(NamedTuple):
    pose: Similarity  # head frame to image frame; its scale is pixels per nominal millimetre
    coefficients: Tensor  # (B, K + 52)


@torch.no_grad()
def fit_landmarks(model: FaceModel, landmarks: Tensor, rigid: bool = False) -> Fit:
    """The most probable face for `landmarks`, (B, 68, 2) or (B, 68, 3), by Gauss-Newton.

    Expressions stay within 0 to 1. Without depth, the landmarks' mean depth is put at 0.
    `rigid` poses the average face. Landmarks that are not finite, or all in one place, give NaN.
    """
    batch, _, axes = landmarks.shape
    centre = landmarks.mean(1, keepdim=True)
    target = landmarks - centre
    rotation, scale = _starting_pose(model.landmark_mean, target)
    coefficients = landmarks.new_zeros(batch, len(model.basis))
    basis = model.landmark_basis - model.landmark_basis.mean(1, keepdim=True)
    is_expression = torch.arange(len(basis), device=basis.device) >= len(basis) - EXPRESSION_COUNT
    prior = (LANDMARK_NOISE_MM / model.spread) ** 2
    if rigid:
        basis = torch.zeros_like(basis)
    basis_by_axis = basis.permute(2, 0, 1).contiguous()  # turning it is then one wide product for the batch

    for _ in range(ITERATIONS):
        shape = model.landmarks(coefficients)
        shape = (shape - shape.mean(1, keepdim=True)) @ rotation.mT
        modes = torch.tensordot(rotation[:, :axes], basis_by_axis, 1).transpose(1, 2).flatten(2)
        jacobian = torch.cat([small_motions(shape)[..., :axes].mT.flatten(2), modes], dim=1)
        # Solving for the coefficients themselves, not a step, keeps the prior and the bounds simple.
        residual = (target / scale[:, None, None] - shape[..., :axes]).mT.flatten(1)
        residual = residual + (coefficients[:, None] @ modes)[:, 0]
        too_high = is_expression & (coefficients > 1)
        outside = too_high | (is_expression & (coefficients < 0))
        hessian = jacobian @ jacobian.mT + torch.diag_embed(pad(prior + _BOUND_STIFFNESS * outside, (4, 0)))
        pull = jacobian @ residual[..., None] + pad(_BOUND_STIFFNESS * too_high, (4, 0))[..., None]
        solution = torch.cholesky_solve(pull, torch.linalg.cholesky_ex(hessian).L)[..., 0]
        rotation, scale = small_rotation(solution[:, :3]) @ rotation, scale * solution[:, 3].exp()
        coefficients = solution[:, 4:]

    coefficients = torch.where(is_expression, coefficients.clamp(0, 1), coefficients)
    turned_centre = scale[:, None, None] * model.landmarks(coefficients).mean(1, keepdim=True) @ rotation.mT
    return Fit(Similarity(rotation, scale, (pad(centre, (0, 3 - axes)) - turned_centre)[:, 0]), coefficients)


def _starting_pose(mean: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """The rotation (B, 3, 3) and scale (B,) nearest to the best affine camera."""
    mean = mean - mean.mean(0)
    camera = target[..., :2].mT @ mean @ torch.linalg.inv(mean.T @ mean)
    rotation = nearest_rotation(pad(camera, (0, 0, 0, 1)))
    return rotation, (rotation[:, :2] * camera).sum((1, 2)) / 2
