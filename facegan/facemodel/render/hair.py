"""Hair and hats: a shell over the scalp, and locks that fall from it."""

from functools import cache

import numpy as np
from scipy.spatial import KDTree

from facegan.facemodel.head import HeadModel, Part
from facegan.facemodel.render.patterns import any_colour, noise, ramp
from facegan.facemodel.render.person import Person
from facegan.facemodel.render.pieces import Piece, grid_triangles

_CENTRE = np.array([0, -15, 68])
_AZIMUTHS = np.linspace(-np.pi, np.pi, 65)  # 0 is the face
_POLAR = np.linspace(0.02, 2.35, 24)  # 0 is the crown
_BROW_ROW = 15


def draw_hair(random: np.random.Generator, head: HeadModel, person: Person) -> list[Piece]:
    corners, weights, rays = _skull_grid(head)
    skull = np.einsum("pak,pakc->pac", weights, person.vertices[corners])
    if random.random() < 0.12:
        return _hat(random, skull, rays)
    if not person.feminine and random.random() < 0.1:
        return []
    thickness = random.uniform(7, 20) if person.feminine else random.uniform(2, 16)
    pieces = [_scalp(random, person, skull, rays, thickness)]
    if random.random() < (0.8 if person.feminine else 0.1):
        opening, length = random.uniform(0.75, 1.5), random.uniform(60, 220)
        azimuths = random.uniform(opening, np.pi, 56) * random.choice([-1, 1], 56)
        pieces.append(_locks(random, person, skull + rays * thickness, azimuths, _BROW_ROW, length))
    if random.random() < 0.35:
        azimuths = random.normal(random.uniform(-0.5, 0.5), 0.45, random.integers(6, 30))
        last_row = int(random.integers(_BROW_ROW - 4, _BROW_ROW))
        pieces.append(_locks(random, person, skull + rays * 5, azimuths, last_row, random.uniform(4, 22)))
    return pieces


def _scalp(random: np.random.Generator, person: Person, skull: np.ndarray, rays: np.ndarray, thickness: float) -> Piece:
    polar, azimuth = np.meshgrid(_POLAR, _AZIMUTHS, indexing="ij")
    forehead = random.uniform(0.9, 1.15) - (0 if person.feminine else 0.5 * random.random() ** 4)
    temple = forehead + random.uniform(-0.1, 0.1)
    hairline = np.interp(abs(azimuth), [0, 0.6, 1, 1.35, 1.55, 2, 2.4], [forehead, temple, 1.35, 1.9, 1.6, 1.7, 2.2])
    lumps = noise(random, azimuth * 4, polar * 4)
    # The shell sinks under the skin past the hairline, which draws that line more finely than the grid.
    inside = hairline - polar + 0.03 * lumps
    height = (inside * 40).clip(-12, 2) + thickness * ramp(inside, 0, 0.45) * (1 + random.uniform(0.03, 0.2) * lumps)
    vertices = (skull + rays * height[..., None]).reshape(-1, 3)
    uv = np.stack([azimuth * 30 + random.normal(0, 25) * polar + 2 * lumps, polar * random.uniform(3, 25)], axis=-1)
    return Piece(vertices, grid_triangles(1, *polar.shape), person.hair, 0.04, 0.35, uv.reshape(-1, 2))


def _locks(
    random: np.random.Generator, person: Person, shell: np.ndarray, azimuths: np.ndarray, last_row: int, length: float
) -> Piece:
    """Ribbons that follow `shell` (polar, azimuth, 3) from the crown to `last_row`, then fall by `length`."""
    count = len(azimuths)
    columns = np.searchsorted(_AZIMUTHS, azimuths).clip(0, len(_AZIMUTHS) - 1)
    over_scalp = shell[np.linspace(1, last_row, 7).astype(int)][:, columns].transpose(1, 0, 2)
    outward = np.column_stack([np.sin(azimuths), np.zeros(count), -np.cos(azimuths)])[:, None]
    sideways = np.cross(outward, [0, 1, 0])
    drop = (np.linspace(0.12, 1, 7) * length * random.uniform(0.7, 1.1, (count, 1)))[..., None]
    waves = random.uniform(0, 6) * np.sin(drop / random.uniform(8, 30) + random.uniform(0, 6, (count, 1, 1)))
    flare = random.normal(random.uniform(-0.1, 0.1), 0.05, (count, 1, 1))
    fall = drop * ([0, 1, 0] + outward * flare + sideways * random.normal(0, 0.08, (count, 1, 1)))
    spine = np.concatenate([over_scalp, over_scalp[:, -1:] + fall + waves * (outward + sideways)], axis=1)
    spine += outward * random.uniform(0, 5, (count, 1, 1))
    taper = np.interp(np.arange(14), [0, 4, 9, 13], [0.3, 1, 1, 0.1])[:, None]
    width = random.uniform(3, 8 if length < 30 else 15, (count, 1, 1)) * taper
    vertices = np.stack([spine - width * sideways, spine + 0.4 * width * outward, spine + width * sideways], axis=2)
    lock, row, column = np.indices(vertices.shape[:3]).reshape(3, -1)
    uv = np.column_stack([lock * 17 + column * 2.5, row * 0.3])
    return Piece(vertices.reshape(-1, 3), grid_triangles(count, 14, 3), person.hair, 0.05, 0.35, uv)


def _hat(random: np.random.Generator, skull: np.ndarray, rays: np.ndarray) -> list[Piece]:
    crown = (skull + rays * random.uniform(6, 18))[: random.integers(_BROW_ROW - 3, _BROW_ROW)]
    reach = random.uniform(0, 60) * (ramp(abs(_AZIMUTHS), 1.2, 0.2) if random.random() < 0.6 else np.ones(1))
    brim = crown[-1] + (reach[:, None] + 1) * (rays[_BROW_ROW] * [1, 0, 1] + [0, random.uniform(-0.1, 0.25), 0])
    vertices = np.concatenate([crown, brim[None]])
    return [Piece(vertices.reshape(-1, 3), grid_triangles(1, *vertices.shape[:2]), any_colour(random), 0.02, 0.12)]


@cache
def _skull_grid(head: HeadModel) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each (polar, azimuth): the nearest skin vertices, their weights, and the direction from the centre."""
    polar, azimuth = np.meshgrid(_POLAR, _AZIMUTHS, indexing="ij")
    rays = np.stack([np.sin(polar) * np.sin(azimuth), -np.cos(polar), -np.sin(polar) * np.cos(azimuth)], axis=-1)
    outer = (head.part == Part.SKIN) & (head.lid_ring > 3) & (head.lip_ring > 3) & (head.ear < 0.1)
    skin = np.flatnonzero(outer & (head.mean[:, 1] < 100))
    offsets = head.mean[skin] - _CENTRE
    distances, nearest = KDTree(offsets / np.linalg.norm(offsets, axis=1, keepdims=True)).query(rays, k=4)
    weights = 1 / (distances + 0.01) ** 2
    return skin[nearest], weights / weights.sum(-1, keepdims=True), rays
