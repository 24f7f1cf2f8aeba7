"""Eyeballs that turn, and lids that close over them."""

from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation

from facegan.facemodel.head import Part, load_head_model
from facegan.inference.head.openings import eye_openings
from facegan.inference.head.parts import EYE_REGIONS, HeadPart, grid_triangles
from facegan.inference.head.skin import load_skin, morph_index

EYEBALL_RADIUS_MM = 15.2  # larger than life, as the head model's is, so that it fills the corners of the lids
PAINTED_RADIUS_MM = 17  # along the eyeball, from the pupil to the edge of its texture
_POLAR_DEGREES = (0, 8, 16, 24, 33, 43, 54, 66, 80, 100, 125, 152, 180)
_MERIDIANS = 24
_LID_THICKNESS_MM = 0.7
_BLINK_OVERLAP_MM = 0.8
# Each target's rotation vector, in degrees, for the left eye.
_TURNS = {"Up": (-15, 0, 0), "Down": (22, 0, 0), "In": (0, 22, 0), "Out": (0, -22, 0)}


def eyeball_centre(skin: np.ndarray, side: str) -> np.ndarray:
    """(3,): where the eyeball sits behind the lids of `skin` (N, 3), which has no expression."""
    model, rim = load_head_model(), eye_openings()[side].rim
    own = (model.part == Part.EYE) & ((model.mean[:, 0] > 0) == (side == "Left"))
    centre = model.mean[own].mean(0) + (skin[rim] - load_skin().mean[rim]).mean(0)
    # The depth at which the rim, on the whole, rests on the eyeball.
    sideways = np.linalg.norm(skin[rim, :2] - centre[:2], axis=1)
    behind_rim = np.sqrt(((EYEBALL_RADIUS_MM + _LID_THICKNESS_MM) ** 2 - sideways**2).clip(0))
    centre[2] = np.quantile(skin[rim, 2] + behind_rim, 0.7)
    return centre


def eyeball(centre: np.ndarray, side: str) -> HeadPart:
    directions, triangles, uv = _unit_sphere()
    offsets = EYEBALL_RADIUS_MM * directions
    morphs = np.zeros((len(load_head_model().expression), *offsets.shape), np.float32)
    for direction, turn in _TURNS.items():
        rotation = Rotation.from_rotvec(np.multiply(turn, [1, 1 if side == "Left" else -1, 1]), degrees=True)
        morphs[morph_index(f"eyeLook{direction}{side}")] = rotation.apply(offsets) - offsets
    return HeadPart(centre + offsets, triangles, EYE_REGIONS[side].place(uv), morphs)


def fit_lids(skin: np.ndarray, morphs: np.ndarray, centre: np.ndarray, side: str) -> None:
    """Changes `skin` (N, 3) and its `morphs` (52, N, 3): a blink then shuts this eye, and no lid enters the eyeball."""
    opening, blink = eye_openings()[side], morphs[morph_index(f"eyeBlink{side}")]
    blink += opening.closing(skin + blink, upper_share=1, overlap_mm=_BLINK_OVERLAP_MM)
    lids = np.flatnonzero((opening.influence > 0) & (load_skin().lid_ring >= 0))
    skin[lids] += _lift(skin[lids] - centre)
    moving = np.flatnonzero(morphs.take(lids, 1).any((1, 2)))[:, None], lids
    offsets = morphs[moving]
    for weight in (1, 0.7, 0.4):  # a target moves along a chord, which is deepest in the eyeball part of the way
        offsets += _lift(skin[lids] - centre + weight * offsets) / weight
    morphs[moving] = offsets


def _lift(offsets: np.ndarray) -> np.ndarray:
    """Points relative to the eyeball's centre, (..., 3) -> how far forward each must move to lie outside it."""
    room = (EYEBALL_RADIUS_MM + _LID_THICKNESS_MM) ** 2 - np.square(offsets[..., :2]).sum(-1)
    depth = np.where(room > 0, offsets[..., 2] + np.sqrt(room.clip(0)), 0).clip(0)
    return depth[..., None] * np.array([0, 0, -1], np.float32)


@cache
def _unit_sphere() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Vertices (N, 3) with a pole at the pupil, triangles, and texture coordinates (N, 2) centred on that pole."""
    polar = np.radians(_POLAR_DEGREES).repeat(_MERIDIANS)
    azimuth = np.tile(np.arange(_MERIDIANS) * 2 * np.pi / _MERIDIANS, len(_POLAR_DEGREES))
    around = np.column_stack([np.cos(azimuth), np.sin(azimuth)])
    vertices = np.column_stack([np.sin(polar)[:, None] * around, -np.cos(polar)])
    uv = 0.5 + 0.5 * (polar * EYEBALL_RADIUS_MM / PAINTED_RADIUS_MM).clip(max=0.94)[:, None] * around
    # Each pole's ring becomes one vertex.
    welded = np.arange(len(polar)).clip(_MERIDIANS - 1, len(polar) - _MERIDIANS) - (_MERIDIANS - 1)
    triangles = welded[grid_triangles(len(_POLAR_DEGREES), _MERIDIANS, wrap=True)][:, ::-1]
    kept = slice(_MERIDIANS - 1, len(polar) - _MERIDIANS + 1)
    return vertices[kept].astype(np.float32), triangles[(triangles != np.roll(triangles, 1, 1)).all(1)], uv[kept]
