"""Putting a donor's face into a frame."""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from facegan.anonymize.atlas import load_atlas
from facegan.anonymize.baseline import Baseline
from facegan.anonymize.face_view import Donor, FaceView
from facegan.anonymize.hands_in_front import drawn_hands, hand_matte, without_false_hands
from facegan.anonymize.missed_fingers import with_missed_fingers
from facegan.anonymize.performance import Capture
from facegan.anonymize.skin_light import BROWS, EYES, LIPS, SIZE, to_log
from facegan.geometry.filling import fill_gaps
from facegan.landmarks import mesh_regions as regions

_FEATURES = np.concatenate([*BROWS, np.ravel(EYES), regions.UNDER_EYES[:, 1:].ravel(), regions.NOSE, LIPS.ravel()])
_FEATHER_MM = 5  # inside the face's outline
_FEATURES_FEATHER_MM = 6  # outside the features
_OUTLINE_MM = 2  # the fade where a turned face has its features at the outline
_HAIR_CONTRAST = (0.25, 0.5)  # in log colour: between these, a pixel goes from skin to hair
_BEARD_MM = (35, 75)  # below the eyes: between these, hair comes to be taken for a beard, which is covered
_SEAM_BLUR_MM = 5
_SEAM_CONTRAST = 0.3  # in log colour: what differs from the donor by much more is hair or background
_FILL_SIZE = 48  # pixels across the copies in which colours are extended and matched
_NOISE_SIZE = 512  # pixels across the tile from which grain is taken
_NOISE_LEVELS = 32  # its standard deviation


class Replacement(NamedTuple):
    """What was done to one face, as shares of its area."""

    hand_shown: float
    hand_hidden: float  # under a hand that was found, but not let through


def replace_face(
    picture: np.ndarray, original: np.ndarray, capture: Capture, donor: Donor, person: Baseline
) -> Replacement:
    """Draws on `picture`. From the brows to the lips, nothing of it is left but the `original`'s hands."""
    as_found = FaceView.of(original, capture)
    view = with_missed_fingers(without_false_hands(as_found, person.texture), person.texture)
    hands = hand_matte(view, person.texture, person.light)
    colours, covered = donor.draw(view, hands > 0)
    opacity = _opacity(view, person) if capture.is_measured and donor.follows_mesh else _wide_opacity(view)
    colours = _matched_at_outline(_extended(colours, covered), view, hands)
    _paste(picture, view, colours, opacity * (1 - hands), person.footage.grain)
    face = view.silhouette
    return Replacement(float(hands[face].mean()), float((drawn_hands(as_found, 0.5) & (hands < 0.5))[face].mean()))


def _extended(colours: np.ndarray, covered: np.ndarray) -> np.ndarray:
    """`colours` (C, C, 3) as uint8, with the pixels that aren't `covered` (C, C) filled from those round them."""
    drawn, small = cv2.convertScaleAbs(colours), (_FILL_SIZE, _FILL_SIZE)
    mask = cv2.erode(covered.view(np.uint8), np.ones((5, 5), np.uint8))  # the outermost pixels are blurred with black
    known = cv2.resize(mask, small, interpolation=cv2.INTER_NEAREST)[..., None].astype(np.float32)
    filled = fill_gaps(cv2.resize(drawn, small, interpolation=cv2.INTER_NEAREST) * known, known)
    return cv2.copyTo(drawn, mask, cv2.resize(cv2.convertScaleAbs(filled), mask.shape))


def _matched_at_outline(colours: np.ndarray, view: FaceView, hands: np.ndarray) -> np.ndarray:
    """uint8 `colours` (C, C, 3), tinted near the face's outline to meet the skin there without a seam."""
    layers = (view.pixels, colours, view.inset_mm(view.silhouette), hands)
    filmed, drawn, inset_mm, hidden = (_resized(layer, _FILL_SIZE) for layer in layers)
    ratios = to_log(filmed) - to_log(drawn)
    is_skin = (1 + np.square(ratios / _SEAM_CONTRAST).mean(2)) ** -3 * (1 - hidden)
    weights = (is_skin * (inset_mm > 0.5) * (inset_mm < _FEATHER_MM + 1))[..., None]
    sigma = _SEAM_BLUR_MM * view.pixels_per_mm * _FILL_SIZE / view.window.size
    sums = cv2.GaussianBlur(np.dstack([ratios * weights, weights]), (0, 0), sigma)
    gains = np.exp(sums[..., :3] / (sums[..., 3:] + 0.02))
    return cv2.multiply(colours, _resized(gains, len(colours)), dtype=cv2.CV_8U)


def _opacity(view: FaceView, person: Baseline) -> np.ndarray:
    """(S, S): 1 over the features, and fading out before the head's outline and the hair."""
    features, inset_mm = view.hull(view.mesh[_FEATURES]), view.inset_mm(view.silhouette)
    round_features = (1 - view.inset_mm(~features) / _FEATURES_FEATHER_MM) * (inset_mm / _OUTLINE_MM).clip(0, 1)
    skin = (inset_mm / _FEATHER_MM).clip(0, 1) * (1 - _hair(view, person, features))
    return np.maximum(skin, round_features)


def _wide_opacity(view: FaceView) -> np.ndarray:
    """(S, S): 1 over all that may be face, and fading outside it."""
    outline = view.hull(np.vstack([view.window.from_photo(view.capture.performance.outline), view.mesh[:, :2]]))
    return (1 - view.inset_mm(~outline) / _FEATHER_MM).clip(0, 1)


def _hair(view: FaceView, person: Baseline, features: np.ndarray) -> np.ndarray:
    """(S, S) from 0 to 1: what is unlike skin and reaches in from the outline, above the mouth."""
    difference = view.log_pixels - view.wrap(person.light)
    difference -= np.median(difference[features][::8], axis=0) if features.any() else 0
    red, green, blue = cv2.split(difference)
    contrast = cv2.GaussianBlur(np.maximum(-green, 2 * np.maximum(abs(red - green), abs(red - blue))), (0, 0), 1)
    unlike_skin = np.interp(contrast, _HAIR_CONTRAST, (0, 1)).astype(np.float32)
    unlike_skin *= view.wrap(_above_beard())
    count, labels = cv2.connectedComponents((((unlike_skin > 0) & ~features) | ~view.silhouette).astype(np.uint8))
    reaches_outline = np.bincount(labels[~view.silhouette], minlength=count) > 0
    return unlike_skin * reaches_outline[labels]


@cache
def _above_beard() -> np.ndarray:
    """(SIZE, SIZE) from 0 to 1."""
    heights_mm = load_atlas().spread(load_atlas().template[:, 1:2], SIZE)[..., 0]
    return np.interp(heights_mm, _BEARD_MM, (1, 0)).astype(np.float32)


def _paste(picture: np.ndarray, view: FaceView, colours: np.ndarray, opacity: np.ndarray, grain: float) -> None:
    """Blends uint8 `colours` (C, C, 3) into `picture` by `opacity` (S, S), with noise of `grain` grey levels."""
    side = round(view.window.side)
    corner = (view.window.centre - (side - 1) / 2).round().astype(int)
    (left, top), (right, bottom) = np.clip([corner, corner + side], 0, picture.shape[1::-1])
    if not (patch := picture[top:bottom, left:right]).size:
        return
    in_frame = np.s_[top - corner[1] : bottom - corner[1], left - corner[0] : right - corner[0]]
    colours, opacity = (_resized(layer, side)[in_frame] for layer in (colours, opacity.astype(np.float32)))
    random = np.random.default_rng(view.capture.mesh[0].view(np.uint32))  # so that a run can be repeated exactly
    row, column = random.integers(_NOISE_SIZE, size=2)
    noise = _noise(side // _NOISE_SIZE + 2)[row:, column:][: len(patch), : patch.shape[1]]
    colours = cv2.addWeighted(colours, 1, noise, grain / _NOISE_LEVELS, -128 * grain / _NOISE_LEVELS)
    patch[:] = cv2.blendLinear(colours, patch, opacity, 1 - opacity)


def _resized(layer: np.ndarray, side: int) -> np.ndarray:
    return cv2.resize(layer, (side, side), interpolation=cv2.INTER_AREA if len(layer) > side else cv2.INTER_LINEAR)


@cache
def _noise(tiles: int) -> np.ndarray:
    """Grey Gaussian noise about 128, as uint8 RGB, `tiles` tiles wide. Drawing it anew would cost more than a face."""
    tile = np.random.default_rng(0).normal(128.5, _NOISE_LEVELS, (_NOISE_SIZE, _NOISE_SIZE, 1))
    return np.tile(tile.clip(0, 255).astype(np.uint8), (tiles, tiles, 3))
