"""ICT-FaceKit's shapes on the embedded head's mesh, and so on the face template."""

from dataclasses import replace

import numpy as np

from facegan.facemodel.head import HeadModel, Part
from facegan.facemodel.ict import reader
from facegan.facemodel.landmarks import LANDMARK_COUNT, MIRRORED
from facegan.geometry.surface import Surface
from facegan.geometry.wrapping import extend, weighted_corners, wrap

_PARTED = 0.3  # of jawOpen: enough that neither lip is taken for the other
# The person's right half, on the neutral mesh with its lips parted. They follow AFLW2000-3D's convention: the skin
# nearest to the mean `pt3d_68` of its training split, but on the rims of the lids and lips.
# fmt: off
_LANDMARKS = {
    0: (-75.9, 11.0, 70.0), 1: (-73.4, 31.4, 67.3), 2: (-69.5, 50.5, 65.2), 3: (-64.8, 67.0, 61.7),
    4: (-59.3, 84.6, 52.7), 5: (-49.8, 99.0, 36.9), 6: (-38.3, 109.1, 18.7), 7: (-23.3, 118.5, 2.8),
    8: (0, 123.8, -3.6),
    17: (-58.9, -14.2, 6.5), 18: (-50.5, -20.8, -5.7), 19: (-39.6, -23.0, -14.0), 20: (-29.1, -21.9, -19.2),
    21: (-19.7, -19.4, -21.7),
    27: (0, 1.3, -24.3), 28: (0, 13.7, -33.8), 29: (0, 26.1, -43.4), 30: (0, 35.3, -46.5),
    31: (-12.6, 45.7, -25.4), 32: (-6.8, 46.4, -29.2), 33: (0, 47.3, -31.9),
    36: (-44.6, 1.9, -1.7), 37: (-38.7, -2.6, -9.3), 38: (-27.8, -3.2, -11.0), 39: (-18.4, 3.7, -7.6),
    40: (-27.3, 5.4, -9.8), 41: (-38.6, 5.5, -8.0),
    48: (-25.6, 75.2, -14.2), 49: (-17.5, 66.0, -26.2), 50: (-6.1, 61.0, -33.1), 51: (0, 62.2, -34.1),
    57: (0, 89.9, -25.0), 58: (-9.2, 88.5, -24.0), 59: (-17.1, 83.2, -19.7),
    60: (-21.5, 75.6, -13.2), 61: (-7.6, 70.1, -26.5), 62: (0, 70.1, -28.4), 66: (0, 80.7, -22.4),
    67: (-7.6, 79.6, -21.1),
}
# fmt: on


def transfer(kit: reader.FaceKit, head: HeadModel) -> HeadModel:
    """`head` with the kit's mean, identity and expressions. Its traits are left for the caller to set.

    The template's vertices are added after the head's own, so that they lie on the kit's finer surface.
    """
    jaw = head.expression_names.index("jawOpen")
    surface = Surface(kit.neutral + _PARTED * kit.expression[jaw], kit.skin_triangles)
    on_template = weighted_corners(head.anchors, head.anchor_weights, len(head.mean))
    outer = (head.part == Part.SKIN) & (head.lid_ring >= 0) & (head.lip_ring >= 0)
    parted = head.mean + _PARTED * head.expression[jaw]
    bent, paired = wrap(parted, head.triangles, surface, (on_template[:LANDMARK_COUNT], _landmarks()), outer)

    def on_kit(points: np.ndarray, shapes: np.ndarray) -> np.ndarray:
        nearest = surface.nearest(points)
        return weighted_corners(kit.skin_triangles[nearest.triangles], nearest.weights, len(shapes)) @ shapes

    # One row per vertex: its place with the lips parted, then its offset in each mode.
    modes = np.concatenate([kit.neutral[None] + _PARTED * kit.expression[jaw], kit.identity, kit.expression])
    shapes = modes.transpose(1, 0, 2).reshape(len(kit.neutral), -1).astype(np.float64)
    carried = on_kit(bent, shapes)
    carried[:, :3] -= bent
    carried = extend(carried, paired, head.triangles)
    carried[:, :3] += bent
    _place_loose_parts(carried, shapes, kit, head, parted)

    template = on_template @ carried
    across_eye = (head.lid_ring[head.anchors] <= 0).all(1)  # the kit has an opening there
    template[~across_eye] = on_kit(template[~across_eye, :3], shapes)
    modes = np.concatenate([carried, template]).reshape(-1, len(modes), 3).transpose(1, 0, 2).astype(np.float32)
    expression = modes[-len(kit.expression) :]
    for index, name in enumerate(head.expression_names):
        if name.startswith("eyeLook") or name == "tongueOut":  # the kit's eyeballs and tongue don't move
            own = np.flatnonzero(head.part == (Part.TONGUE if name == "tongueOut" else Part.EYE))
            expression[index, own] = head.expression[index, own]
    mean = modes[0] - _PARTED * expression[jaw]
    return replace(
        head.with_template_vertices(), mean=mean, identity=modes[1 : -len(expression)], expression=expression
    )


def _place_loose_parts(
    carried: np.ndarray, shapes: np.ndarray, kit: reader.FaceKit, head: HeadModel, parted: np.ndarray
) -> None:
    """Eyeballs, teeth and tongue keep their own shape, and move as the kit's do, by an affine map per mode."""
    jaw = head.expression_names.index("jawOpen")
    in_mouth, kit_teeth = head.part >= Part.TEETH, np.array(reader.TEETH)
    lower, kit_lower = (np.linalg.norm(moves, axis=1) > 3 for moves in (head.expression[jaw], kit.expression[jaw]))
    parts = [
        ((head.part == Part.EYE) & (head.mean[:, 0] > 0), np.array(reader.LEFT_EYEBALL)),
        ((head.part == Part.EYE) & (head.mean[:, 0] < 0), np.array(reader.RIGHT_EYEBALL)),
        ((head.part == Part.TEETH) & ~lower, kit_teeth[~kit_lower[kit_teeth]]),
        (in_mouth & (lower | (head.part == Part.TONGUE)), kit_teeth[kit_lower[kit_teeth]]),
    ]
    for own, theirs in parts:
        source = shapes[theirs, :3]
        placed = parted[own] + _front(source) - _front(parted[own & (head.part != Part.TONGUE)])
        affine = np.linalg.lstsq(np.column_stack([source, np.ones(len(source))]), shapes[theirs])[0]
        carried[own] = np.column_stack([placed, np.ones(len(placed))]) @ affine


def _front(points: np.ndarray) -> np.ndarray:
    """(3,): the middle of the points that are nearest the camera, at the depth of the very nearest."""
    near = points[points[:, 2] < points[:, 2].min() + 6]
    return np.append((near.min(0) + near.max(0))[:2] / 2, near[:, 2].min())


def _landmarks() -> np.ndarray:
    points = np.zeros((LANDMARK_COUNT, 3))
    for index, point in _LANDMARKS.items():
        points[index], points[MIRRORED[index]] = point, np.multiply(point, [-1, 1, 1])
    return points
