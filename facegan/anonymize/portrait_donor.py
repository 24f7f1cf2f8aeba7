"""A portrait that acts out a person's face: its features, on their movements and in their light.

Creases, puffed cheeks and shadows come through as an expression ratio image (Liu, Shan and Zhang, 2001): the frame
divided by the person's own face at rest. Whatever is always on their face cancels in that ratio.
"""

from functools import cache

import cv2
import numpy as np

from facegan.anonymize.atlas import load_atlas
from facegan.anonymize.baseline import Baseline
from facegan.anonymize.complexion import DARK_SKIN, matched_features
from facegan.anonymize.eye_drawing import EyeColours, draw_eye, with_lids_like_other, with_lids_shut
from facegan.anonymize.face_view import FaceView
from facegan.anonymize.feature_alignment import mesh_corrections
from facegan.anonymize.hands_in_front import drawn_hands, within_reach
from facegan.anonymize.mouth_drawing import draw_mouth
from facegan.anonymize.portraits import TEXTURE_SIZE, Portrait
from facegan.anonymize.retargeting import Retargeting
from facegan.anonymize.skin_light import BROWS, EYES, LIPS, SIZE, blurred, edge_distance_mm, from_log, plain_skin
from facegan.anonymize.tongue import tongue_matte
from facegan.geometry.raster import rasterize
from facegan.landmarks import mesh_regions as regions

_LIGHT_BLUR_MM = 14
_CREASE_BLUR_MM = 1.6
_MAX_CREASE = 0.4  # in log colour
_MAX_HIGHLIGHT = 0.12  # more would show the person's own creases, in negative, when they smooth out
_SHADE_BLUR_MM = 4
_MAX_SHADE = 0.3  # in log colour
_HAND_SHADOW = 2.5  # times a finger's width
_PARTING_MM = (1, 6)
_LASHES_MM = 3  # beyond the lids
_LONG_LASHES_MM = 14
_MAX_EYE_HIDDEN = 0.25  # of the texels round an eye; with more under a hand, its lids can't be measured
_NOT_SKIN = (0.3, 0.55)  # in log colour: how much darker than skin such things are
_PORTRAIT_WHITE = 190  # the grey level of the white of an eye, in a well-exposed photo
_MIN_EYE_WHITE = (2.1, 1.12)  # times the brightness of dark skin, and of light skin
_SKIN_TINT = 0.3  # the share of the skin's hue that the white of an eye has


class PortraitDonor:
    follows_mesh = True

    def __init__(self, portrait: Portrait, person: Baseline) -> None:
        self._portrait, self._person = portrait, person
        features = matched_features(portrait, person)
        self._features_at = cache(lambda size: cv2.resize(features, (size, size), interpolation=cv2.INTER_AREA))
        # Where hair or spectacles lie on the face at rest, their moving would show as a bright patch.
        darker = (person.light - person.texture).mean(2, keepdims=True)
        is_bare = np.interp(darker, _NOT_SKIN, (1, 0)).astype(np.float32)
        self._crease_mask = _away_from_eyes() * is_bare
        self._is_skin = is_bare[..., 0] * (load_atlas().distance_mm([*EYES, *BROWS], SIZE) > 0)
        self._retarget = Retargeting(person.shape, portrait.shape)

    def draw(self, view: FaceView, hands: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        atlas, canvas, seen = load_atlas(), view.canvas, view.seen_texels(hands)
        per_mm, own_shape = canvas.zoom / view.filmed_pixel_mm, view.pose.invert(view.mesh)
        if view.capture.is_measured:
            own_shape[:, :2] += mesh_corrections(view.texture, self._person.texture, seen)
        hidden = [1 - seen[eye].mean() for eye in _eye_texels()]
        if max(hidden) > _MAX_EYE_HIDDEN:  # or a hand would make a wink
            own_shape = with_lids_like_other(own_shape, int(np.argmax(hidden)))
        shape = with_lids_shut(self._retarget(own_shape))
        mesh = canvas.from_photo(view.window.to_photo(view.pose.apply(shape)))
        light, creases = self._light_and_creases(view, seen)
        texels = int(np.clip(1.3 * per_mm * atlas.side_mm // 32 * 32, SIZE, TEXTURE_SIZE))
        texture = from_log(cv2.resize(light + creases, (texels, texels)) + self._features_at(texels))
        raster = rasterize(mesh, atlas.triangles, canvas.size, canvas.size)
        colours = _sampled(texture, raster.interpolate(self._features_uv(shape), atlas.triangles))
        for side in range(2):
            draw_eye(colours, mesh, side, per_mm, self._eye_colours(light, side))
        colours = view.softened(colours, self._person.footage.blur_mm)
        draw_mouth(colours, mesh, per_mm, view)  # it comes from the footage, which is soft already
        return colours, raster.triangle >= 0

    def _eye_colours(self, light: np.ndarray, side: int) -> EyeColours:
        lid = from_log(_sampled(light, load_atlas().uv[None, regions.IRISES[side, :1]])[0, 0]) + 1
        least = lid.mean() * np.interp(lid.mean(), DARK_SKIN, _MIN_EYE_WHITE)
        white = max(self._person.eye_white, least) * (lid / lid.mean()) ** _SKIN_TINT
        return EyeColours(white, self._portrait.iris * white / _PORTRAIT_WHITE, self._person.footage.haze * lid)

    def _light_and_creases(self, view: FaceView, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Both are log colours (SIZE, SIZE, 3)."""
        change = view.texture - self._person.texture
        weights = seen * plain_skin()
        overall = np.median(change[weights > 0.5], axis=0) if (weights > 0.5).any() else np.zeros(3, np.float32)
        weights /= (1 + np.square((change - overall) / 0.3).mean(2)) ** 2  # hair and background aren't light
        broad = overall + blurred(change - overall, weights, _LIGHT_BLUR_MM, prior=0.01)
        fine = blurred((change - broad).clip(-_MAX_CREASE, _MAX_HIGHLIGHT), seen, _CREASE_BLUR_MM, prior=0.05)
        # Long lashes reach past any margin round the eyes, and are far darker than a crease.
        is_lash = ((self._person.light + broad - view.texture)[..., 1] > _NOT_SKIN[1]) & _round_eyes()
        lashes = cv2.GaussianBlur(cv2.dilate(is_lash.astype(np.float32), np.ones((5, 5), np.uint8)), (0, 0), 1)
        # Over the eyes and brows, the change is that of the skin round them: lowered brows shade the eyes.
        shade = (change - broad).clip(-_MAX_SHADE, _MAX_SHADE)
        shade = blurred(shade, seen * (1 - lashes) * self._is_skin, _SHADE_BLUR_MM, prior=0.02) * _inward()
        fine = shade + (fine - shade) * self._crease_mask * (1 - lashes[..., None])
        fine += _away_from_mouth() * (fine.mean(2, keepdims=True) - fine)
        if view.capture.hands:  # a blurred or faint finger that the hand model missed still shows in the ratio
            reach = within_reach(view) * seen * _finger_ground() * self._is_skin * (1 - lashes)
            ratio = (change - broad).clip(-_MAX_CREASE, _MAX_CREASE)
            # It is as soft as the footage already, and will be softened again with the donor.
            ratio += ratio - blurred(ratio, seen, self._person.footage.blur_mm + 0.1)
            fine += (ratio - fine) * reach[..., None]
        # On a mesh that is only roughly in place, the person's features wouldn't cancel.
        tongue = tongue_matte(change - broad, view.seen_texels(drawn_hands(view, _HAND_SHADOW)))
        fine += (view.texture - self._person.light - broad - self._features_at(SIZE) - fine) * tongue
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
    away_mm = np.minimum(load_atlas().distance_mm(EYES, SIZE) - _LASHES_MM, load_atlas().distance_mm(BROWS, SIZE))
    return np.interp(away_mm, (1, 5), (0, 1))[..., None].astype(np.float32) * _inward()


@cache
def _away_from_mouth() -> np.ndarray:
    """(SIZE, SIZE, 1). Only there may a change of colour be a tongue; elsewhere it is the video's noise."""
    return np.interp(load_atlas().distance_mm([LIPS], SIZE), (12, 20), (0, 1))[..., None].astype(np.float32)


@cache
def _finger_ground() -> np.ndarray:
    """(SIZE, SIZE) from 0 to 1: where the person's features are too faint to show in a sharp ratio image."""
    openings = [np.append(regions.UPPER_LIDS[side, 0], regions.LOWER_LIDS[side, 0]) for side in range(2)]
    away_mm = load_atlas().distance_mm([*openings, LIPS, regions.NOSE[4:]], SIZE)
    return (np.interp(away_mm, (1, 4), (0, 1)) * (edge_distance_mm() / 3).clip(0, 1)).astype(np.float32)


@cache
def _inward() -> np.ndarray:
    """(SIZE, SIZE, 1): from 0 at the face's outline, where hair comes and goes, to 1."""
    return (edge_distance_mm() / 14).clip(0, 1)[..., None]


@cache
def _eye_texels() -> list[np.ndarray]:
    return [load_atlas().distance_mm([eye], SIZE) == 0 for eye in EYES]


@cache
def _round_eyes() -> np.ndarray:
    return load_atlas().distance_mm(EYES, SIZE) < _LONG_LASHES_MM


def _sampled(texture: np.ndarray, uv: np.ndarray) -> np.ndarray:
    return cv2.remap(
        texture, np.ascontiguousarray(uv) * len(texture) - 0.5, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )
