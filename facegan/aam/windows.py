"""The square round a shape, turned and scaled to the model's own frame, in which features are taken."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import grid_sample, interpolate

REACH = 0.8  # from the shape's centroid to the window's edge, in units of its longer side


def cut_windows(images: Sequence[Tensor], turn: Tensor, shift: Tensor, size: int) -> Tensor:
    """Images (3, H, W) at the similarities `turn`, `shift` (B, 1) -> (B, 3, S, S), with `size` pixels to a unit."""
    steps = torch.linspace(-REACH, REACH, round(2 * REACH * size) + 1, dtype=turn.real.dtype, device=turn.device)
    grids = turn[..., None] * torch.complex(steps, steps[:, None]) + shift[..., None]
    places = zip(images, grids, turn[:, 0].tolist(), shift[:, 0].tolist(), strict=True)
    return torch.cat([_cut(*place, size) for place in places])


def sample(features: Tensor, points: Tensor) -> Tensor:
    """A window's features (B, C, S, S) at `points` (B, P) complex, in the model's units -> (B, C, P)."""
    grid = torch.view_as_real(points)[:, None] / REACH
    return grid_sample(features, grid, padding_mode="border", align_corners=True)[:, :, 0]


def _cut(image: Tensor, grid: Tensor, turn: complex, shift: complex, size: int) -> Tensor:
    """Only the part under the window is converted, and it is averaged first so that a large face doesn't alias."""
    if not math.isfinite(abs(turn) + abs(shift)):
        turn = shift = 0  # a fit that has blown up: it goes on as NaN, without stopping its batch
    step = max(1, min(int(abs(turn) / size + 0.25), min(image.shape[1:]) // 2))
    reach = REACH * (abs(turn.real) + abs(turn.imag)) + 3 * step
    left, top = (
        max(0, min(int(centre - reach) // step, length // step - 2)) * step
        for centre, length in zip((shift.real, shift.imag), image.shape[:0:-1], strict=True)
    )
    rows, columns = (
        min(int(2 * reach) // step + 2, (length - start) // step)
        for length, start in zip(image.shape[1:], (top, left), strict=True)
    )
    patch = image[None, :, top : top + rows * step, left : left + columns * step]
    if step > 1:  # on a CPU it is far quicker in 8 bits
        patch = interpolate(
            patch if patch.is_cpu else patch.to(grid.real), (rows, columns), mode="bilinear", antialias=True
        )
    patch = patch.to(grid.real)
    corner, extent = complex(left - 0.5, top - 0.5), patch.new_tensor(patch.shape[:1:-1]) * (step / 2)
    where = torch.view_as_real(grid - corner)[None] / extent - 1
    window = grid_sample(patch, where, padding_mode="border", align_corners=False)
    return window if image.is_floating_point() else window / 255
