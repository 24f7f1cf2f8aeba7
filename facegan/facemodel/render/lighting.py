"""A key light with shadows, a fill light and ambient light."""

from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation

from facegan.facemodel.head import HeadModel, Part
from facegan.facemodel.render.patterns import ramp
from facegan.geometry.raster import rasterize, vertex_normals

_SHADOW_MAP = 112
_SHADOW_SPAN_MM = 340
_SOFT_TAPS = np.array([[-1, -0.4], [0.4, -1], [1, 0.4], [-0.4, 1]], np.float32)


def illuminate(
    random: np.random.Generator,
    scene: tuple[np.ndarray, np.ndarray],
    points: np.ndarray,
    normals: np.ndarray,
    openness: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Diffuse light (3, P) and highlights (P,) at `points` (3, P) of `scene`, in millimetres round the face."""
    key, fill = (direction_toward(random, spread) for spread in (float(random.choice([0.35, 0.9])), 1.2))
    lit = sees_light(scene, points, normals, key, random.uniform(0.4, 2))
    direct = (_dot(key, normals) + 0.1).clip(0) * lit
    sky = (0.8 - 0.25 * normals[1]) * openness
    warm = np.exp(random.normal(0, 0.07) * np.array([[1], [0], [-1.3]], np.float32))
    share = random.uniform(0.15, 0.85)
    diffuse = 1.25 * share * direct * warm + (1 - share) * sky / warm
    diffuse += random.uniform(0, 0.35) * _dot(fill, normals).clip(0) * openness
    halfway = key - np.array([0, 0, 1], np.float32)
    facing = _dot(halfway / np.linalg.norm(halfway), normals)
    return diffuse, np.exp((random.uniform(12, 50) * (facing - 1)).clip(-20)) * lit * (2 * share)


@cache
def head_openness(head: HeadModel) -> np.ndarray:
    """(N,): the share of the sky that each vertex sees, with the lips parted so that teeth get some."""
    vertices = (
        head.mean + 0.5 * head.expression[head.expression_names.index("jawOpen")] - np.array([0, 40, 50], np.float32)
    )
    normals = vertex_normals(vertices, head.triangles).T
    seen, possible = np.zeros((2, len(vertices)))
    for light in Rotation.random(160, rng=0).apply([0, 0, 1]).astype(np.float32):
        facing = _dot(light, normals).clip(0)
        seen += facing * sees_light((vertices, head.triangles), vertices.T, normals, light, 0.3)
        possible += facing
    openness = 0.04 + 0.96 * seen / np.maximum(possible, 1e-9)
    # The teeth's few vertices lie in the gums, so they go by depth instead.
    return np.where(head.part == Part.TEETH, 0.05 + 0.7 * ramp(head.mean[:, 2], 5, -25), openness)


def direction_toward(random: np.random.Generator, spread: float) -> np.ndarray:
    direction = np.array([random.normal(0, spread), random.normal(-0.6, 0.6) * spread, -0.8], np.float32)
    return direction / np.linalg.norm(direction)


def _dot(vector: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return vector[0] * vectors[0] + vector[1] * vectors[1] + vector[2] * vectors[2]


def sees_light(
    scene: tuple[np.ndarray, np.ndarray], points: np.ndarray, normals: np.ndarray, light: np.ndarray, blur: float
) -> np.ndarray:
    """(P,) from 0 in shadow to 1, by a depth map drawn from the light. `blur` is in its pixels."""
    across = np.cross(light, np.array([0.01, 1, 0.02], np.float32))
    across /= np.linalg.norm(across)
    axes = np.stack([across, np.cross(across, light), -light]) * (_SHADOW_MAP / _SHADOW_SPAN_MM)
    vertices, triangles = scene
    drawn = np.column_stack([_dot(axis, vertices.T) for axis in axes]) + _SHADOW_MAP / 2
    depth = rasterize(drawn, triangles, _SHADOW_MAP, _SHADOW_MAP).depth.ravel()
    lifted = points + normals * (2 + 2 * blur)  # off the surface, which would otherwise shade itself
    x, y, z = (_dot(axis, lifted) + _SHADOW_MAP / 2 for axis in axes)
    lit = np.zeros_like(x)
    for dx, dy in _SOFT_TAPS * blur + 0.5:
        column, row = ((value.astype(np.int32)).clip(0, _SHADOW_MAP - 1) for value in (x + dx, y + dy))
        lit += ((depth.take(row * _SHADOW_MAP + column) - z) / 2 + 1).clip(0, 1)
    return lit / len(_SOFT_TAPS)
