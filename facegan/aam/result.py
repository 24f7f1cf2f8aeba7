"""What a fit gives."""

from dataclasses import dataclass, fields

import torch
from torch import Tensor


@dataclass(frozen=True)
class FitResult:
    """For one image. A batch's fields have one more axis, first, and indexing it gives one image's."""

    shape: Tensor  # (N, 2) in the image frame
    parameters: Tensor  # (K,) of the shape modes, in standard deviations
    texture: Tensor  # for each scale in turn: gain, bias, then the texture modes' parameters
    costs: Tensor  # (I,) before each iteration and at the end: the share of the contrast left unexplained
    pixel_confidence: Tensor  # (S, S) in the reference frame, from 0 to 1; 0 outside the shape
    point_confidence: Tensor  # (N,)
    visible: Tensor  # () the mean confidence of the pixels
    diverged: Tensor  # () whether the shape is too unlike any that the model was built from
    converged: Tensor  # () whether it hasn't diverged, has stopped moving, and explains the image

    def __getitem__(self, index: int) -> FitResult:
        return FitResult(*(getattr(self, field.name)[index] for field in fields(self)))

    @classmethod
    def joined(cls, batches: list[FitResult]) -> FitResult:
        """The batches as one."""
        return cls(*(torch.cat([getattr(batch, field.name) for batch in batches]) for field in fields(cls)))
