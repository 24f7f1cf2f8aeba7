"""Drawing what lies between a donor's lids and between their lips."""

import cv2
import numpy as np

from facegan.anonymize.face_view import FaceView
from facegan.landmarks import mesh_regions as regions

_IRIS_MM = 5.9  # radius
_PUPIL_MM = 2.2
_LID_SHADOW_MM = 2.5
_LASHES_MM = 1.0  # half of the line's width
_SHUT_MM = (
    1.0,
    3.0,
)  # the mesh model leaves a gap between shut lids: up to the first it is closed, past the second kept
_MOUTH_CELLS = (8, 20)  # across and down: enough for rows of teeth and a tongue, and too few for single teeth
_TOOTH_EDGES = np.array([0, 0.27, 0.48, 0.65])  # from the middle, as shares of half the mouth's width
_LIP_LINE = 0.55  # the brightness of the line between closed lips


def with_lids_shut(shape: np.ndarray) -> np.ndarray:
    """`shape` (478, 3) in the head frame, with eyes that are all but shut closed fully."""
    shape = shape.copy()
    for upper, lower in zip(regions.UPPER_LIDS[:, 0], regions.LOWER_LIDS[:, 0], strict=True):
        gaps = shape[upper] - shape[lower]
        shape[upper] = shape[lower] + gaps * np.interp(-gaps[:, 1].min(), _SHUT_MM, (0, 1))
    return shape


def draw_eye(
    colours: np.ndarray,
    mesh: np.ndarray,
    side: int,
    per_mm: float,
    white: np.ndarray,
    iris: np.ndarray,
    black: np.ndarray,
) -> None:
    """Draws the right (0) or left (1) eye of `mesh` (478, 3) on `colours` (S, S, 3), in the two colours (3,) given."""
    upper, lower = mesh[regions.UPPER_LIDS[side, 0], :2], mesh[regions.LOWER_LIDS[side, 0], :2]
    patch, places = _patch(colours, np.vstack([upper, lower]), 4 * per_mm)
    along, below_upper, above_lower = _between(places, upper, lower, mesh, per_mm)
    edge_mm = 1 / per_mm
    from_centre = (places - mesh[regions.IRISES[side, 0], :2]) / per_mm
    radius = np.linalg.norm(from_centre, axis=2)

    ball = white * (1 - 0.3 * (2 * along - 1) ** 2)[..., None]
    ball *= 1 - np.interp(along, (0.82, 1), (0, 1))[..., None] * np.array([0, 0.25, 0.25])  # the inner corner is pink
    ring = iris * np.interp(radius, (_PUPIL_MM - 0.4, _PUPIL_MM + 0.4, 4.6, _IRIS_MM), (0.3, 1, 1.1, 0.6))[..., None]
    ball += (ring - ball) * _step(_IRIS_MM - radius, max(edge_mm, 0.8))
    ball *= np.interp(below_upper, (0, _LID_SHADOW_MM), (0.5, 1))[..., None]
    glint = np.exp(-np.square(from_centre - [1.2, -1.6]).sum(2) / 0.6)[..., None]
    ball += (1.15 * white - ball) * 0.7 * glint
    ball = np.maximum(ball, black + ball * (1 - black / white))
    within = (along > 0) & (along < 1)
    gap = (below_upper + above_lower).clip(0) / edge_mm
    opening = _step(np.minimum(below_upper, above_lower), edge_mm) * (within * gap.clip(0, 1))[..., None]
    patch += (ball - patch) * opening
    lashes = np.exp(-np.square((below_upper + 0.4) / _LASHES_MM)) * np.interp(along, (-0.05, 0.1, 0.7, 1), (0, 1, 1, 0))
    patch += (np.minimum(patch, black + 0.2 * (white - black)) - patch) * 0.85 * lashes[..., None]


def draw_mouth(colours: np.ndarray, mesh: np.ndarray, per_mm: float, view: FaceView) -> None:
    """Fills the mouth of `mesh` (478, 3) with the coarse colours of the person's, so that teeth and tongue show."""
    edges = regions.UPPER_LIP[0], regions.LOWER_LIP[0]
    upper, lower = (mesh[edge, :2] for edge in edges)
    patch, places = _patch(colours, np.vstack([upper, lower]), 3 * per_mm)
    along, below_upper, above_lower = _between(places, upper, lower, mesh, per_mm)
    gap_mm = below_upper + above_lower
    grid = np.dstack([along, below_upper / gap_mm.clip(1e-3)]) * _MOUTH_CELLS - 0.5
    cells = _mouth_cells(view.pixels, *(view.mesh[edge, :2] for edge in edges))
    inside = cv2.remap(cells, grid.astype(np.float32), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    is_tooth = np.interp(inside[..., 1] / (np.median(patch[..., 1]) + 1), (0.9, 1.3), (0, 1))
    from_edge = abs(abs(2 * along - 1)[..., None] - _TOOTH_EDGES).min(2)
    inside *= (1 - 0.2 * is_tooth * np.exp(-np.square(from_edge / 0.02)))[..., None]
    within = np.interp(along, (-0.02, 0.03, 0.97, 1.02), (0, 1, 1, 0))
    seam = np.exp(-np.square(np.minimum(abs(below_upper), abs(above_lower)) / 0.8)) * np.interp(gap_mm, (1, 4), (1, 0))
    patch *= (1 - (1 - _LIP_LINE) * 0.5 * seam * within)[..., None]
    opening = _step(np.minimum(below_upper, above_lower), max(1 / per_mm, 0.8))
    patch += (inside - patch) * opening * (within * np.interp(gap_mm, (0.3, 1.5), (0, 1)))[..., None]


def _mouth_cells(pixels: np.ndarray, upper: np.ndarray, lower: np.ndarray) -> np.ndarray:
    """(rows, columns, 3): the mean colours of a grid between the lips' edges (N, 2)."""
    columns, rows = (4 * count for count in _MOUTH_CELLS)
    axis = upper[-1] - upper[0]
    wanted, down = (np.arange(columns) + 0.5) / columns, (np.arange(rows)[:, None, None] + 0.5) / rows
    top, bottom = (
        np.column_stack(
            [np.interp(wanted, np.sort((edge - upper[0]) @ axis / (axis @ axis + 1e-6)), own) for own in edge.T]
        )
        for edge in (upper, lower)
    )
    samples = cv2.remap(pixels, (top + down * (bottom - top)).astype(np.float32), None, cv2.INTER_LINEAR)
    return cv2.resize(samples, _MOUTH_CELLS, interpolation=cv2.INTER_AREA)


def _patch(colours: np.ndarray, points: np.ndarray, margin: float) -> tuple[np.ndarray, np.ndarray]:
    """A view of `colours` round `points` (N, 2), and the place (h, w, 2) of each of its pixels."""
    corners = np.array([points.min(0) - margin, points.max(0) + margin]).clip(0, len(colours) - 1).astype(int)
    (left, top), (right, bottom) = corners
    places = np.dstack(np.meshgrid(np.arange(left, right + 1), np.arange(top, bottom + 1)))
    return colours[top : bottom + 1, left : right + 1], places


def _between(
    places: np.ndarray, upper: np.ndarray, lower: np.ndarray, mesh: np.ndarray, per_mm: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For two edges (N, 2) that share their ends: each place's share of the way along, and its mm inside each edge."""
    axis = upper[-1] - upper[0]
    length = np.linalg.norm(axis) + 1e-6
    normal = np.array([-axis[1], axis[0]]) / length
    frame = np.column_stack([axis / length**2, normal / per_mm])
    frame[:, 1] *= np.sign((mesh[regions.CHIN, :2] - mesh[regions.FOREHEAD_TOP, :2]) @ normal)
    along, down = np.moveaxis((places - upper[0]) @ frame, 2, 0)
    top, bottom = (
        np.interp(along, np.sort(own[:, 0]), own[:, 1])
        for own in ((upper - upper[0]) @ frame, (lower - upper[0]) @ frame)
    )
    return along, down - top, bottom - down


def _step(inset_mm: np.ndarray, edge_mm: float) -> np.ndarray:
    return (inset_mm / edge_mm + 0.5).clip(0, 1)[..., None]
