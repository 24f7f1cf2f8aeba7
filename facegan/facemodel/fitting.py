"""Fitting the face model to 68 landmarks, under a scaled orthographic camera."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from facegan.facemodel.face import EXPRESSION_COUNT, FaceModel
from facegan.facemodel.gauss_newton import Evidence, Posterior, Prior, Step, gauss_newton_step
from facegan.geometry.alignment import Similarity
from facegan.geometry.batch_camera import BatchCamera

LANDMARK_NOISE_MM = 1.0
ITERATIONS = 6
GUIDED_ITERATIONS = 3
FIXED = 1e9  # the precision of a prior that holds an unknown where it is
_BOUND_STIFFNESS = 1e5


class Fit(NamedTuple):
    pose: Similarity | BatchCamera  # head frame to image frame; its scale is pixels per nominal millimetre
    coefficients: Tensor  # (B, K + 52)


class Guidance(NamedTuple):
    """What a network knows beyond the landmarks."""

    weights: Tensor  # (B, 68, 2 or 3): how many ordinary landmarks each coordinate is worth
    expected: Tensor  # (B, K + 52): the prior's mean
    iterations: int = GUIDED_ITERATIONS


def fit_landmarks(model: FaceModel, landmarks: Tensor, rigid: bool = False, guidance: Guidance | None = None) -> Fit:
    """The most probable face for `landmarks`, (B, 68, 2) or (B, 68, 3), by Gauss-Newton.

    Expressions stay within 0 to 1. Without depth, the landmarks' mean depth is put at 0.
    `rigid` poses the average face. Landmarks that are not finite, or all in one place, give NaN.
    Gradients flow through the last step only, which at the solution is nearly all of them.
    """
    return fit_with_posterior(model, landmarks, rigid, guidance)[0]


def fit_with_posterior(
    model: FaceModel, landmarks: Tensor, rigid: bool = False, guidance: Guidance | None = None
) -> tuple[Fit, Posterior]:
    """`fit_landmarks`, and how surely the result is known."""
    axes, count = landmarks.shape[2], len(model.basis)
    unguided = torch.ones_like(landmarks), landmarks.new_zeros(landmarks.shape[0], count), ITERATIONS
    weights, expected, iterations = guidance or unguided
    is_expression = torch.arange(count, device=landmarks.device) >= count - EXPRESSION_COUNT
    precision = (LANDMARK_NOISE_MM / model.spread) ** 2 + FIXED * rigid

    def improve(camera: BatchCamera, coefficients: Tensor) -> Step:
        too_high = is_expression & (coefficients > 1)
        bounded = precision + _BOUND_STIFFNESS * (too_high | (is_expression & (coefficients < 0)))
        mean = (precision * expected + _BOUND_STIFFNESS * too_high) / bounded
        prior = Prior(pad(mean, (1, 0)), pad(bounded, (1, 0), value=FIXED))
        return gauss_newton_step(model, camera, coefficients, Evidence(landmarks, weights), prior)

    with torch.no_grad():
        rotation, scale = _starting_pose(model, landmarks)
        centre = pad(landmarks.mean(1), (0, 3 - axes))
        state = BatchCamera(rotation, scale, centre, torch.zeros_like(scale), centre[:, :2]), expected.detach()
        for _ in range(iterations - 1):
            state = improve(*state)[:2]
    (rotation, scale, *_), coefficients, posterior = improve(*state)

    coefficients = torch.zeros_like(coefficients) if rigid else within_bounds(coefficients)
    turned = scale[:, None, None] * model.landmarks(coefficients) @ rotation.mT
    shift = ((landmarks - turned[..., :axes]) * weights).sum(1) / weights.sum(1)
    pose = Similarity(rotation, scale, torch.cat([shift, -turned[..., axes:].mean(1)], dim=1))
    return Fit(pose, coefficients), posterior


def within_bounds(coefficients: Tensor) -> Tensor:
    """(B, K + 52), with the expressions clamped from 0 to 1."""
    return torch.cat([coefficients[:, :-EXPRESSION_COUNT], coefficients[:, -EXPRESSION_COUNT:].clamp(0, 1)], dim=1)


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
