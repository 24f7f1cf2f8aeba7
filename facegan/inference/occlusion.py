"""What covers a face in its photo: hands, hair, microphones. The mask and the texture both go by this."""

from dataclasses import dataclass

import cv2
import numpy as np

from facegan.geometry.raster import rasterize, vertex_normals
from facegan.geometry.window import Window
from facegan.inference.helper_models import helper_models
from facegan.inference.maps import closed_triangles
from facegan.inference.observation import Observation
from facegan.landmarks.hands import draw_hand

_SIZE = 160
_MARGIN = 1.15
# How far skin strays from its smooth shading, as logarithms: darker, brighter, red against green, green against blue.
_DARKER_SPREAD = 0.5
_BRIGHTER_SPREAD = 0.75
_CHROMA_SPREADS = np.array([0.16, 0.19], np.float32)
_STRANDS_SPREAD = 0.085  # of the brightness, from pixel to pixel
_USUAL_DISTANCE = 0.17  # squared, in those spreads: a third of an evenly lit face is nearer than this
_HARSH_LIGHT_ALLOWANCE = 1.6  # the most that squared distances are scaled down by on a face that strays further
_SHADING_ITERATIONS = 5
_EDGE_MM = 7  # what lies in front of a face reaches at least this near to its outline
_MIN_AREA_MM2 = 120
_BEARD_SYMMETRY = 0.55
_HAND_MARGIN_MM = 3
_SURELY_HEAD = 0.5  # a chance


@dataclass(frozen=True)
class Occlusion:
    window: Window
    covered: np.ndarray  # (S, S) float32 in that window, from 0 where the face is seen to 1 where it is covered

    def at(self, points: np.ndarray) -> np.ndarray:
        """(N, 2) in the photo -> (N,)."""
        columns, rows = self.window.from_photo(points).round().astype(int).clip(0, len(self.covered) - 1).T
        return self.covered[rows, columns]

    def over_photo(self, height: int, width: int) -> np.ndarray:
        """(height, width) bool."""
        to_photo = self.window.matrix()[:2]
        return cv2.warpAffine((255 * self.covered).astype(np.uint8), to_photo, (width, height)) > 127


def find_occlusion(face: Observation) -> Occlusion:
    """Whatever any of three cues finds: a hand model, patches that aren't skin, and a dense stage's own mask."""
    window = Window.round(face.vertices, _MARGIN, _SIZE)
    covered = _not_skin(face, window) | _hands(face, window) | _not_head(face, window)
    return Occlusion(window, cv2.GaussianBlur(covered.astype(np.float32), (0, 0), 0.8))


def _not_head(face: Observation, window: Window) -> np.ndarray:
    """(S, S) bool. The network finds glasses and hair of the skin's colour, but misses some real hands."""
    if not face.head_mask:
        return np.zeros((_SIZE, _SIZE), bool)
    to_window = np.linalg.inv(window.matrix()) @ face.head_mask.to_photo
    seen = cv2.warpPerspective(face.head_mask.chances, to_window, (_SIZE, _SIZE), borderMode=cv2.BORDER_REPLICATE)
    on_face = rasterize(window.from_photo(face.vertices), closed_triangles(face.layout), _SIZE, _SIZE).triangle >= 0
    return on_face & (seen < _SURELY_HEAD)


def _hands(face: Observation, window: Window) -> np.ndarray:
    """(S, S) bool."""
    mask, pixels_per_mm = np.zeros((_SIZE, _SIZE), np.uint8), face.pose.scale * window.zoom
    if models := helper_models():
        for joints in models.hands.near(face.image, window.centre, 0.7 * window.side):
            draw_hand(mask, window.from_photo(joints), pixels_per_mm)
    return cv2.dilate(mask, _disc(_HAND_MARGIN_MM * pixels_per_mm)) > 0


def _not_skin(face: Observation, window: Window) -> np.ndarray:
    """(S, S) bool."""
    pixels_per_mm, triangles = face.pose.scale * window.zoom, closed_triangles(face.layout)
    raster = rasterize(window.from_photo(face.vertices), triangles, _SIZE, _SIZE)
    places = face.layout.rest if face.layout.has_landmarks else face.shape
    mirrored = window.from_photo(face.pose.apply(face.shape * np.array([-1, 1, 1], np.float32)))[:, :2]
    in_photo = ((face.vertices[:, :2] >= 0) & (face.vertices[:, :2] < face.image.shape[1::-1])).all(1)
    values = np.column_stack([places, vertex_normals(face.shape, face.triangles), mirrored, in_photo])
    drawn = raster.interpolate(values, triangles)
    on_face, x, y = drawn[..., 8] > 0.99, abs(drawn[..., 0]), drawn[..., 1]
    lips = on_face & (np.hypot(x / 34, (y - 72) / 17) < 1)
    features = lips | (np.hypot((x - 35) / 30, (y + 9) / 23) < 1) | (np.hypot(x / 22, (y - 43) / 10) < 1)
    inset_mm = cv2.distanceTransform(on_face.astype(np.uint8), cv2.DIST_L2, 3) / pixels_per_mm
    plain = on_face & ~features
    central = plain & (x < 55) & (y > -45) & (y < 55) & (inset_mm > 3)
    if central.sum() < 20:
        return np.zeros_like(on_face)

    colours = _log_colours(window.cut(face.image, most_samples=4))
    residuals = _shading_residuals(colours, drawn[..., :6], plain & (inset_mm > 3), central)
    fine = colours[..., 0] - cv2.GaussianBlur(colours[..., 0], (0, 0), 1.2)
    strands = _mean_within(fine**2, plain & (inset_mm > 2), 2) / _STRANDS_SPREAD**2
    distance = _squared_distance(residuals) + strands
    distance /= np.clip(np.quantile(distance[central], 0.35) / _USUAL_DISTANCE, 1, _HARSH_LIGHT_ALLOWANCE)
    unlike_skin = _mean_within(distance.clip(max=3), plain, 1.5) > 1
    # Brows, eyes, nostrils and lips aren't skin either: they count as covered where what surrounds them is.
    enclosed = _mean_within(unlike_skin, plain, 7 * pixels_per_mm) > 0.6
    lips_hidden = lips.any() and np.median(residuals[lips, 1]) < -0.1 and np.median(abs(residuals[lips, 0])) > 0.6
    unlike_skin = np.where(features, enclosed | (lips & lips_hidden), unlike_skin) & on_face

    beard_area = plain & ((y > 45) | ((x > 55) & (y > 15)))
    if not lips_hidden and _is_beard(unlike_skin & beard_area, unlike_skin, drawn[..., 6:8], colours):
        unlike_skin &= ~((beard_area | (features & (y > 30))) & _has_hair_colour(colours))
    return _patches_from_edge(unlike_skin, on_face & (inset_mm < _EDGE_MM), pixels_per_mm)


def _log_colours(picture: np.ndarray) -> np.ndarray:
    """(S, S, 3) uint8 -> the logarithms of brightness, red over green, and green over blue."""
    red, green, blue = np.log(picture.astype(np.float32) + 12).transpose(2, 0, 1)
    return np.dstack([(red + green + blue) / 3, red - green, green - blue])


def _shading_residuals(colours: np.ndarray, geometry: np.ndarray, skin: np.ndarray, central: np.ndarray) -> np.ndarray:
    """`colours` less a robust linear fit to position and normal, (S, S, 6), that starts from the `central` skin."""
    terms = np.dstack(
        [
            np.ones(skin.shape, np.float32),
            geometry[..., :2] / 150,
            geometry[..., 3:] + np.array([0, 0, 0.8], np.float32),
        ]
    )
    own_terms, own_colours, trust = terms[skin], colours[skin], np.where(central[skin], 1, 0.25)
    fitted = np.median(colours[central], axis=0)
    for _ in range(_SHADING_ITERATIONS):
        weights = trust / (1 + 2 * _squared_distance(own_colours - fitted)) ** 2
        weighted = own_terms.T * weights
        ridge = 0.004 * weights.sum() * np.diag([0, 1, 1, 1, 1, 1])
        coefficients = np.linalg.solve(weighted @ own_terms + ridge, weighted @ own_colours)
        fitted = own_terms @ coefficients
    return colours - terms @ coefficients.astype(np.float32)


def _squared_distance(residuals: np.ndarray) -> np.ndarray:
    """(..., 3) -> (...,), which is about 1 at the limit of what skin does."""
    brightness = residuals[..., 0] / np.where(residuals[..., 0] < 0, _DARKER_SPREAD, _BRIGHTER_SPREAD)
    return brightness**2 + np.square(residuals[..., 1:] / _CHROMA_SPREADS).sum(-1)


def _has_hair_colour(colours: np.ndarray) -> np.ndarray:
    """From black and grey through brown to red and blond."""
    return (colours[..., 1] > -0.12) & (colours[..., 1] < 0.65) & (colours[..., 2] > -0.2) & (colours[..., 2] < 0.6)


def _is_beard(patch: np.ndarray, unlike_skin: np.ndarray, mirrored: np.ndarray, colours: np.ndarray) -> bool:
    """Whether `patch` is symmetric and reaches the midline. `mirrored` (S, S, 2) is each pixel's mirror image."""
    patch = patch & _has_hair_colour(colours)
    columns, rows = mirrored[patch].round().astype(int).clip(0, _SIZE - 1).T
    own_rows, own_columns = np.nonzero(patch)
    near_midline = np.hypot(columns - own_columns, rows - own_rows) < 0.25 * _SIZE
    return bool(patch.any() and near_midline.mean() > 0.15 and unlike_skin[rows, columns].mean() > _BEARD_SYMMETRY)


def _patches_from_edge(mask: np.ndarray, edge: np.ndarray, pixels_per_mm: float) -> np.ndarray:
    closed = cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_CLOSE, _disc(2.5 * pixels_per_mm))
    _, labels, sizes, _ = cv2.connectedComponentsWithStats(closed)
    reaching = np.unique(labels[edge & mask])
    return np.isin(labels, reaching[sizes[reaching, cv2.CC_STAT_AREA] > _MIN_AREA_MM2 * pixels_per_mm**2])


def _mean_within(values: np.ndarray, region: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian blur of `values` (S, S) that takes in `region` only."""
    sums, counts = (cv2.GaussianBlur(part.astype(np.float32), (0, 0), sigma) for part in (values * region, region))
    return sums / counts.clip(1e-4)


def _disc(radius: float) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * round(radius) + 1,) * 2)
