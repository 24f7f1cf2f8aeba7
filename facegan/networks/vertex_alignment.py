"""Image features at projected vertices, followed by a linear layer."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from facegan.geometry.sparse import weighted_rows
from facegan.networks.pointwise import tall_product

Size = tuple[int, int]  # height, width


class VertexAlignment(nn.Module):
    """Bilinear samples of every map, concatenated, times one matrix.

    Both steps are linear, so the small maps are multiplied first, and `width` channels are sampled instead of
    thousands. The result is that of `grid_sample(padding_mode="border", align_corners=True)`.
    """

    def __init__(self, channels: Sequence[int], width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(sum(channels), width, bias=False)

    def project(self, maps: Sequence[Tensor]) -> tuple[list[Tensor], list[Size]]:
        """Maps (B, C, H, W) -> each one's pixels (B, H·W, width), and its size."""
        matrices = self.linear.weight.split([features.shape[1] for features in maps], dim=1)
        tables = [
            tall_product(features.permute(0, 2, 3, 1), matrix).flatten(1, 2)
            for features, matrix in zip(maps, matrices, strict=True)
        ]
        return tables, [(features.shape[2], features.shape[3]) for features in maps]


def sample_table(table: Tensor, sizes: list[Size], points: Tensor) -> Tensor:
    """All maps' pixels (B, P, C) at `points` (V, B, 2), from 0 to 1 across the image, summed: (V, B, C)."""
    return weighted_rows(table.flatten(0, 1), *_bilinear_corners(points, sizes))


def _bilinear_corners(points: Tensor, sizes: list[Size]) -> tuple[Tensor, Tensor]:
    """Rows of the table of all images' and maps' pixels, and their weights: each (V, B, 4 · maps)."""
    # In this order, as the ONNX exporter loses a bound when one tensor is clamped several times.
    x, y = points.permute(2, 0, 1).clamp(0, 1).contiguous()
    pixels_per_image = sum(height * width for height, width in sizes)
    start = torch.arange(points.shape[1], dtype=torch.int32, device=points.device) * pixels_per_image
    rows, weights = [], []
    for height, width in sizes:
        column, rightward = _cell(x, width)
        row, downward = _cell(y, height)
        corner = start + row * width + column
        right, down = min(width - 1, 1), min(height - 1, 1) * width
        rows += [corner, corner + right, corner + down, corner + down + right]
        both = rightward * downward
        weights += [1 - rightward - downward + both, rightward - both, downward - both, both]
        start = start + height * width
    return torch.stack(rows).permute(1, 2, 0).contiguous(), torch.stack(weights).permute(1, 2, 0).contiguous()


def _cell(position: Tensor, size: int) -> tuple[Tensor, Tensor]:
    scaled = position * (size - 1)
    # Clamping the integer keeps even a NaN's index inside the table; its weights stay NaN.
    index = scaled.detach().int().clamp(0, max(size - 2, 0))
    return index, scaled - index
