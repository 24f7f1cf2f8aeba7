"""Nearest neighbours on a GPU by one Triton kernel, which holds its distances in registers."""

import torch
import triton
import triton.language as tl
from torch import Tensor

TILE = {"QUERIES": 64, "POINTS": 32}


def nearest_by_kernel(queries: Tensor, points: Tensor) -> Tensor:
    """(B, M, 3), (B, N, 3) -> (B, M)."""
    meshes, count, _ = queries.shape
    found = queries.new_empty((meshes, count), dtype=torch.int64)
    by_axis = (part.float().mT.contiguous() for part in (queries, points))
    search[meshes, triton.cdiv(count, TILE["QUERIES"])](*by_axis, found, count, points.shape[1], **TILE)
    return found


@triton.jit
def search(queries, points, found, query_count, point_count, QUERIES: tl.constexpr, POINTS: tl.constexpr):  # type: ignore[no-untyped-def]
    mesh = tl.program_id(0).to(tl.int64)
    rows = tl.program_id(1) * QUERIES + tl.arange(0, QUERIES)
    own = queries + mesh * 3 * query_count + tl.minimum(rows, query_count - 1)
    x, y, z = tl.load(own)[:, None], tl.load(own + query_count)[:, None], tl.load(own + 2 * query_count)[:, None]
    # Each column of the tile keeps its own best, so that there is one reduction, at the end. NaN is never best.
    least = tl.full((QUERIES, POINTS), float("inf"), tl.float32)
    chosen = tl.zeros((QUERIES, POINTS), tl.int32)
    for first in range(0, point_count, POINTS):
        columns = tl.minimum(first + tl.arange(0, POINTS), point_count - 1)
        other = points + mesh * 3 * point_count + columns
        dx = x - tl.load(other)[None, :]
        dy = y - tl.load(other + point_count)[None, :]
        dz = z - tl.load(other + 2 * point_count)[None, :]
        distances = dx * dx + dy * dy + dz * dz
        chosen = tl.where(distances < least, columns[None, :], chosen)
        least = tl.where(distances < least, distances, least)
    nearest = tl.min(tl.where(least == tl.min(least, 1)[:, None], chosen, point_count - 1), 1)
    tl.store(found + mesh * query_count + rows, nearest, mask=rows < query_count)
