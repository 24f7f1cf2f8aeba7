"""The linear face model on the face template's vertices, in torch."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from facegan.facemodel.head import HeadModel, load_head_model
from facegan.facemodel.landmarks import LANDMARK_COUNT
from facegan.facemodel.sliding_jaw import SlidingJaw
from facegan.facemodel.unknowns import EXPRESSION_COUNT as EXPRESSION_COUNT
from facegan.geometry.topology import subdivision_levels

LEVELS = 4


class FaceModel(nn.Module):
    """Faces in the head frame, in millimetres. Every level's vertices come first in the next level's.

    Its arrays are saved with a generator, so that a checkpoint doesn't depend on the installed head model.
    """

    mean: Tensor  # (S, 3) the head's vertices under the template
    basis: Tensor  # (K + 52, S, 3): identity modes, then expressions
    spread: Tensor  # (K + 52,) the prior's standard deviations
    anchors: Tensor  # (V, 3) indices into S
    anchor_weights: Tensor  # (V, 3)
    coarse_triangles: Tensor  # (F, 3)
    landmark_mean: Tensor  # (68, 3)
    landmark_basis: Tensor  # (K + 52, 68, 3)
    landmark_unmixing: Tensor  # (68, 3): from centred landmarks to the affine camera that best gives them
    coarse_mean: Tensor  # the mean and basis on the second level
    coarse_basis: Tensor

    def __init__(self, arrays: Mapping[str, np.ndarray], prefix: str = "") -> None:
        """`prefix` is what its keys start with in a larger module's state."""
        super().__init__()
        for name in ("mean", "basis", "spread", "anchors", "anchor_weights", "coarse_triangles"):
            self.register_buffer(name, torch.tensor(arrays[prefix + name]))
        self._is_template = bool((self.anchors == torch.arange(len(self.anchors))[:, None]).all())
        self.triangle_levels = subdivision_levels(arrays[prefix + "coarse_triangles"], LEVELS)
        for name, count in (("landmark", LANDMARK_COUNT), ("coarse", self.triangle_levels[1].max() + 1)):
            self.register_buffer(f"{name}_mean", self._on_template(self.mean, count), persistent=False)
            self.register_buffer(f"{name}_basis", self._on_template(self.basis, count).contiguous(), persistent=False)
        unmixing = torch.linalg.pinv(self.landmark_mean - self.landmark_mean.mean(0)).T
        self.register_buffer("landmark_unmixing", unmixing, persistent=False)

    @classmethod
    def embedded(cls) -> FaceModel:
        return cls.of_head(load_head_model())

    @classmethod
    def of_head(cls, head: HeadModel) -> FaceModel:
        support, anchors = np.unique(head.anchors, return_inverse=True)
        arrays = {
            "mean": head.mean[support],
            "basis": np.concatenate([head.identity, head.expression])[:, support],
            "spread": np.pad(head.expression_spread, (len(head.identity), 0), constant_values=1),
            "anchors": anchors.reshape(-1, 3),
            "anchor_weights": head.anchor_weights,
            "coarse_triangles": head.coarse_triangles,
        }
        return cls(arrays)

    def forward(self, coefficients: Tensor, count: int | None = None) -> Tensor:
        """(..., K + 52) -> the finest level, (..., V, 3), or its first `count` vertices."""
        if count and count <= len(self.coarse_mean):
            return (self.coarse_mean + torch.tensordot(coefficients, self.coarse_basis, 1))[..., :count, :]
        return self._on_template(self.mean + torch.tensordot(coefficients, self.basis, 1), count or len(self.anchors))

    def landmarks(self, coefficients: Tensor) -> Tensor:
        """(B, K + 52) -> (B, 68, 3)."""
        return self.landmark_mean + torch.tensordot(coefficients, self.landmark_basis, 1)

    def average(self) -> Tensor:
        """(V, 3)."""
        return self._on_template(self.mean, len(self.anchors))

    def modes(self) -> Tensor:
        """(K + 52, V, 3): the basis on the finest level."""
        return self._on_template(self.basis, len(self.anchors))

    @cached_property
    def sliding_jaw(self) -> SlidingJaw:
        """For annotations whose jaw may follow the silhouette."""
        return SlidingJaw(*(part.cpu().numpy() for part in (self.average(), self.modes(), self.spread)))

    def _on_template(self, values: Tensor, count: int) -> Tensor:
        if self._is_template:
            return values[..., :count, :]
        corners = zip(self.anchors[:count].T, self.anchor_weights[:count].T, strict=True)
        a, b, c = (values.index_select(-2, anchor) * weight[:, None] for anchor, weight in corners)
        return a + b + c
