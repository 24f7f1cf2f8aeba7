"""Lips that meet, and the teeth and tongue behind them."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation

from facegan.facemodel.head import Part, load_head_model
from facegan.facemodel.render.patterns import ramp
from facegan.geometry.raster import rasterize
from facegan.geometry.topology import keep_triangles
from facegan.inference.head.openings import mouth_opening
from facegan.inference.head.parts import TEETH_REGIONS, TONGUE_REGION, HeadPart
from facegan.inference.head.skin import load_skin, morph_index
from facegan.inference.head.teeth import dental_arch

# From the middle of the line where the lips meet to the middle of each arch's biting edge.
_INCISORS_MM = {"upper": (0, 3.4, 4), "lower": (0, -0.5, 6.5)}
_TONGUE_SHIFT_MM = (0, 6, 0)
_TONGUE_OUT_MM = np.array([0, -8.5, -34])  # of its tip, which rises over the lower teeth and lip
_JAW_TARGETS = ("jawOpen", "jawForward", "jawLeft", "jawRight")
_LIP_OVERLAP_MM = 0.15
_REST_CLEARANCE_MM = 3.5  # between the teeth and the skin in front of them
_MOVING_CLEARANCE_MM = 3.0  # the same under any one target at full strength
_MAX_RETREAT_MM = 12
_DEPTH_MAP_MM = 110  # the side of the square round the mouth in which clearance is measured
_PIXELS_PER_MM = 2  # the edge of a rolled lip is a sliver


def seal_lips(skin: np.ndarray) -> None:
    """Changes `skin` (N, 3), which has no expression, so that its lips meet."""
    skin += mouth_opening().closing(skin, upper_share=0.5, overlap_mm=_LIP_OVERLAP_MM)


def mouth_parts(skin: np.ndarray, morphs: np.ndarray, used: np.ndarray | bool) -> list[HeadPart]:
    """The upper teeth, lower teeth and tongue for `skin` (N, 3) and its `morphs` (52, N, 3), fitted to those `used`."""
    rim, average = mouth_opening().rim, load_skin().mean
    widening = np.array([np.sqrt(np.ptp(skin[rim, 0]) / np.ptp(average[rim, 0])), 1, 1], np.float32)
    middle = _lip_line_middle(skin)
    parts = [replace(part, vertices=part.vertices.astype(np.float32) * widening + middle) for part in _average_parts()]
    jaw = _jaw_motions(skin, morphs)
    parts[1:] = [replace(one, morphs=one.morphs + one.vertices @ jaw[:, :3] + jaw[:, 3:]) for one in parts[1:]]
    teeth = np.concatenate([part.vertices for part in parts[:2]])
    teeth_morphs = np.concatenate([part.morphs for part in parts[:2]], axis=1)
    back = np.array([0, 0, 1], np.float32)
    outer = _outer_skin()[0]
    front, front_morphs, teeth = skin[outer] - middle, morphs.take(outer, 1), (teeth - middle).astype(np.float32)
    setback = max(0, _REST_CLEARANCE_MM - _clearance(front, teeth)) * back
    # Where a target draws the lips or cheeks in, it draws the teeth back too, rather than let them through.
    retreats, moved_teeth = np.zeros((len(morphs), 1, 3), np.float32), teeth + setback + teeth_morphs
    for index in np.flatnonzero(used & (abs(morphs[:, rim]).max((1, 2)) > 0.5)):
        clearance = _clearance(front + front_morphs[index], moved_teeth[index])
        retreats[index] = np.clip(_MOVING_CLEARANCE_MM - clearance, 0, _MAX_RETREAT_MM) * back
    return [replace(part, vertices=part.vertices + setback, morphs=part.morphs + retreats) for part in parts]


def _lip_line_middle(skin: np.ndarray) -> np.ndarray:
    rim = mouth_opening().rim
    return skin[rim[abs(load_skin().mean[rim, 0]) < 8]].mean(0)


def _clearance(skin: np.ndarray, teeth: np.ndarray) -> float:
    """How far the teeth stay behind `_outer_skin`, seen from the front. Both are relative to the mouth's middle."""
    corner = np.array([_DEPTH_MAP_MM / 2, _DEPTH_MAP_MM / 3, 0], np.float32)
    meshes, size = ((skin, _outer_skin()[1]), (teeth, _teeth_triangles())), _DEPTH_MAP_MM * _PIXELS_PER_MM
    front, back = (rasterize((points + corner) * _PIXELS_PER_MM, own, size, size).depth for points, own in meshes)
    overlap = np.isfinite(front) & np.isfinite(back)
    return float((back[overlap] - front[overlap]).min(initial=np.inf)) / _PIXELS_PER_MM


@cache
def _teeth_triangles() -> np.ndarray:
    upper, lower = map(dental_arch, _INCISORS_MM)
    return np.concatenate([upper.triangles, lower.triangles + len(upper.vertices)])


@cache
def _outer_skin() -> tuple[np.ndarray, np.ndarray]:
    """The skin's vertices on the lips, cheeks and chin, and the triangles among them."""
    skin = load_skin()
    x, y, z = skin.mean.T
    outer = (skin.lip_ring >= 1) & (abs(x) < 55) & (y > 42) & (y < 112) & (z < 35)
    return keep_triangles(skin.triangles, outer[skin.triangles].all(1))


def _jaw_motions(skin: np.ndarray, morphs: np.ndarray) -> np.ndarray:
    """(52, 4, 3): affine maps from a point on the lower jaw to its offset. The chin and jawline show that motion."""
    template = load_skin()
    _, y, z = template.mean.T
    chin = np.flatnonzero((y > 92) & (y < 115) & (z < 35) & (template.lip_ring > 8))
    centre, motions = skin[chin].mean(0), np.zeros((len(morphs), 4, 3), np.float32)
    for index in map(morph_index, _JAW_TARGETS):
        moved = skin[chin] + morphs[index, chin]
        turn = Rotation.align_vectors(moved - moved.mean(0), skin[chin] - centre)[0].as_matrix().T
        motions[index] = np.vstack([turn - np.eye(3), moved.mean(0) - centre @ turn])
    return motions


@cache
def _average_parts() -> list[HeadPart]:
    """Relative to the middle of the lips' line, and without the jaw's motion."""
    model, parts = load_head_model(), []
    for jaw, offset in _INCISORS_MM.items():
        arch = dental_arch(jaw)
        still = np.zeros((len(model.expression), *arch.vertices.shape), np.float32)
        parts.append(HeadPart(arch.vertices + offset, arch.triangles, TEETH_REGIONS[jaw].place(arch.uv), still))
    source, triangles = keep_triangles(model.triangles, model.part[model.triangles[:, 0]] == Part.TONGUE)
    tongue = model.mean[source] - _lip_line_middle(load_skin().mean) + _TONGUE_SHIFT_MM
    from_above = 0.05 + 0.9 * (tongue - tongue.min(0))[:, [0, 2]] / np.ptp(tongue, axis=0)[[0, 2]]
    morphs = np.zeros_like(model.expression[:, source])
    morphs[morph_index("tongueOut")] = ramp(from_above[:, 1:], 1, 0.25) * _TONGUE_OUT_MM
    return [*parts, HeadPart(tongue, triangles, TONGUE_REGION.place(from_above), morphs)]
