"""Drawing a donor's eyes: the white, the iris and the lashes."""

from typing import NamedTuple

import cv2
import numpy as np

from facegan.anonymize.opening import Opening, Patch, ramp
from facegan.landmarks import mesh_regions as regions

_IRIS_MM = 5.9  # radius
_PUPIL_MM = 2.2  # radius
_LID_SHADOW = 0.3  # of the eye's opening
_GLINT_MM = np.array([1.2, -1.6], np.float32)  # from the centre of the iris
_SHUT_MM = (1.2, 2.4)  # the mesh model leaves a gap between shut lids: it is closed up to the one, kept past the other
_OPEN_MM = 8  # between the lids
_FOLD_MM = 8  # above the edge of a shut lid
_FOLD_DEPTH = 0.16  # the share of the light that it takes
_LASH_COUNT = 13  # tufts
# Half of the line's width and its height above the lid's edge, in millimetres. Then where it starts, begins to fade and
# stops, as shares of the way to the inner corner. On a lowered lid more of them shows, up to the tear duct.
_LASHES_OPEN = (1.0, 0.2, -0.08, 0.7, 1.05)
_LASHES_SHUT = (1.8, 0.1, -0.05, 0.8, 1.15)


class EyeColours(NamedTuple):
    """Each is (3,), from 0 to 255."""

    white: np.ndarray
    iris: np.ndarray
    black: np.ndarray  # the darkest that the footage shows


def with_lids_shut(shape: np.ndarray) -> np.ndarray:
    """`shape` (478, 3) in the head frame, with eyes that are all but shut closed fully."""
    shape = shape.copy()
    for upper, lower in zip(regions.UPPER_LIDS[:, 0], regions.LOWER_LIDS[:, 0], strict=True):
        gaps = shape[upper] - shape[lower]
        shape[upper] = shape[lower] + gaps * np.interp(-gaps[:, 1].min(), _SHUT_MM, (0, 1))
    return shape


def with_lids_like_other(shape: np.ndarray, side: int) -> np.ndarray:
    """`shape` (478, 3) in the head frame, with the right (0) or left (1) eye as open as the other one."""
    shape, upper, lower = shape.copy(), regions.UPPER_LIDS[:, 0], regions.LOWER_LIDS[:, 0]
    shape[upper[side]] = shape[lower[side]] + (shape[upper[1 - side]] - shape[lower[1 - side]]) * [-1, 1, 1]
    return shape


def draw_eye(colours: np.ndarray, mesh: np.ndarray, side: int, per_mm: float, eye: EyeColours) -> None:
    """Draws the right (0) or left (1) eye of `mesh` (478, 3) on `colours` (C, C, 3), at `per_mm` pixels a mm."""
    opening = Opening.of(mesh, regions.UPPER_LIDS[side, 0], regions.LOWER_LIDS[side, 0], per_mm)
    patch, pixel_mm = opening.patch(colours, _FOLD_MM + 2), 1 / per_mm
    skin, along, gap_mm = patch.colours, patch.along, patch.below_upper + patch.above_lower
    white, iris, black = np.array(eye, np.float32)
    from_centre = (patch.places - mesh[regions.IRISES[side, 0], :2]) / per_mm
    radius = np.hypot(from_centre[..., 0], from_centre[..., 1])

    ball = white * (1 - 0.3 * (2 * along - 1) ** 2)[..., None]
    ball *= 1 - ramp(along, 0.82, 1) * np.array([0, 0.25, 0.25], np.float32)  # the inner corner is pink
    ring = np.interp(radius, (_PUPIL_MM - 0.4, _PUPIL_MM + 0.4, 4.6, _IRIS_MM), (0.3, 1, 1.1, 0.6)).astype(np.float32)
    blur_mm = max(pixel_mm, 0.8) / 2
    ball += (iris * ring[..., None] - ball) * ramp(radius, _IRIS_MM + blur_mm, _IRIS_MM - blur_mm)
    glint = np.exp(-np.square(from_centre - _GLINT_MM).sum(2, keepdims=True) / 0.6)
    ball += (1.15 * white - ball) * 0.7 * glint
    ball *= 0.5 + 0.5 * ramp(patch.below_upper, 0, _LID_SHADOW * gap_mm.max() + 0.1)
    ball = np.maximum(ball, black + ball * (1 - black / white))
    skin += (ball - skin) * ramp(patch.inset_mm, -pixel_mm / 2, pixel_mm / 2) * ramp(gap_mm, 0, pixel_mm)

    shut = float(np.interp(gap_mm.max(), (0, _OPEN_MM), (1, 0)))
    _draw_lid(patch, shut, per_mm)
    skin += (np.minimum(skin, black + 0.15 * (white - black)) - skin) * 0.9 * _lashes(patch, shut, per_mm)


def _draw_lid(patch: Patch, shut: float, per_mm: float) -> None:
    """A lowered lid is a few texels, stretched. This takes out their streaks, and puts back the fold above it."""
    skin, above_mm, across = patch.colours, -patch.below_upper, ramp(abs(patch.along - 0.5), 0.6, 0.35)
    on_lid = shut * across * ramp(above_mm, 0, 1) * ramp(above_mm, _FOLD_MM + 2, _FOLD_MM)
    skin += (cv2.blur(skin, (2 * round(2 * per_mm) + 1, 1)) - skin) * on_lid
    fold_mm = _FOLD_MM * (0.4 + 0.6 * shut) * (1 - 2.2 * np.square(patch.along - 0.5))
    skin *= 1 - _FOLD_DEPTH * shut * across * np.exp(-np.square((above_mm - fold_mm) / 1.2))[..., None]


def _lashes(patch: Patch, shut: float, per_mm: float) -> np.ndarray:
    """(h, w, 1) from 0 to 1. `shut` is 0 for an open eye, and 1 for a shut one."""
    width_mm, above_mm, start, fade, stop = (np.array([1 - shut, shut]) @ [_LASHES_OPEN, _LASHES_SHUT]).tolist()
    below_mm, along = patch.below_upper + above_mm, patch.along
    comb = np.sin(2 * np.pi * _LASH_COUNT * (along - 0.04 * abs(below_mm) * (along - 0.7)))
    width = width_mm * (1 + float(np.interp(per_mm, (1, 2), (0, 0.2))) * comb)
    line = np.exp(-np.square(below_mm / width))[..., None]
    return line * ramp(along, start, start + 0.16) * ramp(along, stop, fade)
