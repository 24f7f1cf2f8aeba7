"""The whole head's textures: skin, hair, eyes and mouth in one atlas."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from facegan.facemodel.render.patterns import ramp
from facegan.inference.blending import Blender, blended
from facegan.inference.head import parts
from facegan.inference.head.deformation import skin_model
from facegan.inference.head.eye_texture import eye_colours, paint_eye
from facegan.inference.head.hair import Scalp
from facegan.inference.head.mouth_texture import THROAT, paint_teeth, paint_tongue
from facegan.inference.head.skin_maps import Patch, SkinMaps, skin_maps
from facegan.inference.head.skin_projection import project_skin, scalp_samples
from facegan.inference.layout import Layout
from facegan.inference.texture import SourceView

_SIZES = {512: 0.6, 1024: 3.5, 2048: np.inf}  # each with the most pixels per millimetre that it is used for
_ROUGHNESS_SIZE = 256
_ROUGHNESS = {"skin": 0.68, "hair": 0.85, "shadow": 1.0, "eye": 0.12, "wet": 0.35}
_INNER_LIP = np.array([0.88, 0.74, 0.76], np.float32)  # relative to the lips' colour
# Relative to the skin's colour.
_DARKEST_LID = np.array([0.66, 0.6, 0.6], np.float32)
_NOSTRIL = np.array([0.28, 0.17, 0.16], np.float32)
_EYE_CORNER = np.array([0.74, 0.53, 0.51], np.float32)


class Atlas(NamedTuple):
    colour: np.ndarray  # (S, S, 3) uint8
    roughness: np.ndarray  # (R, R) uint8


def paint_atlas(views: Sequence[SourceView], layout: Layout) -> Atlas:
    """Each part comes from the view that sees it best. With no views, it is no one's: a plain head."""
    finest = max((view.face.pose.scale for view in views), default=1)
    size = next(size for size, limit in _SIZES.items() if finest <= limit and (size > 512 or len(views) == 1))
    maps, colour = skin_maps(layout, size), np.empty((size, size, 3), np.uint8)
    blender, scalp = Blender(maps.pattern, maps.grain), Scalp(maps)
    for view in views:
        skull = skin_model(layout).neutral(view.face.neutral)
        projection = project_skin(view, skull, maps)
        blender.add(projection.colours, projection.seen * projection.uncovered * maps.on_face, projection.quality)
        scalp.add(projection, scalp_samples(view, skull))
    tone = blender.tone
    eyes = eye_colours(views, tone)
    white = float(np.clip(1.2 * eyes.white.mean(), 1, 240))
    skin, hair = scalp.painted_over(blender.result(), tone, blender.coverage)
    _soften_lids(skin, maps, tone)
    parts.SKIN_REGION.of(colour)[:] = _with_linings(skin, maps, tone, white)

    cell = size // parts.ATLAS_CELLS
    painted = dict.fromkeys(parts.EYE_REGIONS.values(), paint_eye(cell, eyes))
    for jaw, region in parts.TEETH_REGIONS.items():
        painted[region] = white * paint_teeth(region.height * cell, region.width * cell, jaw)
    painted |= {parts.TONGUE_REGION: white * paint_tongue(cell), parts.NECK_BASE_REGION: 0.8 * tone}
    for region, picture in painted.items():
        region.of(colour)[:] = picture.clip(0, 255)
    return Atlas(colour, _roughness(maps, hair, cv2.resize(colour, (_ROUGHNESS_SIZE,) * 2)[..., 0] / white))


def _soften_lids(skin: np.ndarray, maps: SkinMaps, tone: np.ndarray) -> None:
    """Changes `skin`. A photo shows lashes over a folded upper lid, and a blink would stretch them into streaks."""
    rows = np.flatnonzero(maps.upper_lids.max(1))
    softened = np.maximum(cv2.blur(skin[rows], (skin.shape[1] // 64 | 1, 1)), (tone * _DARKEST_LID).astype(np.uint8))
    skin[rows] = blended(skin[rows], softened, maps.upper_lids[rows])


def _with_linings(skin: np.ndarray, maps: SkinMaps, tone: np.ndarray, white: float) -> np.ndarray:
    """Darkens the nostrils, and paints over the photo's eyes and teeth, which land inside the lids and lips."""

    def paint(patch: Patch, colours: np.ndarray, opacity: np.ndarray) -> None:
        skin[patch.texels] = parts.mixed(skin[patch.texels], colours, opacity).clip(0, 255)

    nose, lids, lips = maps.nostrils, maps.inner_lids, maps.inner_lips
    paint(nose, np.minimum(skin[nose.texels], tone * _NOSTRIL), nose.values)
    lining = parts.mixed(tone * _EYE_CORNER, 0.6 * tone * _EYE_CORNER, ramp(lids.values, -2, -4))
    paint(lids, lining, ramp(lids.values, 0, -1))
    lip_colour = np.median(skin[maps.outer_lips.texels], axis=0)
    lining = parts.mixed(lip_colour * _INNER_LIP, white * THROAT, ramp(lips.values, -0.3, -2.2))
    paint(lips, lining, ramp(lips.values, 1, 0.2))
    return skin


def _roughness(maps: SkinMaps, hair: np.ndarray, brightness: np.ndarray) -> np.ndarray:
    """`brightness` (R, R) is the atlas's, relative to white: what is painted as shadow must not shine."""
    roughness = np.full((_ROUGHNESS_SIZE, _ROUGHNESS_SIZE), _ROUGHNESS["skin"], np.float32)
    skin = parts.SKIN_REGION.of(roughness)
    for name, amount in (("hair", hair), ("shadow", maps.shadow)):
        skin += (_ROUGHNESS[name] - skin) * cv2.resize(amount, skin.shape[::-1])
    for region in parts.EYE_REGIONS.values():
        region.of(roughness)[:] = _ROUGHNESS["eye"]
    for region in (*parts.TEETH_REGIONS.values(), parts.TONGUE_REGION):
        region.of(roughness)[:] = np.interp(
            region.of(brightness), (0.4, 0.9), (_ROUGHNESS["shadow"], _ROUGHNESS["wet"])
        )
    return (255 * roughness).astype(np.uint8)
