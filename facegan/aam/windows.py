"""Windows: the square round a shape, rotated and scaled to the model's frame, in which features are computed."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import grid_sample, interpolate, pad

REACH = 0.8  # from the shape's centroid to the window's edge, in units of its longer side
_MARGIN = 3  # reduced pixels round a window, for the filter and the interpolation
_ROUNDING = 0.25  # added to the zoom before it is rounded down to a whole reduction factor


class ImageBatch(NamedTuple):
    """Images in one tensor, so that a GPU cuts all their windows at once."""

    pixels: Tensor  # (U, 3, H, W) from 0 to 1, padded to the largest
    sizes: Tensor  # (U, 2): each one's own width and height

    @classmethod
    def of(cls, images: Sequence[Tensor] | Tensor, like: Tensor) -> ImageBatch:
        """`images` are (3, H, W) each, as `as_image` gives them. They take the type and device of `like`."""

        def uploaded(image: Tensor) -> Tensor:
            pixels = image.to(like.device, non_blocking=True).to(like.dtype)
            return pixels if image.is_floating_point() else pixels / 255

        sizes = [
            (image.shape[-1], image.shape[-2])
            for image in ([images] * len(images) if isinstance(images, Tensor) else images)
        ]
        if isinstance(images, Tensor):
            pixels = uploaded(images)
        else:
            width, height = map(max, zip(*sizes, strict=True))
            pixels = torch.stack(
                [pad(uploaded(own), (0, width - own.shape[2], 0, height - own.shape[1])) for own in images]
            )
        return cls(pixels, torch.tensor(sizes, dtype=like.dtype, device="cpu").to(like.device, non_blocking=True))


Images = Sequence[Tensor] | Tensor | ImageBatch


def cut_windows(images: Images, scale_rotation: Tensor, translation: Tensor, size: int) -> Tensor:
    """Resample images in the model's frame. A large face is low-pass filtered first, so that it doesn't alias.

    Args:
        images: U images (3, H, W). Each gives B / U windows, one after another. An `ImageBatch` is cut in one pass,
            with no loop and no synchronisation. Otherwise only the pixels under each window are read, which is far
            quicker on a CPU. Both give the same result.
        scale_rotation: (B, 1) complex: from the model's units to pixels.
        translation: (B, 1) complex: each window's centre in its image.
        size: the window's pixels to one unit of the model.

    Returns:
        (B, 3, S, S) from 0 to 1.
    """
    real = scale_rotation.real
    steps = torch.linspace(-REACH, REACH, round(2 * REACH * size) + 1, dtype=real.dtype, device=real.device)
    grids = scale_rotation[..., None] * torch.complex(steps, steps[:, None]) + translation[..., None]
    if isinstance(images, ImageBatch):
        return _cut_batch(images, grids, scale_rotation.detach(), translation.detach(), size)
    repeats = len(grids) // len(images)
    places = zip(grids, scale_rotation[:, 0].tolist(), translation[:, 0].tolist(), strict=True)
    return torch.cat([_cut_one(images[index // repeats], *place, size) for index, place in enumerate(places)])


def sample(features: Tensor, points: Tensor) -> Tensor:
    """A window's features (B, C, S, S) at `points` (B, P) complex, in the model's units -> (B, C, P)."""
    grid = torch.view_as_real(points)[:, None] / REACH
    return grid_sample(features, grid, padding_mode="border", align_corners=True)[:, :, 0]


def _cut_one(image: Tensor, grid: Tensor, scale_rotation: complex, centre: complex, size: int) -> Tensor:
    if not math.isfinite(abs(scale_rotation) + abs(centre)):
        scale_rotation = centre = 0  # a fit that has blown up: it goes on as NaN, without stopping its batch
    step = max(1, min(int(abs(scale_rotation) / size + _ROUNDING), min(image.shape[1:]) // 2))
    reach = REACH * (abs(scale_rotation.real) + abs(scale_rotation.imag)) + _MARGIN * step
    left, top = (
        max(0, min(int(middle - reach) // step, length // step - 2)) * step
        for middle, length in zip((centre.real, centre.imag), image.shape[:0:-1], strict=True)
    )
    rows, columns = (
        min(int(2 * reach) // step + 2, (length - start) // step)
        for length, start in zip(image.shape[1:], (top, left), strict=True)
    )
    patch = image[None, :, top : top + rows * step, left : left + columns * step]
    if step > 1:  # it is far quicker in 8 bits
        patch = interpolate(patch, (rows, columns), mode="bilinear", antialias=True)
    patch = patch.to(grid.real)
    corner, extent = complex(left - 0.5, top - 0.5), patch.new_tensor(patch.shape[:1:-1]) * (step / 2)
    where = torch.view_as_real(grid - corner)[None] / extent - 1
    window = grid_sample(patch, where, padding_mode="border", align_corners=False)
    return window if image.is_floating_point() else window / 255


def _cut_batch(images: ImageBatch, grids: Tensor, scale_rotation: Tensor, centres: Tensor, size: int) -> Tensor:
    """`_cut_one` for all windows: the reduction is a matrix along each axis, so every patch has the same shape."""
    count, _, height, width = images.pixels.shape
    lengths = images.sizes[:, None].expand(-1, len(grids) // count, -1).flatten(0, 1)  # (B, 2)
    step = (scale_rotation.abs() / size + _ROUNDING).floor().minimum(lengths.amin(1, keepdim=True) // 2).clamp(min=1)
    side = math.ceil(2 * REACH * math.sqrt(2) * (2 - _ROUNDING) * size) + 2 * _MARGIN  # enough for any window
    first = (torch.view_as_real(centres[:, 0]) / step).floor() - side // 2  # (B, 2), in reduced pixels

    def reduction(axis: int, length: int) -> Tensor:
        """(U, B / U, side, length): a triangle filter round each reduced pixel. Those past the edge repeat it."""
        whole = lengths[:, axis, None] // step
        cells = (first[:, axis, None] + torch.arange(side, device=step.device)).clamp(min=0).minimum(whole - 1)
        places = (torch.arange(length, device=step.device) + 0.5) / step
        weights = (1 - (places[:, None] - cells[..., None] - 0.5).abs()).relu() * (places < whole)[:, None]
        return (weights / weights.sum(2, keepdim=True)).unflatten(0, (count, -1))

    rows = torch.einsum("ukrh,uchw->ukcrw", reduction(1, height), images.pixels)
    patches = torch.einsum("ukcrw,uksw->ukcrs", rows, reduction(0, width)).flatten(0, 1)
    where = ((torch.view_as_real(grids) + 0.5) / step[..., None, None] - first[:, None, None]) * (2 / side) - 1
    return grid_sample(patches, where, padding_mode="border", align_corners=False)
