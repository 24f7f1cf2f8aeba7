"""One seeded portrait, and the face that it shows."""

from dataclasses import dataclass

import numpy as np

from facegan.facemodel.head import HeadModel
from facegan.facemodel.landmarks import LANDMARK_COUNT
from facegan.facemodel.render.hair import draw_hair
from facegan.facemodel.render.lighting import head_openness, illuminate
from facegan.facemodel.render.occluders import draw_occluders
from facegan.facemodel.render.patterns import noise, ramp
from facegan.facemodel.render.person import Person, draw_person, with_bumps
from facegan.facemodel.render.photography import LENS_BLUR_PX, draw_background, draw_wall, photograph
from facegan.facemodel.render.pieces import Piece
from facegan.facemodel.render.skin import colour_head, surface_attributes
from facegan.facemodel.render.soft_light import illuminate_softly
from facegan.facemodel.sampling import draw_angles, draw_practised_expression
from facegan.geometry.pose import Pose, rotation_from_angles
from facegan.geometry.raster import rasterize, vertex_normals


@dataclass(frozen=True)
class Portrait:
    image: np.ndarray  # (size, size, 3) uint8
    face: np.ndarray  # (V, 3) the face template in the image frame; the first 68 rows are the landmarks
    pixels_per_mm: float
    yaw: float  # degrees
    expression: np.ndarray  # (52,)
    focal_px: float  # infinite for an orthographic camera; the principal point is the picture's middle
    head_mask: np.ndarray  # (size, size) bool: where the head itself shows, and not hair, hands or the background


@dataclass(frozen=True)
class Acting:
    """What a person does, where that isn't left to chance. Nothing is then held in front of them."""

    expression: np.ndarray  # (52,)
    angles: tuple[float, float, float]  # yaw, pitch and roll
    shift: np.ndarray  # (3,) millimetres from the picture's middle
    glasses: bool = True  # whether they may be wearing any


@dataclass(frozen=True, eq=False)
class Realism:
    """What narrows the gap between renders and photos, at some cost in time. Shares are of all portraits."""

    skins: np.ndarray | None = None  # (S, size, size, 3) from `data.skins.skin_maps`
    skin_share: float = 0  # with those skins in place of painted features
    soft_light_share: float = 0
    plain_background_share: float = 0
    neutral_share: float = 0  # with no expression at all
    practised_share: float = 0  # with an action of the mouth that is otherwise rare
    clear_share: float = 0  # with no glasses, hands or objects, beyond those that have none by chance
    perspective: bool = False  # otherwise the camera is orthographic
    bumps_mm: float = 0  # the height of shape that the linear model can't give
    lens_blur_px: float = LENS_BLUR_PX


PLAIN = Realism()


def render_portrait(
    head: HeadModel,
    random: np.random.Generator,
    size: int,
    turned_share: float = 0.6,
    acting: Acting | None = None,
    realism: Realism = PLAIN,
) -> Portrait:
    """A random person, `size` pixels square. Yaw is even out to ±90° in `turned_share` of them."""
    extra = random.spawn(1)[0]  # apart from `random`, so that realism doesn't change who is drawn
    person = draw_person(random, head, acting.expression if acting else _chosen_expression(extra, head, realism))
    if realism.bumps_mm:
        person = with_bumps(extra, head, person, realism.bumps_mm)
    angles = acting.angles if acting else draw_angles(random, turned_share)
    rotation = rotation_from_angles(*angles)
    pieces = draw_hair(random, head, person)
    if (not acting or acting.glasses) and not (realism.clear_share and extra.random() < realism.clear_share):
        pieces += draw_occluders(random, person, rotation, loose=not acting)
    vertices, triangles, attributes = _assemble(random, head, person, pieces)
    vertices, face = (np.einsum("ij,nj->ni", rotation.astype(np.float32), v) for v in (vertices, person.face))
    centre = (face.min(0) + face.max(0)) / 2 + random.normal(0, 4, 3).astype(np.float32)
    centre = np.array([0, 35, 0], np.float32) - acting.shift if acting else centre
    pixels_per_mm, middle = size / random.uniform(235, 270), np.array([size - 1, size - 1, 0], np.float32) / 2
    inverse_distance = _draw_inverse_distance(extra) if realism.perspective else 0
    if inverse_distance:
        centre[2] = face[:LANDMARK_COUNT, 2].mean()  # `pixels_per_mm` then holds at the landmarks' depth
    vertices, face = vertices - centre, face - centre
    camera = Pose(np.eye(3), pixels_per_mm, middle, inverse_distance, middle[:2])

    raster = rasterize(camera.apply(vertices), triangles, size, size)
    covered = np.flatnonzero(raster.triangle >= 0)
    per_vertex = np.column_stack([vertices, vertex_normals(vertices, triangles), attributes])
    per_pixel = raster.interpolate(per_vertex, triangles).reshape(size * size, -1).take(covered, axis=0).T.copy()
    shows_head = (raster.triangle >= 0) & (raster.triangle < len(head.triangles))
    on_head = shows_head.take(covered)
    skins = realism.skins if extra.random() < realism.skin_share else None
    albedo, gloss = _colour(random, person, per_pixel[7:], on_head, skins)

    normals = per_pixel[3:6] / (np.linalg.norm(per_pixel[3:6], axis=0) + 1e-6)
    normals *= np.where(~on_head & (normals[2] > 0), np.float32(-1), np.float32(1))  # pieces have two sides
    surface = (vertices, triangles), per_pixel[:3], normals, per_pixel[6]
    if extra.random() < realism.soft_light_share:
        diffuse, highlights = illuminate_softly(random, *surface, raster.triangle >= 0, pixels_per_mm)
    else:
        diffuse, highlights = illuminate(random, *surface)
    scene = (draw_wall if extra.random() < realism.plain_background_share else draw_background)(random, size)
    scene.reshape(-1, 3)[covered] = _expose(random, albedo * diffuse + gloss * highlights).T
    image = photograph(random, scene, realism.lens_blur_px)
    focal_px = pixels_per_mm / inverse_distance if inverse_distance else np.inf
    truth = camera.apply(face), pixels_per_mm, angles[0], person.expression
    return Portrait(image, *truth, focal_px, shows_head)


def _chosen_expression(random: np.random.Generator, head: HeadModel, realism: Realism) -> np.ndarray | None:
    """(52,), or None for a candid one."""
    if (draw := random.random()) < realism.neutral_share:
        return np.zeros(len(head.expression), np.float32)
    if draw < realism.neutral_share + realism.practised_share:
        return draw_practised_expression(random, head.expression_names).astype(np.float32)
    return None


def _draw_inverse_distance(random: np.random.Generator) -> float:
    """Per millimetre: most cameras are beyond a metre, and selfies from as near as 25 cm."""
    return (random.uniform(1, 4) if random.random() < 0.3 else random.uniform(0.1, 1)) / 1000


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
    random: np.random.Generator, person: Person, materials: np.ndarray, on_head: np.ndarray, skins: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """(7, P) -> albedo (3, P) and gloss (P,)."""
    grain, u, v = materials[4:]
    albedo, gloss = materials[:3] * (1 + grain * noise(random, u, v)).clip(0.2), materials[3].copy()
    where = np.flatnonzero(on_head)
    albedo[:, where], gloss[where] = colour_head(random, person, materials.take(where, axis=1), skins)
    return albedo, gloss


def _expose(random: np.random.Generator, radiance: np.ndarray) -> np.ndarray:
    """Linear (3, P) -> uint8, with a camera's partial auto-exposure, white balance and soft highlights."""
    gain = (0.22 / radiance.mean()) ** 0.45 * np.exp(random.normal(0.05, 0.3) + random.normal(0, 0.04, (3, 1)))
    toned = np.tanh(radiance.clip(1e-5) * gain.astype(np.float32))
    return (255 * toned ** (1 / random.uniform(1.7, 2.4))).astype(np.uint8)
