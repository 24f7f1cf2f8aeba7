"""The texture model at one scale."""

import torch
from torch import Tensor, nn

from facegan.aam.components import principal_components
from facegan.aam.reference import ReferenceFrame
from facegan.errors import InputError

GAIN_AND_BIAS = 2  # textures at the start of the basis
_MODES_PER_PIXEL_OF_SIDE = 2  # more would explain away misalignment


class Appearance(nn.Module):
    """A linear model of textures in a reference frame."""

    spread: Tensor  # (M,) the modes' standard deviations, at a gain of 1
    residuals: Tensor | None  # (partitions, 3, C·P): see `facegan.aam.occlusion`

    def __init__(self, frame: ReferenceFrame, basis: Tensor, spread: Tensor, residuals: Tensor | None = None) -> None:
        """`basis` (2 + M, C·P) is orthonormal: the mean texture, a constant one, then the modes."""
        super().__init__()
        self.frame, self.basis = frame, nn.Parameter(basis, requires_grad=False)
        self.register_buffer("spread", spread)
        self.register_buffer("residuals", residuals)

    @classmethod
    def build(cls, frame: ReferenceFrame, textures: Tensor, keep: float) -> Appearance:
        """`textures` (B, C·P). Each one's bias and contrast are taken out, so that the modes hold neither."""
        textures = textures - textures.mean(1, keepdim=True)
        contrast = textures.norm(dim=1, keepdim=True)
        if contrast.min() < 1e-4:
            raise InputError(f"image {int(contrast.argmin())}, counted from 0, is blank under its landmarks")
        textures = textures / contrast
        mean = nn.functional.normalize(textures.mean(0), dim=0)
        gains = textures @ mean
        modes, spread = principal_components(
            textures - gains[:, None] * mean, keep, "texture_modes", _MODES_PER_PIXEL_OF_SIDE * frame.size
        )
        constant = torch.full_like(mean, len(mean) ** -0.5)
        return cls(frame, torch.cat([torch.stack([mean, constant]), modes]), spread / gains.mean())
