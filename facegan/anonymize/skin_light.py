"""Parting a face's texture into its skin's colour and light, which vary slowly, and its features."""

from functools import cache

import cv2
import numpy as np

from facegan.anonymize.atlas import load_atlas
from facegan.landmarks import mesh_regions as regions

SIZE = 96  # texels, of about 2 mm
EYES = [np.concatenate([regions.UPPER_LIDS[side, :2], regions.LOWER_LIDS[side, :2]]) for side in range(2)]
BROWS = [np.append(regions.BROW_BOTTOMS[side, 2:], regions.BROW_TOPS[side, 1:-1]) for side in range(2)]
LIPS = np.concatenate([regions.UPPER_LIP, regions.LOWER_LIP])
_BLACK = 10  # grey levels that are added before taking logarithms, so that noise in the dark stays small
CENTRAL_BLUR_MM = 40
_EDGE_BLUR_MM = 7
_EDGE_MM = 18  # the width of the band over which one blur gives way to the other
_MIN_REDNESS = 0.1  # of skin in colour footage: log red, less log blue
_SKIN_SPREAD = 0.3  # in log colour: what differs from the skin round it by much more is hair, or spectacles


def to_log(colours: np.ndarray) -> np.ndarray:
    return np.log(np.add(colours, _BLACK, dtype=np.float32))


def from_log(logarithms: np.ndarray) -> np.ndarray:
    return (np.exp(logarithms) - _BLACK).clip(0, 255)


def skin_light(texture: np.ndarray) -> np.ndarray:
    """Log colours (SIZE, SIZE, 3) -> the same with no features. Near the edge it follows the texture more closely."""
    skin, inset_mm = _bare_skin(texture), edge_distance_mm()
    light = np.median(texture[(skin > 0.5) & (inset_mm > _EDGE_MM)], axis=0)
    for spread in (2 * _SKIN_SPREAD, _SKIN_SPREAD):
        weights = skin / (1 + np.square((texture - light) / spread).mean(2)) ** 3
        light = blurred(texture, weights, CENTRAL_BLUR_MM)
    at_edge = (1 - inset_mm / _EDGE_MM).clip(0, 1)[..., None]
    at_edge = at_edge**2 * (3 - 2 * at_edge)  # or the band's inner edge would show as a line
    return light + at_edge * blurred(texture - light, weights, _EDGE_BLUR_MM, prior=0.02)


def _bare_skin(texture: np.ndarray) -> np.ndarray:
    """`plain_skin`, without a face mask: what covers most of the face, and lacks the redness of its upper part."""
    skin, redness = plain_skin(), texture[..., 0] - texture[..., 2]
    central = (skin > 0.5) & (edge_distance_mm() > _EDGE_MM)
    is_upper = np.arange(SIZE)[:, None] < load_atlas().texels(SIZE)[regions.NOSE[1], 1]
    upper = np.median(redness[central & is_upper])
    is_bare = redness > upper / 2
    return skin * is_bare if upper > _MIN_REDNESS and is_bare[central].mean() < 0.5 else skin


def blurred(texture: np.ndarray, weights: np.ndarray, sigma_mm: float, prior: float = 1e-12) -> np.ndarray:
    """A Gaussian blur of `texture` (SIZE, SIZE, 3) by `weights`. It tends to 0 where they are below `prior`."""
    sigma, weighted = sigma_mm * SIZE / load_atlas().side_mm, np.dstack([texture * weights[..., None], weights])
    if shrink := int(sigma // 2):  # a wide blur needs few samples
        small = cv2.resize(weighted, (SIZE // shrink,) * 2, interpolation=cv2.INTER_AREA)
        sums = cv2.resize(cv2.GaussianBlur(small, (0, 0), sigma / shrink), (SIZE, SIZE))
    else:
        sums = cv2.GaussianBlur(weighted, (0, 0), sigma)
    return (sums[..., :3] / (sums[..., 3:] + prior)).astype(np.float32)


@cache
def plain_skin() -> np.ndarray:
    """(SIZE, SIZE) from 0 to 1: the face without its eyes, brows, nostrils and lips."""
    nostrils = np.array([1, 2, 98, 327, 64, 294])
    away = (load_atlas().distance_mm([*EYES, *BROWS, LIPS, nostrils], SIZE) / 4).clip(0, 1)
    return (away * (edge_distance_mm() / 4).clip(0, 1)).astype(np.float32)


@cache
def edge_distance_mm() -> np.ndarray:
    """(SIZE, SIZE): how far inside the face's outline each texel is."""
    atlas = load_atlas()
    return cv2.distanceTransform(atlas.inside(SIZE).astype(np.uint8), cv2.DIST_L2, 3) * (atlas.side_mm / SIZE)
