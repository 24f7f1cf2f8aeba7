"""Exact nearest points between two sets of a few thousand, a tile of queries at a time, on a CPU's vector units.

Its cost grows with the product of the sizes, but at a mesh's size it beats a tree, which branches at every step.
"""

import numba
import numpy as np

_QUERIES = 64  # in a tile
_POINTS = 16  # in a tile
_BITS = 5  # of each coordinate, for the order


class PointTiles:
    """A point set sorted along a Z-order curve, to search in or to search with."""

    def __init__(self, points: np.ndarray) -> None:
        """`points` are (N, 3)."""
        self._order = _z_order(np.ascontiguousarray(points)).argsort(kind="stable")
        padding = np.full(-len(points) % _QUERIES, self._order[-1])
        self._axes = np.ascontiguousarray(points.take(np.concatenate([self._order, padding]), axis=0).T)

    def nearest(self, queries: "PointTiles") -> np.ndarray:
        """(M,) the index of each query's nearest point. A query that is not finite gets an arbitrary one."""
        found = np.empty_like(queries._order)
        found[queries._order] = self._order.take(
            _search(self._axes, queries._axes, _QUERIES)[: len(found)], mode="clip"
        )
        return found


@numba.njit(cache=True, nogil=True)
def _z_order(points: np.ndarray) -> np.ndarray:
    """(N,) keys that are close for points that are close. Results don't depend on them, only speed."""
    keys = np.zeros(len(points), np.uint16)
    for axis in range(3):
        low, high = points[:, axis].min(), points[:, axis].max()
        scale = (2**_BITS - 1) / (high - low) if high > low else 0.0
        for index in range(len(points)):
            cell = np.int32((points[index, axis] - low) * scale)
            for bit in range(_BITS):
                keys[index] |= (cell >> bit & 1) << (3 * bit + axis)
    return keys


@numba.njit(cache=True, nogil=True, fastmath={"contract"})
def _search(points: np.ndarray, queries: np.ndarray, lanes: int) -> np.ndarray:
    """(3, N), (3, M) -> (M,). `lanes` is an argument so that its loops are vectorised, not unrolled."""
    tiles = points.shape[1] // _POINTS
    low, high = np.empty((3, tiles), points.dtype), np.empty((3, tiles), points.dtype)
    for axis in range(3):
        for tile in range(tiles):
            values = points[axis, tile * _POINTS : (tile + 1) * _POINTS]
            low[axis, tile], high[axis, tile] = values.min(), values.max()
    found = np.zeros(queries.shape[1], np.int32)
    best, chosen = np.empty(lanes, points.dtype), np.empty(lanes, np.int32)
    seed = 0
    for first in range(0, queries.shape[1], lanes):
        x, y, z = (
            queries[0, first : first + lanes],
            queries[1, first : first + lanes],
            queries[2, first : first + lanes],
        )
        best[:], chosen[:] = np.inf, 0
        for turn in range(tiles):  # outward from the last answer, so that near tiles soon rule out the rest
            away = (turn + 1) // 2
            tile = (seed + (away if turn % 2 else tiles - away)) % tiles
            x0, y0, z0, x1, y1, z1 = (
                low[0, tile],
                low[1, tile],
                low[2, tile],
                high[0, tile],
                high[1, tile],
                high[2, tile],
            )
            may_improve = False
            for lane in range(lanes):
                dx, dy = x[lane] - min(max(x[lane], x0), x1), y[lane] - min(max(y[lane], y0), y1)
                dz = z[lane] - min(max(z[lane], z0), z1)
                may_improve |= dx * dx + dy * dy + dz * dz < best[lane]
            if may_improve:
                for point in range(tile * _POINTS, (tile + 1) * _POINTS):
                    px, py, pz, index = points[0, point], points[1, point], points[2, point], np.int32(point)
                    for lane in range(lanes):
                        dx, dy, dz = x[lane] - px, y[lane] - py, z[lane] - pz
                        distance = dx * dx + dy * dy + dz * dz
                        closer = distance < best[lane]
                        best[lane], chosen[lane] = (
                            (distance if closer else best[lane]),
                            (index if closer else chosen[lane]),
                        )
        found[first : first + lanes] = chosen
        seed = chosen[lanes - 1] // _POINTS
    return found
