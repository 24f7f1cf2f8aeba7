"""A crop and its landmarks in, a face mesh out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor, nn

from facegan.errors import InputError
from facegan.facemodel.face import LEVELS, FaceModel
from facegan.facemodel.fitting import Fit, Guidance, fit_with_posterior
from facegan.facemodel.gauss_newton import Posterior
from facegan.facemodel.landmarks import LANDMARK_COUNT
from facegan.landmarks.protocol import GIVEN_ERROR_MM
from facegan.networks.backbone import build_backbone
from facegan.networks.block import ReconstructionBlock
from facegan.networks.dense_stage import LEVEL, DenseResult, DenseStage, Given
from facegan.networks.landmark_fusion import FusedLandmarks, LandmarkFusion
from facegan.networks.landmark_head import LandmarkHead, PredictedLandmarks
from facegan.networks.normalisation import Normalise
from facegan.networks.settings import GeneratorSettings as GeneratorSettings
from facegan.networks.templates import TEMPLATES

_LANDMARK_WIDTH = 2 * 3 * LANDMARK_COUNT + 9


@dataclass(frozen=True)
class Reconstruction:
    """Meshes are in the head frame, in nominal millimetres; `fit.pose` takes them to the crop's pixels."""

    fit: Fit  # of the face model to the landmarks, or to the dense stage's points
    posterior: Posterior  # of that fit
    before: list[Tensor]  # (B, Vi, 3) as each block received it
    after: list[Tensor]  # (B, Vi, 3) as each block left it
    refine: Callable[[], Tensor]  # makes `finest`, which training doesn't need
    predicted: PredictedLandmarks | None = None  # these two only with a locator
    fused: FusedLandmarks | None = None
    dense: DenseResult | None = None

    @cached_property
    def finest(self) -> Tensor:
        """(B, V, 3) the result, on the template's finest level whatever the number of blocks."""
        return self.refine()

    @property
    def vertices(self) -> Tensor:
        """(B, V, 3) in the crop's image frame."""
        return self.fit.pose.apply(self.finest)


class Generator(nn.Module):
    middle: Tensor  # (3,) of the crop

    def __init__(self, settings: GeneratorSettings | None = None, face_model: FaceModel | None = None) -> None:
        super().__init__()
        self.settings = settings = settings or GeneratorSettings()
        self.face_model = face_model or FaceModel.embedded()
        self.template = TEMPLATES[settings.template](self.face_model)
        self.normalise = Normalise()
        self.downscale = 2 if settings.dense else 1  # the dense stage sees twice the backbone's resolution
        self.backbone = build_backbone(settings.backbone, settings.image_size // self.downscale)
        channels, evidence_width = self.backbone.channels, 0
        if settings.locator:
            self.locator = LandmarkHead(channels, settings.locator, len(self.face_model.basis))
            self.fusion = LandmarkFusion()
            channels = [*channels[:-1], settings.locator]
        if settings.dense:
            self.dense = DenseStage(self.face_model, settings)
            channels, evidence_width = settings.dense_channels[1:], settings.dense + 3
        self.blocks = nn.ModuleList()
        for level, width in enumerate(settings.widths[: settings.blocks]):
            rest = self.template.rest[: self.template.graph(level).vertex_count]
            self.blocks.append(
                ReconstructionBlock(
                    channels, _LANDMARK_WIDTH, width, rest, settings.octaves, settings.conv, evidence_width
                )
            )
        for part in self._frozen_parts():
            part.requires_grad_(False).eval()
        middle = (settings.image_size - 1) / 2
        self.register_buffer("middle", torch.tensor([middle, middle, 0]), persistent=False)

    def train(self, mode: bool = True) -> Generator:
        super().train(mode)
        for part in self._frozen_parts():
            part.eval()
        return self

    @property
    def triangles(self) -> Tensor:
        """(F, 3) of `Reconstruction.vertices`."""
        return self.template.graph(LEVELS - 1).triangles

    def forward(
        self,
        images: Tensor,
        landmarks: Tensor,
        mixed_precision: bool | torch.dtype = False,
        error_mm: Tensor | None = None,
        focal_px: Tensor | None = None,
        features: Tensor | None = None,
    ) -> Reconstruction:
        """`images` (B, 3, S, S) RGB crops, uint8 or floats from 0 to 1; `landmarks` (B, 68, 2) in their pixels.

        `error_mm` (B,) is how far off the landmarks may be, which a locator goes by; by default they are trusted.
        With `mixed_precision`, features are bfloat16, or the given type. Coordinates and sampling grids never are.
        A dense stage also takes `focal_px` (B,), in the crop's pixels and 0 where unknown, for a camera aimed at the
        crop's middle, and its frozen encoder's `features`, which it otherwise computes.
        """
        self._check(images, landmarks)
        feature_type = mixed_precision if isinstance(mixed_precision, torch.dtype) else torch.bfloat16
        low_precision = torch.autocast(images.device.type, feature_type, bool(mixed_precision), cache_enabled=True)
        images = self.normalise(images)
        with low_precision:
            maps = self.backbone(_halved(images) if self.settings.dense else images)
        error_mm = landmarks.new_full((landmarks.shape[0],), GIVEN_ERROR_MM) if error_mm is None else error_mm
        given = Given(landmarks, error_mm, torch.zeros_like(error_mm) if focal_px is None else focal_px)
        predicted = fused = guidance = dense = evidence = None
        if self.settings.locator:
            predicted = self.locator([part.float() for part in maps])
            fused = self.fusion(self.to_unit(landmarks), error_mm, predicted)
            landmarks, guidance = (
                self.from_unit(fused.points),
                Guidance(fused.weights, predicted.expected, self.settings.landmark_iterations),
            )
            maps = [*maps[:-1], predicted.features.to(maps[-1].dtype)]
        fit, posterior = fit_with_posterior(self.face_model, landmarks, guidance=guidance)
        if self.settings.dense:
            dense = self.dense(self.face_model, images, maps[-1], features, fit, given, low_precision)
            last, maps, posterior = dense.iterations[-1], dense.pyramid.maps[1:], dense.posterior
            fit, landmarks = last.fit, last.seen[:, :LANDMARK_COUNT]
            evidence = self.template.subdivide(dense.per_vertex, LEVEL, len(self.blocks) - 1)
        start = self.template.start(self.face_model, fit.coefficients, len(self.blocks) - 1)
        with torch.no_grad():
            described = self.describe(landmarks[..., :2], fit)

        before, after = [], []
        offsets = torch.zeros_like(start[:, : self.template.graph(0).vertex_count])
        for level, block in enumerate(self.blocks):
            vertices = start[:, : offsets.shape[1]] + offsets
            points = fit.pose.apply(vertices)[..., :2] / (self.settings.image_size - 1)
            own = None if evidence is None else evidence[:, : vertices.shape[1]]
            with low_precision:
                step = block(maps, described, vertices, points, self.template.graph(level), own)
            step = step * (self.settings.offset_mm / 2 ** min(level, LEVELS - 1))
            before.append(vertices)
            after.append(vertices + step)
            offsets = self.template.subdivide(offsets + step, level, level + 1)

        def refine() -> Tensor:
            detail = self.template.subdivide(offsets, len(self.blocks), LEVELS)
            return self.template.start(self.face_model, fit.coefficients) + detail

        return Reconstruction(fit, posterior, before, after, refine, predicted, fused, dense)

    def to_unit(self, points: Tensor) -> Tensor:
        """The crop's pixels (..., 2 or 3) -> -0.5 to 0.5 across it; depth is only scaled."""
        return (points - self.middle[: points.shape[-1]]) / (self.settings.image_size - self.downscale)

    def from_unit(self, points: Tensor) -> Tensor:
        return points * (self.settings.image_size - self.downscale) + self.middle[: points.shape[-1]]

    def describe(self, landmarks: Tensor, fit: Fit) -> Tensor:
        """(B, L), each about 1 in size: the landmarks against the average face and the fit, and the pose."""
        fitted = self.face_model.landmarks(fit.coefficients)
        given = fit.pose.invert(torch.cat([landmarks, fit.pose.apply(fitted)[..., 2:]], dim=-1))
        parts = [(given - self.face_model.landmark_mean) / 4, given - fitted, 4 * fit.pose.rotation]
        return torch.cat([part.flatten(1) for part in parts], dim=1)

    def _frozen_parts(self) -> list[nn.Module]:
        return [self.backbone, self.locator, self.fusion] if self.settings.freeze_first_stage else []

    def _check(self, images: Tensor, landmarks: Tensor) -> None:
        size = self.settings.image_size
        if images.shape[1:] != (3, size, size) or not (images.dtype == torch.uint8 or images.is_floating_point()):
            found = f"{images.dtype} {tuple(images.shape)}"
            raise InputError(f"images must be uint8 or float (B, 3, {size}, {size}), not {found}")
        if landmarks.shape != (images.shape[0], LANDMARK_COUNT, 2):
            raise InputError(f"landmarks must be ({len(images)}, 68, 2), not {tuple(landmarks.shape)}")


def _halved(images: Tensor) -> Tensor:
    """The mean of each 2×2 pixels. With three channels last, this is five times as fast as pooling."""
    rows = images[:, :, ::2] + images[:, :, 1::2]
    return (rows[..., ::2] + rows[..., 1::2]) / 4
