"""The dense stage's feature maps: fine detail from the pixels, merged with context from the larger networks."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import dropout1d, interpolate

from facegan.networks.frozen_encoder import FEATURE_STEP

MASK_STRIDE = 4  # pixels; cell i of the finest map, and of the mask, is at pixel 4i
_STEM_CHANNELS = 16
_ENCODER_DROPOUT = 0.05  # of training photos, so that the pixels' branch learns to work alone too
_CHANNEL_DROPOUT = 0.1  # stored features aren't augmented, and could otherwise be learnt by heart


class Pyramid(NamedTuple):
    maps: list[Tensor]  # (B, C, H, W) at strides 4, 8 and 16
    head_logits: Tensor  # (B, H, W) at stride 4: whether the head itself shows, not hair, a hand or the background


def _convolution(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)
    )


class FeaturePyramid(nn.Module):
    def __init__(self, channels: Sequence[int], context_channels: int, encoder_channels: int) -> None:
        super().__init__()
        fine, middle, coarse = channels
        self.to_fine = nn.Sequential(_convolution(3, _STEM_CHANNELS, 2), _convolution(_STEM_CHANNELS, fine, 2))
        self.to_middle = _convolution(fine, middle, 2)
        self.from_context = nn.Conv2d(context_channels, coarse, 1)
        self.from_encoder = nn.Linear(encoder_channels, coarse) if encoder_channels else None
        self.coarse, self.middle, self.fine = (_convolution(width, width) for width in (coarse, middle, fine))
        self.down_to_middle, self.down_to_fine = nn.Conv2d(coarse, middle, 1), nn.Conv2d(middle, fine, 1)
        self.mask = nn.Conv2d(fine, 1, 1)
        self.to(memory_format=torch.channels_last)

    def forward(self, images: Tensor, context: Tensor, features: Tensor | None) -> Pyramid:
        """Normalised `images` (B, 3, S, S), the landmark head's map, and the frozen encoder's (B, H, W, C)."""
        fine = self.to_fine(images)
        middle, coarse = self.to_middle(fine), self.from_context(context)
        if self.from_encoder and features is not None:
            coarse = coarse + _resized(self._projected(features.to(coarse.dtype)), coarse)
        coarse = coarse + self.coarse(coarse)
        middle = self.middle(middle + _resized(self.down_to_middle(coarse), middle))
        fine = self.fine(fine + _resized(self.down_to_fine(middle), fine))
        return Pyramid([fine, middle, coarse], self.mask(fine)[:, 0].float())

    def _projected(self, features: Tensor) -> Tensor:
        assert self.from_encoder
        if self.training:
            kept = dropout1d(features.new_ones(len(features), features.shape[3], 1), _CHANNEL_DROPOUT)
            features = features * kept.mT[:, None]
        projected = self.from_encoder(features).permute(0, 3, 1, 2) * FEATURE_STEP
        if self.training:
            projected = projected * (torch.rand_like(projected[:, :1, :1, :1]) >= _ENCODER_DROPOUT)
        return projected


def _resized(maps: Tensor, like: Tensor) -> Tensor:
    return interpolate(maps, like.shape[2:], mode="bilinear", align_corners=True)
