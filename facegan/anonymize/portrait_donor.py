"""A portrait that acts out a person's face: its features, on their movements and in their light.

Creases, puffed cheeks and shadows come through as an expression ratio image (Liu, Shan and Zhang, 2001): the frame
divided by the person's own face at rest. Whatever is always on their face cancels in that ratio.
"""

from functools import cache

import cv2
import numpy as np

from facegan.anonymize.atlas import load_atlas
from facegan.anonymize.baseline import Baseline
from facegan.anonymize.eyes_and_mouth import draw_eye, draw_mouth, with_lids_shut
from facegan.anonymize.face_view import FaceView
from facegan.anonymize.portraits import TEXTURE_SIZE, Portrait
from facegan.anonymize.retargeting import Retargeting
from facegan.anonymize.skin_light import BROWS, EYES, SIZE, blurred, edge_distance_mm, from_log, plain_skin
from facegan.geometry.raster import rasterize
from facegan.landmarks import mesh_regions as regions

_LIGHT_BLUR_MM = 14
_CREASE_BLUR_MM = 1.6
_MAX_CREASE = 0.4  # in log colour
_MAX_HIGHLIGHT = 0.12  # more would show the person's own creases, in negative, when they smooth out
_PARTING_MM = (1, 6)
_NOT_SKIN = (0.3, 0.55)  # in log colour: how much darker than skin such things are
_PORTRAIT_WHITE = 190  # the grey level of the white of an eye, in a well-exposed photo
_PORTRAIT_SATURATION = 0.45  # of skin in such a photo: the range of its log colours
_MAX_SATURATION = 0.85
_DARK_SKIN = (60, 110)  # grey levels: from dark skin to light
_DARK_SKIN_SHINE = 2.0  # times the portrait's highlights, added to them
_MIN_EYE_WHITE = (2.1, 1.12)  # times the brightness of each of those
_SKIN_TINT = 0.3  # the share of the skin's hue that the white of an eye has


class PortraitDonor:
    follows_mesh = True

    def __init__(self, portrait: Portrait, person: Baseline) -> None:
        self._portrait, self._person = portrait, person
        # In pale or grey footage, the portrait's lips would look painted.
        saturation = np.clip(np.ptp(person.light[SIZE // 2, SIZE // 2]) / _PORTRAIT_SATURATION, 0, 1) * _MAX_SATURATION
        grey = portrait.features.mean(2, keepdims=True)
        # Skin shines as brightly whatever its colour, so highlights stand out more on dark skin.
        shine = np.interp(from_log(person.light[SIZE // 2, SIZE // 2]).mean(), _DARK_SKIN, (_DARK_SKIN_SHINE, 0))
        features = grey + np.float32(saturation) * (portrait.features - grey) + np.float32(shine) * grey.clip(0)
        features = np.maximum(features, np.log(person.haze + (1 - person.haze) * np.exp(features)))
        self._features_at = cache(lambda size: cv2.resize(features, (size, size), interpolation=cv2.INTER_AREA))
        # Where hair or spectacles lie on the face at rest, their moving would show as a bright patch.
        darker = (person.light - person.texture).mean(2, keepdims=True)
        self._crease_mask = _away_from_eyes() * np.interp(darker, _NOT_SKIN, (1, 0)).astype(np.float32)
        self._retarget = Retargeting(person.shape, portrait.shape)

    def draw(self, view: FaceView, hands: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        atlas, canvas = load_atlas(), view.canvas
        filmed_per_mm = view.pixels_per_mm / view.window.zoom
        per_mm = filmed_per_mm * canvas.zoom
        shape = with_lids_shut(self._retarget(view.pose.invert(view.mesh), filmed_per_mm))
        mesh = canvas.from_photo(view.window.to_photo(view.pose.apply(shape)))
        light, creases = self._light_and_creases(view, hands)
        texels = int(np.clip(1.3 * per_mm * atlas.side_mm // 32 * 32, SIZE, TEXTURE_SIZE))
        texture = from_log(cv2.resize(light + creases, (texels, texels)) + self._features_at(texels))
        raster = rasterize(mesh, atlas.triangles, canvas.size, canvas.size)
        colours = _sampled(texture, raster.interpolate(self._features_uv(shape), atlas.triangles))
        for side in range(2):
            lid = from_log(_sampled(light, atlas.uv[None, regions.IRISES[side, :1]])[0, 0]) + 1
            least = lid.mean() * np.interp(lid.mean(), _DARK_SKIN, _MIN_EYE_WHITE)
            white = max(self._person.eye_white, least) * (lid / lid.mean()) ** _SKIN_TINT
            iris, black = self._portrait.iris * white / _PORTRAIT_WHITE, self._person.haze * lid
            draw_eye(colours, mesh, side, per_mm, white, iris, black)
        draw_mouth(colours, mesh, per_mm, view)
        return colours, raster.triangle >= 0

    def _light_and_creases(self, view: FaceView, hands: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Both are log colours (SIZE, SIZE, 3)."""
        seen, change = view.seen_texels(hands), view.texture - self._person.texture
        weights = seen * plain_skin()
        overall = np.median(change[weights > 0.5], axis=0) if (weights > 0.5).any() else np.zeros(3, np.float32)
        weights /= (1 + np.square((change - overall) / 0.3).mean(2)) ** 2  # hair and background aren't light
        broad = overall + blurred(change - overall, weights, _LIGHT_BLUR_MM, prior=0.01)
        fine = blurred((change - broad).clip(-_MAX_CREASE, _MAX_HIGHLIGHT), seen, _CREASE_BLUR_MM, prior=0.05)
        fine *= self._crease_mask
        # On a mesh that is only roughly in place, the person's features wouldn't cancel.
        return self._person.light + broad, fine * view.capture.is_measured

    def _features_uv(self, shape: np.ndarray) -> np.ndarray:
        """(478, 2). A lowered lid shows skin in place of stretched lashes, and parted lips lose their seam's shadow."""
        uv = load_atlas().uv.copy()
        for upper, lower in zip(regions.UPPER_LIDS, regions.LOWER_LIDS, strict=True):
            now, at_rest = ((own[lower[0], 1] - own[upper[0], 1]).max() for own in (shape, self._portrait.shape))
            lowered, rows = np.clip(1.3 * (1 - now / at_rest) - 0.2, 0, 1), upper[:, 1:-1]
            skin = uv[rows[1]] + np.array([0.6, 0.8])[:, None, None] * (uv[rows[2]] - uv[rows[1]])
            uv[rows[:2]] += lowered * (skin - uv[rows[:2]])
        gap_mm = (shape[regions.LOWER_LIP[0], 1] - shape[regions.UPPER_LIP[0], 1]).max()
        for rows in (regions.UPPER_LIP[:, 1:-1], regions.LOWER_LIP[:, 1:-1]):
            lip = uv[rows[1]] + np.array([0.4, 0.7])[:, None, None] * (uv[rows[2]] - uv[rows[1]])
            uv[rows[:2]] += np.interp(gap_mm, _PARTING_MM, (0, 1)) * (lip - uv[rows[:2]])
        return uv


@cache
def _away_from_eyes() -> np.ndarray:
    """(SIZE, SIZE, 1). The person's eyes and brows never cancel exactly, so they are left out."""
    away_mm = load_atlas().distance_mm([*EYES, *BROWS], SIZE)
    return (np.interp(away_mm, (1, 5), (0, 1)) * (edge_distance_mm() / 14).clip(0, 1))[..., None].astype(np.float32)


def _sampled(texture: np.ndarray, uv: np.ndarray) -> np.ndarray:
    return cv2.remap(
        texture, np.ascontiguousarray(uv) * len(texture) - 0.5, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )
