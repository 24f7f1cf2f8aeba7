"""Refines a landmark fit with hundreds of uncertain points, and gives it a pinhole camera."""

from contextlib import AbstractContextManager
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import grid_sample, normalize, pad

from facegan.facemodel.face import EXPRESSION_COUNT, FaceModel
from facegan.facemodel.fitting import FIXED, Fit, within_bounds
from facegan.facemodel.gauss_newton import MM_PER_METRE, Evidence, Posterior, Prior, gauss_newton_step
from facegan.facemodel.landmarks import LANDMARK_COUNT
from facegan.geometry.alignment import small_rotation
from facegan.geometry.batch_camera import BatchCamera
from facegan.geometry.graph import MeshGraph
from facegan.networks.evidence_head import EvidenceHead
from facegan.networks.feature_pyramid import MASK_STRIDE, FeaturePyramid, Pyramid
from facegan.networks.frozen_encoder import FrozenEncoder
from facegan.networks.settings import GeneratorSettings
from facegan.networks.vertex_alignment import sample_table

LEVEL = 1  # of the template, whose vertices are the points
# Where the photo is sampled along a line across each vertex, which places an edge to a fraction of a pixel.
_TAPS_PX = (-7, -4.5, -2.7, -1.5, -0.5, 0.5, 1.5, 2.7, 4.5, 7)
_GEOMETRY_INPUTS = 14
_VERTEX_OUTPUTS = (3, 3, 2, 3, 3, 1)  # offsets in the image frame, the head frame and the axes; error; weight; a gate
_USUAL_NEARNESS = 0.7  # the inverse distance of a camera that nothing is known of, per metre
_NEARNESS_LIMITS = (0.05, 6.0)


class Given(NamedTuple):
    """What came in with the crop."""

    landmarks: Tensor  # (B, 68, 2)
    error_mm: Tensor  # (B,)
    focal_px: Tensor  # (B,) in the crop's pixels, and 0 where it isn't known


class DenseIteration(NamedTuple):
    seen: Tensor  # (B, N, 3) where the network sees each point, in the image frame
    axes: Tensor  # (B, N, 3, 3) rows: across the outline or a crease, along it, and depth
    log_error: Tensor  # (B, N, 3) of the expected error along each of those, in millimetres
    prior: Prior
    fit: Fit
    unbounded: Tensor  # (B, K + 52) the fit's coefficients, before its expressions were clamped


class DenseResult(NamedTuple):
    start: Fit  # to the 68 landmarks
    iterations: list[DenseIteration]
    pyramid: Pyramid
    per_vertex: Tensor  # (B, N, width + 3) for the graph blocks: features, and what the fit left unexplained
    posterior: Posterior


class DenseStage(nn.Module):
    """Each iteration samples the photo at the mesh's vertices, predicts their true places, and takes a fitting step."""

    taps: Tensor  # (4, 2 · taps): from a line's point and direction to the x and y of each tap on it

    def __init__(self, model: FaceModel, settings: GeneratorSettings) -> None:
        super().__init__()
        self.settings, self.graph = settings, MeshGraph(model.triangle_levels[LEVEL])
        self.encoder = FrozenEncoder(settings.encoder) if settings.encoder else None
        self.pyramid = FeaturePyramid(
            settings.dense_channels, settings.locator, self.encoder.channels if self.encoder else 0
        )
        count, coefficients = self.graph.vertex_count, len(model.basis)
        inputs = sum(settings.dense_channels) + 3 * len(_TAPS_PX) + _GEOMETRY_INPUTS
        self.head = EvidenceHead(
            count, settings.dense, inputs, 13 + coefficients, sum(_VERTEX_OUTPUTS), 2 * (1 + coefficients)
        )
        self.head.spread_regions(model.average()[:count])
        along_line = torch.tensor([[1.0] * len(_TAPS_PX), _TAPS_PX])
        self.register_buffer("taps", torch.kron(along_line, torch.eye(2)), persistent=False)

    def forward(
        self,
        model: FaceModel,
        images: Tensor,
        context: Tensor,
        features: Tensor | None,
        start: Fit,
        given: Given,
        autocast: AbstractContextManager,
    ) -> DenseResult:
        """Refine the landmark fit `start`.

        Args:
            model: the face model.
            images: (B, 3, S, S) normalised crops.
            context: the landmark head's feature map.
            features: the frozen encoder's, if they were stored.
            start: the fit to 68 landmarks.
            given: what came in with the crops.
            autocast: the precision that the networks run in.
        """
        with autocast:
            features = self.encoder(images) if self.encoder and features is None else features
            pyramid = self.pyramid(images, context, features)
        tables = [maps.permute(0, 2, 3, 1).flatten(1, 2) for maps in pyramid.maps]
        camera, coefficients = self._starting_state(start, given, images.shape[3])
        temperature = self.settings.temperature if self.settings.temper_in_training or not self.training else 1
        iterations = []
        for index in range(self.settings.dense_iterations):
            with torch.no_grad():
                points, axes, geometry = self._describe(model, camera, coefficients, given, images)
                known, nearness = (given.focal_px > 0).float(), camera.inverse_distance * MM_PER_METRE
                flags = torch.stack([nearness, known, known * nearness, torch.full_like(known, min(index, 1))], dim=1)
                face = torch.cat([2 * camera.rotation.flatten(1), flags, coefficients], dim=1)
                places = points[..., :2].transpose(0, 1) / (MASK_STRIDE * (pyramid.maps[0].shape[3] - 1))
            sizes = [(maps.shape[2], maps.shape[3]) for maps in pyramid.maps]
            sampled = [sample_table(table, [size], places) for table, size in zip(tables, sizes, strict=True)]
            with autocast:
                inputs = torch.cat([*sampled, geometry.transpose(0, 1).to(sampled[0].dtype)], dim=2)
                outputs = self.head(inputs, face, self.graph)
            offset, in_head, along, log_error, log_weight, gate = outputs.per_vertex.split(_VERTEX_OUTPUTS, dim=2)
            offset = offset + in_head @ camera.rotation.mT + (along[..., None] * axes[..., :2, :]).sum(2)
            seen, log_error = points + offset * camera.scale[:, None, None], log_error / 2 + 0.5
            # Neighbours share their errors, so a point counts for less than its own error would have it.
            weights = (log_weight / 2 - 2 * log_error.detach() - 1.5).clamp(-9, 4).exp()
            prior = _prior(model, outputs.per_face, camera, given)
            prior = _tempered(prior, temperature)
            step = gauss_newton_step(
                model, camera, coefficients, _with_given(Evidence(seen, weights, axes), given, gate), prior
            )
            fit = Fit(_with_focal_length(step.camera, given), within_bounds(step.coefficients))
            iterations.append(DenseIteration(seen, axes, log_error, prior, fit, step.coefficients))
            camera, coefficients = fit.pose.detach(), fit.coefficients.detach()  # type: ignore[union-attr]
        unexplained = camera.invert(seen.detach()) - model(coefficients, seen.shape[1])
        per_vertex = torch.cat([outputs.features, unexplained.to(outputs.features.dtype)], dim=2)
        posterior = Posterior(step.posterior.hessian / temperature, lambda v: step.posterior.times(v) / temperature)
        return DenseResult(start, iterations, pyramid, per_vertex, posterior)

    def _starting_state(self, start: Fit, given: Given, size: int) -> tuple[BatchCamera, Tensor]:
        rotation, scale, translation = (part.detach() for part in start.pose[:3])
        coefficients = start.coefficients.detach()
        if self.training:  # the first stage is further off on photos than on renders
            amount = 1.5 * torch.rand_like(scale)[:, None]
            rotation = small_rotation(0.04 * amount * torch.randn_like(translation)) @ rotation
            translation = translation + amount * scale[:, None] * pad(torch.randn_like(translation[:, :2]), (0, 1))
            spread = torch.full_like(coefficients, 0.35)
            spread[:, -EXPRESSION_COUNT:] = 0.08
            coefficients = within_bounds(coefficients + amount * spread * torch.randn_like(coefficients))
        middle = torch.full_like(translation[:, :2], (size - 1) / 2)
        camera = BatchCamera(
            rotation, scale, translation, torch.full_like(scale, _USUAL_NEARNESS / MM_PER_METRE), middle
        )
        return _with_focal_length(camera, given), coefficients

    def _describe(
        self, model: FaceModel, camera: BatchCamera, coefficients: Tensor, given: Given, images: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The mesh's points (B, N, 3) in the image frame, their axes, and the inputs that need no learnt features."""
        shape = model(coefficients, self.graph.vertex_count)
        points, normals = camera.apply(shape), self.graph.normals(shape) @ camera.rotation.mT
        # At the outline this is the normal. Where skin faces the camera it is downward, across the lids and lips.
        across = normalize(normals[..., :2] + 0.5 * normals[..., 2:].square() * camera.rotation[:, None, :2, 1], dim=2)
        along = torch.cat([-across[..., 1:], across[..., :1]], dim=2)
        axes = pad(torch.stack([across, along], dim=2), (0, 1, 0, 1)) + torch.eye(3, device=shape.device)[2].diag()

        size, lines = images.shape[3], torch.cat([points[..., :2], across], dim=2)
        places = (lines @ self.taps).unflatten(2, (-1, 2))  # (B, N, taps, 2) in pixels
        # Clamping stands in for padding_mode="border", with which ONNX Runtime is four times as slow.
        grid = places.clamp(0, size - 1) * (2 / size) + (1 / size - 1)
        taps = grid_sample(images, grid, align_corners=False).permute(0, 2, 1, 3)
        taps = (taps - taps.mean(3, keepdim=True)).flatten(2)
        taps = taps * (taps.square().mean(2, keepdim=True) + 0.01).rsqrt()

        gaps = (given.landmarks - points[:, :LANDMARK_COUNT, :2]) / camera.scale[:, None, None]
        gaps = (axes[:, :LANDMARK_COUNT, :2, :2] * gaps[:, :, None]).sum(3)
        trust = (1 / given.error_mm)[:, None, None].expand(-1, LANDMARK_COUNT, 1)
        hints = torch.cat(
            [3 * (gaps / 6).tanh() * trust.clamp(max=1), trust, (gaps.norm(dim=2, keepdim=True) / 4).tanh()], dim=2
        )
        departure = (shape - model.coarse_mean) @ camera.rotation.mT / 3
        parts = [
            taps,
            2 * normals,
            across,
            departure,
            places[:, :, 0] * (2 / (size - 1)) - 1,
            pad(hints, (0, 0, 0, shape.shape[1] - LANDMARK_COUNT)),
        ]
        return points, axes, torch.cat(parts, dim=2)


def _prior(model: FaceModel, outputs: Tensor, camera: BatchCamera, given: Given) -> Prior:
    sizes = [1, len(model.basis) - EXPRESSION_COUNT, EXPRESSION_COUNT]
    (nearness, identity, expression), sureness = outputs[:, : sum(sizes)].split(sizes, dim=1), outputs[:, sum(sizes) :]
    of_nearness, of_identity, of_expression = (sureness / 2).clamp(-6, 6).exp().split(sizes, dim=1)
    known = given.focal_px[:, None] > 0
    nearness = _USUAL_NEARNESS * (nearness / 2).clamp(-3, 3).exp()
    nearness = torch.where(known, camera.inverse_distance[:, None] * MM_PER_METRE, nearness)
    mean = [nearness, identity / 4, (expression - 2.5).sigmoid()]
    precision = [torch.where(known, FIXED, 4 * of_nearness), 1 + of_identity / 2, 100 * of_expression]
    return Prior(torch.cat(mean, dim=1), torch.cat(precision, dim=1))


def _tempered(prior: Prior, temperature: float) -> Prior:
    """`prior`, with more pull toward the average identity. On expressions it would keep shut eyes half open."""
    extra = pad(torch.full_like(prior.precision[:, 1:-EXPRESSION_COUNT], temperature - 1), (1, EXPRESSION_COUNT))
    return Prior(prior.mean * prior.precision / (prior.precision + extra), prior.precision + extra)


def _with_given(evidence: Evidence, given: Given, gate: Tensor) -> Evidence:
    """`evidence` with the given landmarks averaged in, by their stated error and the network's `gate` (B, N, 1)."""
    points, weights, axes = evidence
    assert axes is not None
    rest = points.shape[1] - LANDMARK_COUNT
    theirs = (gate[:, :LANDMARK_COUNT] / 2).clamp(-8, 4).exp() / given.error_mm[:, None, None] ** 4
    theirs = pad(theirs.expand(-1, -1, 2), (0, 1, 0, rest))
    gaps = pad(given.landmarks - points[:, :LANDMARK_COUNT, :2], (0, 1, 0, rest))
    shift = (axes * gaps[:, :, None]).sum(3) * theirs / (weights + theirs)
    return Evidence(points + (shift[..., None] * axes).sum(2), weights + theirs, axes)


def _with_focal_length(camera: BatchCamera, given: Given) -> BatchCamera:
    """A known focal length fixes the distance. An estimated distance is kept within what cameras can do."""
    estimated = camera.inverse_distance.clamp(*(limit / MM_PER_METRE for limit in _NEARNESS_LIMITS))
    known = camera.scale / given.focal_px.clamp(min=1)
    return camera._replace(inverse_distance=torch.where(given.focal_px > 0, known, estimated))
