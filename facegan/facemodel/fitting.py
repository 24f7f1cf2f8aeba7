"""Fitting the face model to landmarks under a scaled orthographic camera."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from facegan.facemodel.face import EXPRESSION_COUNT, FaceModel
from facegan.geometry.alignment import Similarity, small_motions, small_rotation

LANDMARK_NOISE_MM = 1.0
ITERATIONS, GUIDED_ITERATIONS = 6, 3
_BOUND_STIFFNESS = 1e5


class Fit(NamedTuple):
    pose: Similarity  # head frame to image frame; its scale is pixels per nominal millimetre
    coefficients: Tensor  # (B, K + 52)


class Guidance(NamedTuple):
    """What a network knows beyond the landmarks."""

    weights: Tensor  # (B, 68, 2 or 3): how many ordinary landmarks each coordinate is worth
    expected: Tensor  # (B, K + 52): the prior's mean


def fit_landmarks(model: FaceModel, landmarks: Tensor, rigid: bool = False, guidance: Guidance | None = None) -> Fit:
    """The most probable face for `landmarks`, (B, 68, 2) or (B, 68, 3), by Gauss-Newton.

    Expressions stay within 0 to 1. Without depth, the landmarks' mean depth is put at 0.
    `rigid` poses the average face. Landmarks that are not finite, or all in one place, give NaN.
    Gradients flow through the last step only, which at the solution is nearly all of them.
    """
    iterations = ITERATIONS if guidance is None else GUIDED_ITERATIONS
    weights, expected = guidance or (
        torch.ones_like(landmarks),
        landmarks.new_zeros(landmarks.shape[0], len(model.basis)),
    )
    axes, count = landmarks.shape[2], len(model.basis)
    is_expression = torch.arange(count, device=landmarks.device) >= count - EXPRESSION_COUNT
    identity = torch.eye(4 + count, device=landmarks.device)
    prior = (LANDMARK_NOISE_MM / model.spread) ** 2
    basis_by_axis = model.landmark_basis.permute(2, 0, 1).contiguous()  # turning it is then one wide product
    basis_by_axis = torch.zeros_like(basis_by_axis) if rigid else basis_by_axis
    weights, target = weights.mT, landmarks.mT  # (B, axes, 68), as the Jacobian's columns go
    shares = weights / weights.sum(2, keepdim=True)

    def improve(rotation: Tensor, scale: Tensor, coefficients: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        shape = model.landmarks(coefficients) @ rotation.mT
        modes = torch.tensordot(rotation[:, :axes], basis_by_axis, 1).transpose(1, 2)
        # Solving for the coefficients themselves, not a step, keeps the prior and the bounds simple.
        residual = target / scale[:, None, None] - (model.landmark_mean @ rotation.mT).mT[:, :axes]
        rows = torch.cat([small_motions(shape)[..., :axes].mT, modes, residual[:, None]], dim=1)
        # Taking out the weighted means leaves no translation to solve for.
        rows = ((rows - (rows * shares[:, None]).sum(3, keepdim=True)) * weights[:, None].sqrt()).flatten(2)
        products = rows[:, :-1] @ rows.mT
        too_high = is_expression & (coefficients > 1)
        outside = too_high | (is_expression & (coefficients < 0))
        hessian = products[..., :-1] + identity * pad(prior + _BOUND_STIFFNESS * outside, (4, 0))[:, None]
        pull = products[..., -1] + pad(prior * expected + _BOUND_STIFFNESS * too_high, (4, 0))
        solution = _solve(hessian, pull)
        return small_rotation(solution[:, :3]) @ rotation, scale * solution[:, 3].exp(), solution[:, 4:]

    with torch.no_grad():
        state = (*_starting_pose(model, landmarks), expected.detach())
        for _ in range(iterations - 1):
            state = improve(*state)
    rotation, scale, coefficients = improve(*state)

    coefficients = torch.where(is_expression, coefficients.clamp(0, 1), coefficients)
    turned = (scale[:, None, None] * model.landmarks(coefficients) @ rotation.mT).mT
    shift = ((target - turned[:, :axes]) * shares).sum(2)
    return Fit(Similarity(rotation, scale, torch.cat([shift, -turned[:, axes:].mean(2)], dim=1)), coefficients)


def _solve(hessian: Tensor, pull: Tensor) -> Tensor:
    """(B, N, N) positive definite, (B, N) -> (B, N)."""
    if torch.onnx.is_in_onnx_export():  # ONNX has no Cholesky factor; scaling keeps the plain inverse accurate
        sizes = (hessian * torch.eye(pull.shape[1])).sum(2).rsqrt()
        scaled = hessian * sizes[:, None] * sizes[..., None]
        inverse = torch.onnx.ops.symbolic(
            "com.microsoft::Inverse", [scaled], dtype=pull.dtype, shape=scaled.shape, version=1
        )
        return (inverse @ (pull * sizes)[..., None])[..., 0] * sizes
    factor = torch.linalg.cholesky_ex(hessian.detach()).L
    solution = torch.cholesky_solve(pull.detach()[..., None], factor)
    if hessian.requires_grad:  # a step of refinement has the solution's gradient, at far less cost than Cholesky's
        solution = solution + torch.cholesky_solve(pull[..., None] - hessian @ solution, factor)
    return solution[..., 0]


def _starting_pose(model: FaceModel, landmarks: Tensor) -> tuple[Tensor, Tensor]:
    """The rotation (B, 3, 3) and scale (B,) nearest to the best affine camera."""
    camera = (landmarks - landmarks.mean(1, keepdim=True))[..., :2].mT @ model.landmark_unmixing
    across, down = camera.unbind(1)
    normal = torch.linalg.cross(across, down)
    normal = normal / normal.norm(dim=1, keepdim=True)
    # Each row, and the other one turned a quarter onto it, sum to the polar factor's row.
    across = across + torch.linalg.cross(down, normal)
    length = across.norm(dim=1, keepdim=True)
    across = across / length
    return torch.stack([across, torch.linalg.cross(normal, across), normal], dim=1), length[:, 0] / 2
