"""Nearest neighbours between batches of point sets."""

import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import torch
from torch import Tensor

from facegan.geometry.box_tree import BoxTree

_DISTANCES_PER_CHUNK = 2**26


class NeighbourSearch:
    """Finds the nearest of `points` (B, N, 3) on their own device. Build once, query often."""

    def __init__(self, points: Tensor) -> None:
        self.points = points.detach()
        if points.device.type == "cpu":
            with ThreadPoolExecutor(torch.get_num_threads()) as pool:
                self._trees = list(pool.map(BoxTree, self.points.numpy()[:, :, None]))

    def nearest(self, queries: NeighbourSearch) -> Tensor:
        """(B, M): for each of the other's points, an index into these."""
        if self.points.device.type != "cpu":
            return _search_on(self.points.device)(queries.points, self.points)
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            found = pool.map(BoxTree.nearest, self._trees, queries.points.numpy())
            return torch.from_numpy(np.stack(list(found)))


def nearest_by_distances(queries: Tensor, points: Tensor) -> Tensor:
    """(B, M, 3), (B, N, 3) -> (B, M), by brute force in chunks of bounded memory."""
    rows = max(1, _DISTANCES_PER_CHUNK // (points.shape[0] * points.shape[1]))
    return torch.cat([torch.cdist(chunk, points).argmin(-1) for chunk in queries.split(rows, dim=1)], dim=1)


@cache
def _search_on(device: torch.device) -> Callable[[Tensor, Tensor], Tensor]:
    """The kernel, if it works here: Triton needs a C compiler, and not every system has Triton."""
    if device.type != "cuda":
        return nearest_by_distances
    try:
        from facegan.geometry.neighbour_kernel import nearest_by_kernel

        points = torch.arange(600.0, device=device).view(2, 100, 3)
        torch.testing.assert_close(gather_points(points, nearest_by_kernel(points.flip(1), points)), points.flip(1))
    except Exception as error:
        warnings.warn(f"Triton doesn't work here, so neighbours are found a slower way: {error!r}", stacklevel=1)
        return nearest_by_distances
    return nearest_by_kernel


def gather_points(points: Tensor, indices: Tensor) -> Tensor:
    """(B, N, C), (B, M) -> (B, M, C)."""
    return points.gather(1, indices[..., None].expand(-1, -1, points.shape[-1]))
