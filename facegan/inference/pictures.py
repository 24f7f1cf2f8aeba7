"""Meshes drawn over photos and from the side."""

import numpy as np
from PIL import Image, ImageDraw

from facegan.geometry.pose import rotation_from_angles
from facegan.geometry.raster import rasterize, vertex_normals

TILE = 192
_LIGHT = np.array([-0.35, -0.45, -0.82])
_CLAY, _PAPER = np.array([214, 222, 236]), 32

Mesh = tuple[np.ndarray, np.ndarray]  # vertices (V, 3) and triangles (F, 3)


def over_photo(photo: np.ndarray, mesh: Mesh | None = None) -> np.ndarray:
    """A square `photo` as a tile, with `mesh`, in its image frame, drawn on it."""
    tile = np.array(Image.fromarray(photo).resize((TILE, TILE), Image.Resampling.BICUBIC))
    return tile if mesh is None else draw_mesh(tile, (mesh[0] + 0.5) * TILE / len(photo) - 0.5, mesh[1])


def turned(mesh: Mesh, yaw: float) -> np.ndarray:
    """A tile of `mesh`, in the head frame in millimetres, seen at `yaw` degrees."""
    vertices = (mesh[0] - [0, 33, 5]) @ rotation_from_angles(yaw, 0, 0).T * (TILE / 215) + TILE / 2
    return draw_mesh(np.full((TILE, TILE, 3), _PAPER, np.uint8), vertices, mesh[1])


def contact_sheet(rows: dict[str, list[np.ndarray]]) -> np.ndarray:
    """Rows of tiles, each under its title."""
    strips = []
    for title, tiles in rows.items():
        heading = Image.new("RGB", (TILE * len(tiles), 20), (_PAPER,) * 3)
        ImageDraw.Draw(heading).text((4, 2), title, fill="white", font_size=14)
        strips += [np.asarray(heading), np.concatenate(tiles, axis=1)]
    return np.concatenate(strips)


def draw_mesh(picture: np.ndarray, vertices: np.ndarray, triangles: np.ndarray, opacity: float = 1) -> np.ndarray:
    """Draws on `picture` (H, W, 3), in whose image frame `vertices` are, and returns it."""
    bounds = np.nan_to_num([vertices.min(0), vertices.max(0) + 2])[:, :2]
    (left, top), (right, bottom) = bounds.clip(0, picture.shape[1::-1]).astype(int)
    patch = picture[top:bottom, left:right]
    raster = rasterize(vertices - [left, top, 0], triangles, *patch.shape[:2])
    covered = raster.triangle >= 0
    normals = raster.interpolate(vertex_normals(vertices, triangles), triangles)[covered]
    # The inside is darker, so that folds and the far cheek show for what they are.
    light = (0.15 + 0.85 * abs(normals @ _LIGHT)) * np.where(normals[:, 2] > 0.15, 0.45, 1)
    patch[covered] = np.nan_to_num(opacity * light[:, None] * _CLAY + (1 - opacity) * patch[covered]).clip(0, 255)
    return picture
