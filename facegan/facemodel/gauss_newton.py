"""One Gauss-Newton step of fitting the face model and a pinhole camera to any number of uncertain points."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from facegan.facemodel.face import FaceModel
from facegan.facemodel.unknowns import CAMERA_UNKNOWNS
from facegan.geometry.alignment import small_rotation
from facegan.geometry.batch_camera import BatchCamera

MM_PER_METRE = 1000
_DAMPING = 1e-6  # holds a camera's unknown that no point tells of, such as depth from 2D points
_BLOCK_UNKNOWNS = 35  # eliminated at once in ONNX, where inverting all of them takes three times as long


class Evidence(NamedTuple):
    """Where the template's first N vertices are seen. A is 2 for points without depth, and otherwise 3."""

    points: Tensor  # (B, N, A) in the image frame
    weights: Tensor  # (B, N, A) inverse variances along `axes`, per square millimetre
    axes: Tensor | None = None  # (B, N, A, A) whose rows are unit vectors; by default the image frame's own


class Prior(NamedTuple):
    """Independent Gaussians over the inverse distance, per metre, and then the K + 52 coefficients."""

    mean: Tensor  # (B, 1 + K + 52)
    precision: Tensor  # (B, 1 + K + 52)


class Posterior(NamedTuple):
    """How surely the U unknowns are known: the camera's, and then the coefficients."""

    hessian: Tensor  # (B, U, U) their precision, without gradients
    times: Callable[[Tensor], Tensor]  # (B, U, M) -> the Hessian times that, with gradients


class Step(NamedTuple):
    camera: BatchCamera
    coefficients: Tensor  # (B, K + 52), not held to any bounds
    posterior: Posterior


def gauss_newton_step(
    model: FaceModel, camera: BatchCamera, coefficients: Tensor, evidence: Evidence, prior: Prior
) -> Step:
    """Improve `camera` and `coefficients` (B, K + 52). Gradients reach the evidence and the prior only."""
    camera, coefficients = camera.detach(), coefficients.detach()
    count, axes = evidence.points.shape[1:]
    shape = model(coefficients, count)
    residuals = (evidence.points - camera.apply(shape)[..., :axes]) / camera.scale[:, None, None]
    if evidence.axes is not None:
        residuals = (evidence.axes * residuals[:, :, None]).sum(3)
    jacobian = _jacobian(model, camera, shape, axes, evidence.axes)
    residuals, weights = residuals.flatten(1)[..., None], evidence.weights.flatten(1)[..., None]
    now = torch.cat([camera.inverse_distance[:, None] * MM_PER_METRE, coefficients], dim=1)
    free = (CAMERA_UNKNOWNS - 1, 0)
    precision, offset = pad(prior.precision, free, value=_DAMPING)[..., None], pad(prior.mean - now, free)[..., None]

    def downhill(residuals: Tensor, offset: Tensor) -> Tensor:
        return ((weights * residuals).mT @ jacobian).mT + precision * offset

    def times(directions: Tensor) -> Tensor:
        return downhill(jacobian @ directions, directions)

    with torch.no_grad():
        hessian = (jacobian * weights).mT @ jacobian + precision * torch.eye(jacobian.shape[2], device=shape.device)
        solve = _solver(hessian)
        step = solve(downhill(residuals, offset))
    if torch.is_grad_enabled():  # a round of iterative refinement has the solution's gradient, at little cost
        step = step + solve(downhill(residuals - jacobian @ step, offset - step))

    turn, growth, shift, nearness, change = step[..., 0].split([3, 1, 3, 1, coefficients.shape[1]], dim=1)
    moved = BatchCamera(
        small_rotation(turn) @ camera.rotation,
        camera.scale * growth[:, 0].exp(),
        camera.translation + shift * camera.scale[:, None],
        camera.inverse_distance + nearness[:, 0] / MM_PER_METRE,
        camera.principal_point,
    )
    return Step(moved, coefficients + change, Posterior(hessian, times))


def _jacobian(model: FaceModel, camera: BatchCamera, shape: Tensor, axes: int, along: Tensor | None) -> Tensor:
    """(B, N·A, U): how far each point of `shape` (B, N, 3) moves in the image, in millimetres, per unknown."""
    # Until the last lines the points are the last axis, (B, A, 3, N), since loops over a last axis of 3 are slow.
    turned, eye = (camera.rotation @ shape.mT)[:, None], torch.eye(3, device=shape.device)[..., None]
    along = eye[None, :axes] if along is None else pad(along.permute(0, 2, 3, 1), (0, 0, 0, 3 - axes))
    depths, inverse_distance = turned[:, :, 2:], camera.inverse_distance[:, None, None, None]
    magnification = 1 / (1 + depths * inverse_distance)
    off_axis = (camera.translation[:, :2] - camera.principal_point) / camera.scale[:, None]
    from_axis = (along[:, :, :2] * (turned[:, :, :2] + off_axis[:, None, :, None])).sum(2, keepdim=True)
    shrinking = -from_axis * magnification**2
    by_shift = along * torch.cat([magnification, magnification, torch.ones_like(depths)], dim=2)
    by_point = by_shift + shrinking * inverse_distance * eye[2]  # per millimetre along the camera's axes
    by_turn = torch.linalg.cross(turned, by_point, dim=2)
    by_growth = (by_shift * turned).sum(2, keepdim=True)
    by_camera = torch.cat([by_turn, by_growth, by_shift, shrinking * depths / MM_PER_METRE], dim=2)
    in_head = (camera.rotation.mT[:, None] @ by_point).permute(0, 3, 1, 2)
    basis = model.coarse_basis[:, : shape.shape[1]].permute(1, 2, 0)
    # einsum saves torch a copy of the basis for each face, and costs ONNX Runtime one.
    is_export = torch.onnx.is_in_onnx_export()
    by_coefficients = in_head @ basis if is_export else torch.einsum("bnac,nck->bnak", in_head, basis)
    return torch.cat([by_camera.permute(0, 3, 1, 2), by_coefficients], dim=3).flatten(1, 2)


def _solver(hessian: Tensor) -> Callable[[Tensor], Tensor]:
    """`hessian` (B, U, U) is positive definite. The result takes (B, U, 1) to its inverse times that."""
    if torch.onnx.is_in_onnx_export():  # ONNX has no Cholesky factor; scaling keeps plain inverses accurate
        sizes = hessian.flatten(1)[:, :: hessian.shape[1] + 1, None].rsqrt()
        return lambda values: _solve_by_blocks(torch.cat([hessian * sizes.mT, values], dim=2) * sizes) * sizes
    factor = torch.linalg.cholesky_ex(hessian).L
    return lambda values: torch.cholesky_solve(values, factor)


def _solve_by_blocks(system: Tensor) -> Tensor:
    """The augmented matrix (B, U, U + 1) -> its solution (B, U, 1), by block elimination, for ONNX."""
    size = min(_BLOCK_UNKNOWNS, system.shape[1])
    pivot = system[:, :size, :size]
    inverse = torch.onnx.ops.symbolic(
        "com.microsoft::Inverse", [pivot], dtype=pivot.dtype, shape=pivot.shape, version=1
    )
    reduced = inverse @ system[:, :size, size:]
    if size == system.shape[1]:
        return reduced
    rest = _solve_by_blocks(system[:, size:, size:] - system[:, size:, :size] @ reduced)
    return torch.cat([reduced[..., -1:] - reduced[..., :-1] @ rest, rest], dim=1)
