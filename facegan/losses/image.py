"""Agreement with the image: a mesh should lie over the same features that the person's other photos show."""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, grid_sample

_FINE_PX = 3  # the sides of the two box filters; what varies more slowly than the second is lighting
_COARSE_PX = 15
_CONTRAST_FLOOR = 1e-3  # a variance, which keeps a flat picture's noise small


def photometric(images: Tensor, vertices: Tensor, texture: Tensor) -> Tensor:
    """A robust mean difference between `detail` under `vertices` and `texture` (B, V), where that isn't NaN."""
    known = texture.isfinite()
    misses = (detail(images, vertices) - texture.nan_to_num()).square().log1p()
    return (misses * known).sum() / known.sum().clamp(min=1)


def detail(images: Tensor, points: Tensor) -> Tensor:
    """(B, V): band-passed log brightness of uint8 `images` (B, 3, S, S) at `points` (B, V, 2 or 3), of unit spread."""
    with torch.no_grad():
        brightness = (images.float().mean(1, keepdim=True) + 8).log()
        band = _blurred(brightness, _FINE_PX) - _blurred(brightness, _COARSE_PX)
    grid = points[:, :, None, :2] * (2 / (images.shape[3] - 1)) - 1
    values = grid_sample(band, grid, align_corners=True)[:, 0, :, 0]
    return values * (values.detach().var(1, keepdim=True) + _CONTRAST_FLOOR).rsqrt()


def _blurred(images: Tensor, side: int) -> Tensor:
    rows = avg_pool2d(images, (1, side), 1, (0, side // 2), count_include_pad=False)
    return avg_pool2d(rows, (side, 1), 1, (side // 2, 0), count_include_pad=False)
