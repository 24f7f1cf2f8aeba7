"""One seeded portrait, and the face that it shows."""

from dataclasses import dataclass

import numpy as np

from facegan.facemodel.head import HeadModel
from facegan.facemodel.render.hair import draw_hair
from facegan.facemodel.render.lighting import head_openness, illuminate
from facegan.facemodel.render.occluders import draw_occluders
from facegan.facemodel.render.patterns import noise, ramp
from facegan.facemodel.render.person import Person, draw_person
from facegan.facemodel.render.photography import draw_background, photograph
from facegan.facemodel.render.pieces import Piece
from facegan.facemodel.render.skin import colour_head, surface_attributes
from facegan.facemodel.sampling import draw_angles
from facegan.geometry.pose import rotation_from_angles
from facegan.geometry.raster import rasterize, vertex_normals


@dataclass(frozen=True)
class Portrait:
    image: np.ndarray  # (size, size, 3) uint8
    face: np.ndarray  # (V, 3) the face template in the image frame; the first 68 rows are the landmarks
    pixels_per_mm: float
    yaw: float  # degrees
    expression: np.ndarray  # (52,)


@dataclass(frozen=True)
class Acting:
    """What a person does, where that isn't left to chance. Nothing is then held in front of them."""

    expression: np.ndarray  # (52,)
    angles: tuple[float, float, float]  # yaw, pitch and roll
    shift: np.ndarray  # (3,) millimetres from the picture's middle
    glasses: bool = True  # whether they may be wearing any


def render_portrait(
    head: HeadModel, random: np.random.Generator, size: int, turned_share: float = 0.6, acting: Acting | None = None
) -> Portrait:
    person = draw_person(random, head, acting.expression if acting else None)
    angles = acting.angles if acting else draw_angles(random, turned_share)
    rotation = rotation_from_angles(*angles)
    pieces = draw_hair(random, head, person)
    if not acting or acting.glasses:
        pieces += draw_occluders(random, person, rotation, loose=not acting)
    vertices, triangles, attributes = _assemble(random, head, person, pieces)
    vertices, face = (np.einsum("ij,nj->ni", rotation.astype(np.float32), v) for v in (vertices, person.face))
    centre = (face.min(0) + face.max(0)) / 2 + random.normal(0, 4, 3).astype(np.float32)
    centre = np.array([0, 35, 0], np.float32) - acting.shift if acting else centre
    vertices, face = vertices - centre, face - centre
    pixels_per_mm, middle = size / random.uniform(235, 270), np.array([size - 1, size - 1, 0], np.float32) / 2

    raster = rasterize(vertices * pixels_per_mm + middle, triangles, size, size)
    covered = np.flatnonzero(raster.triangle >= 0)
    per_vertex = np.column_stack([vertices, vertex_normals(vertices, triangles), attributes])
    per_pixel = raster.interpolate(per_vertex, triangles).reshape(size * size, -1).take(covered, axis=0).T.copy()
    on_head = raster.triangle.take(covered) < len(head.triangles)
    albedo, gloss = _colour(random, person, per_pixel[7:], on_head)

    normals = per_pixel[3:6] / (np.linalg.norm(per_pixel[3:6], axis=0) + 1e-6)
    normals *= np.where(~on_head & (normals[2] > 0), np.float32(-1), np.float32(1))  # pieces have two sides
    diffuse, highlights = illuminate(random, (vertices, triangles), per_pixel[:3], normals, per_pixel[6])
    scene = draw_background(random, size)
    scene.reshape(-1, 3)[covered] = _expose(random, albedo * diffuse + gloss * highlights).T
    return Portrait(
        photograph(random, scene), face * pixels_per_mm + middle, pixels_per_mm, angles[0], person.expression
    )


def _assemble(
    random: np.random.Generator, head: HeadModel, person: Person, pieces: list[Piece]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One mesh, the head first: vertices (N, 3), triangles (T, 3), and openness with the material, (N, 8)."""
    # The shoulders turn about the neck, wholly below the face template.
    neck = np.array([0, 130, 80], np.float32)
    skin = surface_attributes()
    upright = person.vertices[: len(skin)]
    turned = (upright - neck) @ rotation_from_angles(*random.normal(0, [18, 5, 6])).T + neck
    body = upright + ramp(skin[:, 1:2], 130, 200) * (turned - upright)
    vertices = [body, *(piece.vertices for piece in pieces)]
    starts = np.cumsum([len(part) for part in vertices])
    triangles = [head.triangles, *(piece.triangles + start for piece, start in zip(pieces, starts, strict=False))]
    materials = np.concatenate([skin, *(piece.attributes() for piece in pieces)])
    openness = np.pad(head_openness(head)[: len(body)], (0, starts[-1] - len(body)), constant_values=0.85)
    attributes = np.column_stack([openness, materials]).astype(np.float32)
    return np.concatenate(vertices, dtype=np.float32), np.concatenate(triangles), attributes


def _colour(
    random: np.random.Generator, person: Person, materials: np.ndarray, on_head: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(7, P) -> albedo (3, P) and gloss (P,)."""
    grain, u, v = materials[4:]
    albedo, gloss = materials[:3] * (1 + grain * noise(random, u, v)).clip(0.2), materials[3].copy()
    where = np.flatnonzero(on_head)
    albedo[:, where], gloss[where] = colour_head(random, person, materials.take(where, axis=1))
    return albedo, gloss


def _expose(random: np.random.Generator, radiance: np.ndarray) -> np.ndarray:
    """Linear (3, P) -> uint8, with a camera's partial auto-exposure, white balance and soft highlights."""
    gain = (0.22 / radiance.mean()) ** 0.45 * np.exp(random.normal(0.05, 0.3) + random.normal(0, 0.04, (3, 1)))
    toned = np.tanh(radiance.clip(1e-5) * gain.astype(np.float32))
    return (255 * toned ** (1 / random.uniform(1.7, 2.4))).astype(np.uint8)
