"""Images and shapes as users give them, turned into tensors without losing their gradients."""

import warnings
from typing import Any

import numpy as np
import torch
from torch import Tensor

from facegan.errors import InputError
from facegan.io.images import ImageLike, as_rgb


def as_image(image: ImageLike) -> Tensor:
    """(3, H, W): uint8, or floats from 0 to 1 where the image is a float tensor, which may need its gradient."""
    if isinstance(image, Tensor) and image.is_floating_point() and image.dim() in (2, 3):
        planes = image[None] if image.dim() == 2 else image.permute(2, 0, 1) if image.shape[2] <= 4 else image
        if len(planes) in (1, 3):
            return (planes / 255 if planes.max() >= 2 else planes).expand(3, -1, -1)
    with warnings.catch_warnings(action="ignore"):  # Pillow's arrays are read-only, and are only read here
        return torch.from_numpy(as_rgb(image)).permute(2, 0, 1)


def as_shapes(shapes: Any, like: Tensor, count: int | None = None) -> Tensor:
    """(N, 2) or (B, N, 2), of `like`'s type and device. `count` is the N expected."""
    if not isinstance(shapes, Tensor):
        parts = [part if isinstance(part, Tensor) else torch.from_numpy(np.array(part, float)) for part in shapes]
        if len(sizes := {tuple(part.shape) for part in parts}) != 1:
            raise InputError(f"all shapes must have the same points, and these are {sorted(sizes) or 'missing'}")
        shapes = torch.stack(parts)
    if shapes.dim() not in (2, 3) or not shapes.numel() or shapes.shape[-2:] != (count or shapes.shape[-2], 2):
        raise InputError(f"a shape must be ({count or 'N'}, 2), not {tuple(shapes.shape)}")
    if not (shapes.isfinite().all() and ((shapes.amax(-2) - shapes.amin(-2)).amax(-1) >= 2).all()):
        raise InputError("a shape must be finite, and in pixels, not in fractions of the image")
    return shapes.to(like)
