"""Simple coloured meshes, from which hair, glasses and hands are put together."""

from dataclasses import dataclass
from functools import cache

import numpy as np


@dataclass(frozen=True)
class Piece:
    vertices: np.ndarray  # (N, 3) in the head's frame
    triangles: np.ndarray  # (T, 3)
    colour: np.ndarray  # (3,)
    gloss: float = 0.1
    grain: float = 0.05  # how strongly noise varies the colour
    grain_uv: np.ndarray | None = None  # (N, 2) where that noise is read; by position if absent

    def attributes(self) -> np.ndarray:
        """(N, 7): colour, gloss, grain and its coordinates."""
        uv = self.vertices[:, :2] / 8 if self.grain_uv is None else self.grain_uv
        return np.column_stack([np.tile([*self.colour, self.gloss, self.grain], (len(uv), 1)), uv])


@cache
def grid_triangles(sheets: int, rows: int, columns: int) -> np.ndarray:
    """The triangles of separate sheets whose vertices are laid out as (sheets, rows, columns)."""
    index = np.arange(sheets * rows * columns).reshape(sheets, rows, columns)
    a, b, c, d = index[:, :-1, :-1], index[:, :-1, 1:], index[:, 1:, 1:], index[:, 1:, :-1]
    return np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)


def tubes(paths: np.ndarray, radii: np.ndarray | float, sides: int = 8) -> tuple[np.ndarray, np.ndarray]:
    """Vertices and triangles of round tubes along `paths` (S, R, 3); `radii` broadcasts to (S, R)."""
    tangent = _unit(np.gradient(paths, axis=1))
    across = _unit(np.cross(tangent, [0.13, 0.21, 1]))
    angle = np.linspace(0, 2 * np.pi, sides + 1)[:, None]
    ring = across[:, :, None] * np.cos(angle) + np.cross(tangent, across)[:, :, None] * np.sin(angle)
    vertices = paths[:, :, None] + np.asarray(radii)[..., None, None] * ring
    return vertices.reshape(-1, 3), grid_triangles(*vertices.shape[:3])


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
