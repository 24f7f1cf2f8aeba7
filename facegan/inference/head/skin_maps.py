"""What is known of each texel of the skin before any photo is seen. Features are placed on the average head."""

from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from facegan.facemodel.head import load_head_model
from facegan.facemodel.render.patterns import ramp
from facegan.geometry.pose import rotation_from_angles
from facegan.geometry.raster import rasterize, vertex_normals
from facegan.geometry.topology import neighbourhood_mean
from facegan.inference.head.deformation import skin_model
from facegan.inference.head.parts import ATLAS_CELLS, SKIN_REGION
from facegan.inference.head.skin import load_skin
from facegan.inference.head.unwrapping import unwrap_skin
from facegan.inference.layout import Layout
from facegan.inference.projection import Chart

# The hairline's height, by degrees round the head from the front: forehead, temple, sideburn, over the ear, nape.
_HAIRLINE_DEGREES = (0, 22, 36, 46, 56, 66, 72, 80, 84, 96, 108, 118, 130, 150, 180)
_HAIRLINE_MM = (-62, -62, -59, -47, -29, -14, 8, 12, -6, -10, 0, 30, 62, 78, 82)
_HAIRLINE_AXIS_MM = 78
_EAR_MM = (18, 80)  # height and depth
_EAR_CLEARANCE_MM = (24, 36)
_BROW_X_MM = (10, 19, 29, 39, 49, 57)
_BROW_Y_MM = (-13, -15, -17, -18, -16.5, -11)
# Colours relative to the skin's.
_FLUSH = (1.0, 0.87, 0.87)
_LIPS = (0.9, 0.68, 0.72)
_BROWS = (0.55, 0.53, 0.53)
_LASHES = (0.3, 0.28, 0.29)
_HOLLOW = (0.66, 0.52, 0.5)


class Patch(NamedTuple):
    """A small part of the chart."""

    texels: tuple[np.ndarray, ...]  # (P,) rows and (P,) columns
    values: np.ndarray  # (P,) of some map

    @classmethod
    def where(cls, mask: np.ndarray, values: np.ndarray) -> Patch:
        return cls(np.nonzero(mask), values[mask])


@dataclass(frozen=True)
class SkinMaps:
    """Maps are (H, W) or (H, W, 3), or else (h, w), at half that size."""

    chart: Chart
    pattern: np.ndarray  # colour relative to the person's usual tone: lips, brows, lashes, flush and shade
    grain: np.ndarray  # about 1: pores and mottling
    on_face: np.ndarray  # (h, w) from 0 to 1: where the reconstruction, and so a photo's projection, can be relied on
    near_hair: np.ndarray  # (h, w) from 0 to 1: where a photo may show hair, and can't show its own ears
    into_hair_mm: np.ndarray  # the signed distance from the usual hairline
    hair_cover: np.ndarray  # from 0 to 1: the usual hair, with a ragged edge
    strands: np.ndarray  # noise of unit variance that runs down from the crown
    shadow: np.ndarray  # from 0 to 1: inside the nose and the mouth
    upper_lids: np.ndarray  # from 0 to 1: what a blink unfolds, above the lashes' roots
    nostrils: Patch  # from 0 to 1
    inner_lids: Patch  # edge loops from the rim, negative inside
    inner_lips: Patch  # the same
    outer_lips: Patch  # the same


@lru_cache(maxsize=2)
def skin_maps(layout: Layout, atlas_size: int) -> SkinMaps:
    skin, unwrapping = load_skin(), unwrap_skin()
    height, width = (cells * atlas_size // ATLAS_CELLS for cells in (SKIN_REGION.height, SKIN_REGION.width))
    chart = Chart.of(unwrapping.uv, unwrapping.triangles, height, width)
    from_ear = np.hypot((skin.mean[:, 1] - _EAR_MM[0]) / 1.5, skin.mean[:, 2] - _EAR_MM[1])
    clear_of_ears = ramp(from_ear, *_EAR_CLEARANCE_MM)
    labels = np.column_stack(
        [skin.mean[:, :2], on_face(), clear_of_ears, into_hair_mm(), _nostrils(layout), skin.lid_ring, skin.lip_ring]
    )
    x, y, face, clear, hair, nostrils, lid_ring, lip_ring = cv2.split(chart.texels(labels[unwrapping.source]))
    random = np.random.default_rng(0)

    def noise(columns: int, rows: int) -> np.ndarray:
        coarse = random.normal(0, 1.2, (min(rows, height), min(columns, width))).astype(np.float32)
        return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)

    pattern = chart.texels(_vertex_pattern()[unwrapping.source])
    rows = np.flatnonzero(((abs(y + 15) < 12) & (face > 0.9)).any(1))
    brows = _brows(abs(x[rows]), y[rows]) * face[rows] * (0.8 + 0.08 * noise(300, 500)[rows])
    pattern[rows] = _tinted(pattern[rows], _BROWS, brows)
    grain = 1 + 0.008 * noise(420, 360) + 0.006 * noise(110, 90)
    strands = 0.75 * noise(640, 36) + 0.5 * noise(200, 16) + 0.35 * noise(700, 500)
    upper_lids = ramp(lid_ring, 1.5, 3.5) * ramp(lid_ring, 9, 6) * ramp(y, 2.5, 0)
    halved = width // 2, height // 2
    return SkinMaps(
        chart,
        pattern.clip(0.05),
        cv2.merge([grain] * 3),
        on_face=cv2.resize(face * clear, halved),
        near_hair=cv2.resize(ramp(hair, -14, -8) * clear, halved),
        into_hair_mm=hair,
        hair_cover=ramp(hair + 1.1 * strands, -8, 7),
        strands=strands,
        shadow=np.maximum(lip_ring < -0.5, nostrils),
        upper_lids=upper_lids,
        nostrils=Patch.where(nostrils > 0, nostrils),
        inner_lids=Patch.where(lid_ring < 0.5, lid_ring),
        inner_lips=Patch.where(lip_ring < 1, lip_ring),
        outer_lips=Patch.where((lip_ring > 1) & (lip_ring < 3), lip_ring),
    )


def on_face() -> np.ndarray:
    """(N,): 1 on the skin's vertices that the face template covers, inner lips included, and 0 on the others."""
    skin, model = load_skin(), load_head_model()
    covered = np.isin(skin.source, model.anchors[model.anchor_weights > 0.2])
    x, y, z = model.mean[skin.source].T
    return skin.refined(covered | ((z < 25) & (abs(x) < 60) & (y > -50) & (y < 110)))


@cache
def into_hair_mm() -> np.ndarray:
    """(N,): how far each of the skin's vertices is inside the usual hairline. Ears are outside it."""
    skin = load_skin()
    x, y, z = skin.mean.T
    places = np.column_stack([np.degrees(np.arctan2(abs(x), _HAIRLINE_AXIS_MM - z)), y])
    steps = np.linspace(0, 180, 120)
    line = np.column_stack([steps, np.interp(steps, _HAIRLINE_DEGREES, _HAIRLINE_MM)])
    distance = np.hypot(1.3 * (places[:, :1] - line[:, 0]), places[:, 1:] - line[:, 1]).min(1)  # 1.3 mm a degree
    inside = y < np.interp(places[:, 0], _HAIRLINE_DEGREES, _HAIRLINE_MM)
    return np.where(inside & (skin.lip_ring > 0), distance, -distance) - 40 * skin.ear


def _vertex_pattern() -> np.ndarray:
    """(N, 3)."""
    skin = load_skin()
    x, y, z = skin.mean.T
    normals = vertex_normals(skin.mean, skin.triangles)
    hollowness = ((neighbourhood_mean(skin.mean, skin.triangles, 10) - skin.mean) * normals).sum(1)
    cheeks = np.exp(-(((abs(x) - 45) / 22) ** 2) - ((y - 38) / 20) ** 2) * (z < 40)
    under_jaw = ramp(normals[:, 1], 0.2, 0.9) * ramp(y, 95, 120) * ramp(y, 150, 135)
    pattern = np.ones_like(skin.mean)
    for colour, amount in (
        (_FLUSH, 0.35 * cheeks + 0.6 * skin.ear),
        (_HOLLOW, 0.9 * skin.ear * ramp(hollowness, -0.3, 1.8) + 0.3 * under_jaw),
        (_HOLLOW, 0.35 * ramp(skin.lid_ring, 11, 2) + 0.6 * ramp(skin.lip_ring, 1.5, 0)),
        (_LIPS, ramp(skin.lip_ring, 5.4, 3.8)),
        (_LASHES, ramp(skin.lid_ring, 3, 0.8) * (0.25 + 0.75 * ramp(y, 4, 1))),
    ):
        pattern = _tinted(pattern, colour, amount)
    return pattern


def _nostrils(layout: Layout) -> np.ndarray:
    """(N,): 1 inside the nose, where a vertex is hidden from nearly every direction."""
    skin, average = load_skin(), skin_model(layout).neutral(layout.rest)
    near = (np.hypot(skin.mean[:, 0], skin.mean[:, 1] - 40) < 24) & (skin.mean[:, 2] < 0) & (skin.lip_ring > 0)
    triangles, seen = skin.triangles[near[skin.triangles].any(1)], []
    for yaw, pitch in product((-60, -20, 20, 60), (-30, 0, 30, 60)):
        points = 3 * (average - [0, 40, -30]) @ rotation_from_angles(yaw, pitch, 0).T + 100  # 3 pixels a millimetre
        columns, rows = points[near, :2].round().astype(int).clip(0, 199).T
        seen.append(points[near, 2] < rasterize(points, triangles, 200, 200).depth[rows, columns] + 3)
    inside = np.zeros(len(near), np.float32)
    inside[near] = ramp(np.mean(seen, axis=0), 0.5, 0.25)
    return inside


def _brows(side: np.ndarray, y: np.ndarray) -> np.ndarray:
    half_height = 3.4 - 2 * ramp(side, 35, 60)
    off_centre = abs(y - np.interp(side, _BROW_X_MM, _BROW_Y_MM).astype(np.float32)) / half_height
    return ramp(off_centre, 1.5, 0.4) * ramp(side, 8, 17) * ramp(side, 60, 50)


def _tinted(pattern: np.ndarray, colour: tuple[float, ...], amount: np.ndarray) -> np.ndarray:
    return pattern * (1 + amount.clip(0, 1)[..., None] * (np.array(colour, np.float32) - 1))
