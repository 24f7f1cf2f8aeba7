"""Projecting one photo onto the whole head's skin."""

from functools import cache

import numpy as np

from facegan.facemodel.render.patterns import ramp
from facegan.inference.gaze import SeenEye
from facegan.inference.head.deformation import skin_model
from facegan.inference.head.openings import Opening, eye_openings
from facegan.inference.head.skin_maps import SkinMaps, into_hair_mm, on_face
from facegan.inference.head.unwrapping import unwrap_skin
from facegan.inference.projection import Projection, project
from facegan.inference.texture import SourceView

_SCALP_MARGIN_MM = 6  # the skull is a guess, so more of its outline may be background
_WELL_INSIDE_HAIR_MM = 10
_SKULL_CENTRE_MM = np.array([0, -20, 85])
_BACKGROUND_MM = 165  # from that centre: beyond most hair
_LIKE_BACKGROUND = 30  # a distance between 8-bit colours
_MAX_LID_SHIFT_MM = 4
_LID_MARGIN_MM = 0.35  # keeps the white of the eye off the lids
_EXPRESSION_TOLERANCE_MM = 25  # skin that an expression has moved this far counts half, where another view has it


def project_skin(view: SourceView, skull: np.ndarray, maps: SkinMaps) -> Projection:
    """`skull` (N, 3) is the skin of that view's head, with no expression."""
    face, model, source = view.face, skin_model(view.face.layout), unwrap_skin().source
    motion = np.tensordot(face.weights, model.morphs, 1)
    surface = skull + motion
    in_photo = face.pose.apply(surface)
    for side, eye in view.eyes.items():
        in_photo[:, :2] += _lid_shifts(in_photo[:, :2], eye_openings()[side], eye, side, face.pose.scale)
    triangles, scalp = _outline()
    margins = view.outline_margin_mm + _SCALP_MARGIN_MM * scalp
    projection = project(face, view.occlusion, maps.chart, surface[source], in_photo[source], triangles, margins)
    at_rest = 1 / (1 + np.linalg.norm(motion, axis=1).max() / _EXPRESSION_TOLERANCE_MM)
    return projection._replace(quality=projection.quality * np.float32(at_rest))


def scalp_samples(view: SourceView, skull: np.ndarray) -> np.ndarray:
    """(P, 3): the photo's colours over the side of the scalp that faces the camera, less those of the background."""
    face = view.face
    scalp = skull[(into_hair_mm() > _WELL_INSIDE_HAIR_MM) & (skull[:, 1] < 0)]
    rays, to_camera = scalp - _SKULL_CENTRE_MM, face.camera.position / np.linalg.norm(face.camera.position)
    facing = rays @ to_camera / np.linalg.norm(rays, axis=1)

    def colours(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        pixels = face.pose.apply(points)[:, :2].round().astype(int)
        clipped = pixels.clip(0, np.subtract(face.image.shape[1::-1], 1))
        return face.image[clipped[:, 1], clipped[:, 0]].astype(np.float32), (pixels == clipped).all(1)

    own, in_photo = colours(scalp - 0.05 * rays)
    sideways = rays - np.outer(rays @ to_camera, to_camera)
    beyond, _ = colours(_SKULL_CENTRE_MM + _BACKGROUND_MM * sideways / np.linalg.norm(sideways, axis=1, keepdims=True))
    like_background = np.linalg.norm(own - beyond, axis=1) < _LIKE_BACKGROUND
    return own[in_photo & ((facing > 0.55) | ((facing > 0) & ~like_background))]


def _lid_shifts(points: np.ndarray, opening: Opening, eye: SeenEye, side: str, pixels_per_mm: float) -> np.ndarray:
    """(N, 2) in pixels, that put the lids' rims on the lids in the photo: a millimetre off would show in a blink."""
    lids = np.array([eye.landmarks.upper_lid, eye.landmarks.lower_lid])[:, :: -1 if side == "Left" else 1]
    across = lids[0, -1] - lids[0, 0]
    down = np.array([-across[1], across[0]]) / np.linalg.norm(across)
    shifts = np.zeros_like(points)
    for rim, lid, outward in ((opening.upper, lids[0], -down), (opening.lower, lids[1], down)):
        own, seen = _fractions(points[rim]), _fractions(lid)
        targets = np.column_stack([np.interp(own, seen, axis) for axis in lid.T])
        shifts[rim] = targets + _LID_MARGIN_MM * pixels_per_mm * outward - points[rim]
    limit = _MAX_LID_SHIFT_MM * pixels_per_mm
    return shifts.clip(-limit, limit)[opening.nearest] * opening.influence[:, None]


def _fractions(path: np.ndarray) -> np.ndarray:
    """How far along `path` (P, 2) each of its points is, from 0 to 1."""
    walked = np.linalg.norm(np.diff(path, axis=0, prepend=path[:1]), axis=1).cumsum()
    return walked / walked[-1]


@cache
def _outline() -> tuple[np.ndarray, np.ndarray]:
    """The unwrapped triangles of the face and scalp, and how far each vertex belongs to the scalp, from 0 to 1."""
    unwrapping = unwrap_skin()
    face, hair_mm = on_face()[unwrapping.source], into_hair_mm()[unwrapping.source]
    return unwrapping.triangles[((face > 0) | (hair_mm > -5))[unwrapping.triangles].all(1)], ramp(hair_mm, 0, 20)
