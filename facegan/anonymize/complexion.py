"""Adapting a portrait's features to one person's skin and footage. Only a few numbers about the person are used."""

from functools import cache

import cv2
import numpy as np

from facegan.anonymize.atlas import load_atlas
from facegan.anonymize.baseline import Baseline
from facegan.anonymize.portraits import TEXTURE_SIZE, Portrait, shipped_portraits
from facegan.anonymize.skin_light import BROWS, LIPS, SIZE, from_log, plain_skin

DARK_SKIN = (60, 110)  # grey levels: from dark skin to light
_PORTRAIT_SATURATION = 0.45  # of skin in a well-exposed photo: the range of its log colours
_CONTRAST = 1.05  # averaging has taken some out of the portraits
_DARK_SKIN_SHINE = 2.0  # times the portrait's highlights, added to them
_BROW_FADE_MM = 4
_SMILE_FOLDS = np.array([[129, 203, 206, 216, 212, 202], [358, 423, 426, 436, 432, 422]])  # from the nose downward
_FOLD_WIDTH_MM = 2.2  # standard deviation
_FOLD_DEPTH = np.array([0.17, 0.22, 0.22], np.float32)  # in log colour, in a full smile


def matched_features(portrait: Portrait, person: Baseline) -> np.ndarray:
    """(TEXTURE_SIZE, TEXTURE_SIZE, 3): log colours to add to the person's light."""
    skin = person.light[SIZE // 3, SIZE // 2]
    darkness = np.interp(from_log(skin).mean(), DARK_SKIN, (1, 0))
    features = _CONTRAST * portrait.features + (1 - darkness) * _for_light_skin(portrait.features)
    features = features - person.held_smile * _smile_folds()
    # In pale or grey footage, the portrait's lips would look painted.
    saturation, grey = np.clip(np.ptp(skin) / _PORTRAIT_SATURATION, 0, 1), features.mean(2)[..., None]
    # Skin shines as brightly whatever its colour, so highlights stand out more on dark skin.
    features = grey + saturation * (features - grey) + darkness * _DARK_SKIN_SHINE * grey.clip(0)
    hazy = np.maximum(features, np.log((haze := person.footage.haze) + (1 - haze) * np.exp(features)))
    return hazy.astype(np.float32)


def _for_light_skin(features: np.ndarray) -> np.ndarray:
    """What to add to a portrait's `features`, so that they suit light skin.

    On dark skin, brows and lips have less contrast and shine has more. Left so, a light face would be mottled, and its
    brows and lips hard to read.
    """
    brows, lips, own, usual = _brow_mask(), _lip_mask(), _contrasts(features), _usual_contrasts()
    calmer = min(usual[0] / (own[0] + 1e-6) - 1, 0) * (features - brows * features.clip(max=0))
    darker_brows = np.clip(usual[1] / (own[1] + 1e-6) - 1, 0, 1) * brows * features.clip(max=0)
    return calmer + darker_brows + lips * np.minimum(usual[2:] - own[2:], 0)


def _contrasts(features: np.ndarray) -> np.ndarray:
    """(5,): of the skin's shading, of the brows, and of the lips in each colour."""
    skin, lips = cv2.resize(plain_skin(), features.shape[:2])[..., None], features[_lip_mask()[..., 0] > 0.9]
    return np.array([(features * skin).std(), (features * _brow_mask()).clip(max=0).std(), *lips.mean(0)])


@cache
def _usual_contrasts() -> np.ndarray:
    return np.median([_contrasts(one.features) for one in shipped_portraits()], axis=0)


@cache
def _brow_mask() -> np.ndarray:
    """(TEXTURE_SIZE, TEXTURE_SIZE, 1) from 0 to 1."""
    return (1 - load_atlas().distance_mm(BROWS, TEXTURE_SIZE) / _BROW_FADE_MM).clip(0, 1)[..., None]


@cache
def _lip_mask() -> np.ndarray:
    """(TEXTURE_SIZE, TEXTURE_SIZE, 1) from 0 to 1."""
    half = len(LIPS) // 2
    outline = load_atlas().texels(TEXTURE_SIZE)[np.append(LIPS[half - 1], LIPS[-1, ::-1])].round().astype(np.int32)
    mask = cv2.fillPoly(np.zeros((TEXTURE_SIZE, TEXTURE_SIZE), np.float32), [outline], (1,))
    return cv2.GaussianBlur(mask, (0, 0), 1.2)[..., None]


@cache
def _smile_folds() -> np.ndarray:
    """(TEXTURE_SIZE, TEXTURE_SIZE, 3). The folds of a smile that is held throughout cancel in the ratio image."""
    atlas, lines = load_atlas(), np.zeros((TEXTURE_SIZE, TEXTURE_SIZE), np.float32)
    for fold in atlas.texels(TEXTURE_SIZE)[_SMILE_FOLDS].round().astype(int).tolist():
        for start, stop, depth in zip(fold, fold[1:], np.linspace(1, 0.3, len(fold) - 1), strict=False):
            cv2.line(lines, start, stop, (depth,))
    folds = cv2.GaussianBlur(lines, (0, 0), _FOLD_WIDTH_MM * TEXTURE_SIZE / atlas.side_mm)
    return (folds / folds.max())[..., None] * _FOLD_DEPTH
