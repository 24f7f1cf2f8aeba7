"""Filling a donor's mouth with a coarse copy of the person's, so that teeth and tongue show."""

import cv2
import numpy as np

from facegan.anonymize.face_view import FaceView
from facegan.anonymize.opening import Opening, ramp
from facegan.landmarks import mesh_regions as regions

_EDGES = regions.UPPER_LIP[0], regions.LOWER_LIP[0]
_COLUMNS = 64
_ROWS = 48
_BEYOND_CORNERS = 0.12  # of the mouth's width: the hollows at its corners show how wide a smile is
_RIM_MM = 1.0  # round the opening, and a pixel of the footage more: the mesh's edges aren't exact
_SEAM_MM = 0.8  # half of its width
_SEAM_DEPTH = (0.12, 0.3)  # the share of the light that it takes, in the middle and at the corners
_TOOTH_GAP_COLUMNS = 5  # about 5 mm: dark gaps up to this wide are closed
_TOOTH_BLUR_COLUMNS = 1.8  # standard deviation; with the closing, it leaves rows of teeth and no single tooth
_TOOTH_EDGES = np.array(
    [0, 0.27, 0.48, 0.65], np.float32
)  # the donor's, from the middle, as shares of half the mouth's width


def draw_mouth(colours: np.ndarray, mesh: np.ndarray, per_mm: float, view: FaceView) -> None:
    """Draws the mouth of the donor's `mesh` (478, 3) on `colours` (C, C, 3), at `per_mm` pixels a millimetre."""
    rim_mm = _RIM_MM + view.filmed_pixel_mm
    opening = Opening.of(mesh, *_EDGES, per_mm)
    patch = opening.patch(colours, 8 + rim_mm)
    lips, along, gap_mm = patch.colours, patch.along, patch.below_upper + patch.above_lower
    columns = (along + _BEYOND_CORNERS) / (1 + 2 * _BEYOND_CORNERS) * (_COLUMNS - 1)
    rows = (patch.below_upper + 2 * rim_mm) / (gap_mm + 4 * rim_mm) * (_ROWS - 1)
    inside = cv2.remap(_coarse_mouth(view, 2 * rim_mm), columns, rows, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)

    is_tooth = ramp(inside[..., 1] / (np.median(lips[::2, ::2, 1]) + 1), 0.9, 1.3)
    is_tooth *= ramp(inside[..., 1] / (inside[..., 0] + 1), 0.65, 0.8)  # a tongue is red
    from_edge = np.minimum.reduce([abs(abs(2 * along - 1) - edge) for edge in _TOOTH_EDGES])
    inside *= 1 - 0.14 * is_tooth * np.exp(-np.square(from_edge / max(0.02, rim_mm / 100)))[..., None]
    # Where the lips meet is a dark line, deepest at the corners. The portraits' is blurred away by their averaging.
    past_corner_mm = (abs(along - 0.5) - 0.5).clip(0) * np.linalg.norm(opening.axes[0]) / per_mm
    from_seam = np.hypot(patch.inset_mm.clip(max=0), past_corner_mm) / np.hypot(_SEAM_MM, view.filmed_pixel_mm / 2)
    depth = np.interp(abs(along - 0.5), (0.25, 0.5), _SEAM_DEPTH).astype(np.float32)
    is_seam = 1 - ramp(patch.below_upper, 2, 4) * ramp(abs(along - 0.5), 0.4, 0.3)  # a tongue may cross the lower lip
    lips *= 1 - (depth * np.exp(-np.square(from_seam)))[..., None] * is_seam
    # The rim passes shadows alone, in the donor's colour, so that the person's lips don't show.
    shade = (inside[..., :1] / (lips[..., :1] + 1)).clip(max=1)
    rim = ramp(patch.inset_mm, -2 * rim_mm, -0.5 * rim_mm) * ramp(abs(along - 0.5), 0.5 + _BEYOND_CORNERS, 0.54)
    lips *= 1 + (shade - 1) * rim
    lips += (inside - lips) * ramp(patch.inset_mm, -0.7 * rim_mm, 0.3 * rim_mm) * ramp(gap_mm, 0.5, 2)


def _coarse_mouth(view: FaceView, margin_mm: float) -> np.ndarray:
    """(_ROWS, _COLUMNS, 3): the person's mouth, and `margin_mm` above and below it, stretched to a rectangle."""
    opening = Opening.of(view.mesh, *_EDGES, view.pixels_per_mm)
    along = np.linspace(-_BEYOND_CORNERS, 1 + _BEYOND_CORNERS, _COLUMNS, dtype=np.float32)
    top, bottom = opening.edges_at(along)
    down = np.linspace(top - margin_mm, bottom + margin_mm, _ROWS)
    places = opening.to_pixels(np.dstack(np.broadcast_arrays(along, down)))
    sharp = cv2.remap(view.pixels, places, None, cv2.INTER_LINEAR)
    closed = cv2.morphologyEx(sharp, cv2.MORPH_CLOSE, np.ones((1, _TOOTH_GAP_COLUMNS), np.uint8))
    smooth = cv2.GaussianBlur(closed, (0, 1), _TOOTH_BLUR_COLUMNS)
    return sharp + (smooth - sharp) * ramp(abs(along[None] - 0.5), 0.45, 0.35)
