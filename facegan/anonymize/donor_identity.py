"""Choosing a donor: at random, by a seed, or from a photo. The person's own face plays no part."""

import secrets
from functools import cache
from pathlib import Path

import numpy as np
from scipy.special import ndtr, ndtri

from facegan.anonymize.atlas import load_atlas
from facegan.anonymize.mesh_capture import MeshCapture
from facegan.anonymize.portraits import TEXTURE_SIZE, Portrait, read_portrait, shipped_portraits
from facegan.anonymize.skin_light import BROWS, EYES, LIPS
from facegan.describe.unit_photos import main_face
from facegan.errors import InputError
from facegan.inference.reconstructor import Reconstructor
from facegan.io.stored import StoredFormat
from facegan.landmarks import mesh_regions as regions

MAX_SEED = 2**32
_FORMAT = StoredFormat("donor", 2)  # format 1 also held a head model's coefficients, which are no longer used
_CONCENTRATION = 0.15  # of the Dirichlet distribution: one or two portraits make up most of a mixture
_MAX_DEVIATIONS = 1.5
# Standard deviations of the proportions, which averaging has taken out of the portraits.
_EYE_SPACING_MM = 1.3  # of each eye from the midline
_BROW_HEIGHT_MM = 1.3
_NOSE_LENGTH_MM = 2.0
_MOUTH_HEIGHT_MM = 1.5
_NOSE_WIDTH = 0.05
_MOUTH_WIDTH = 0.05
_BROW_SLANT = 0.06  # radians
_EYE_SLANT = 0.04  # radians
_BROW_THICKNESS = 0.15
_UPPER_LIP_THICKNESS = 0.12
_LOWER_LIP_THICKNESS = 0.1
_NOSE_TIP_MM = 1.2  # up or down
_BROW_DARKENING = (0, 0.35)  # the range of what is added to their contrast, which averaging has blurred away
_MAX_PHOTO_DEGREES = 20
_MIN_PHOTO_EYE_PIXELS = 40  # between the outer corners
_MAX_PHOTO_LIP_GAP_MM = 4
_MIN_PHOTO_LID_GAP_MM = 4


def fresh_seed() -> int:
    return secrets.randbelow(10**6)


def random_portrait(seed: int) -> Portrait:
    """An ordinary face: a mixture of the shipped portraits, with proportions of its own."""
    random, portraits, atlas = np.random.default_rng(seed), shipped_portraits(), load_atlas()
    mixture = random.dirichlet(np.full(len(portraits), _CONCENTRATION))
    shape = np.tensordot(mixture, [one.shape for one in portraits], 1)
    features = np.tensordot(mixture, [one.features for one in portraits], 1)
    modes = _proportion_modes()
    deviations = ndtri(random.uniform(ndtr(-_MAX_DEVIATIONS), ndtr(_MAX_DEVIATIONS), len(modes)))  # truncated normal
    shape[:, :2] += np.tensordot(deviations, modes, 1)
    in_brows = (1 - atlas.distance_mm(BROWS, TEXTURE_SIZE) / 3).clip(0, 1)[..., None]
    features += random.uniform(*_BROW_DARKENING) * in_brows * features.mean(2, keepdims=True).clip(max=0)
    return Portrait(shape, features, mixture @ [one.iris for one in portraits])


def portrait_from_photo(model: Reconstructor, path: Path) -> Portrait:
    """The main face in the photo, which must look at the camera with open eyes and closed lips."""
    face, atlas = main_face(model, path), load_atlas()
    points, is_measured = MeshCapture().measure(face.image, face.landmarks)
    if not is_measured or max(abs(face.pose.yaw), abs(face.pose.pitch)) > _MAX_PHOTO_DEGREES:
        raise InputError(f"the donor in {path} must be in plain view, and face the camera")
    if np.linalg.norm(np.subtract(*points[regions.EYE_CORNERS[:, 0]])) < _MIN_PHOTO_EYE_PIXELS:
        raise InputError(f"the donor's face in {path} is too small: its eyes must span {_MIN_PHOTO_EYE_PIXELS} pixels")
    shape, texture, iris = read_portrait(atlas, face.image, points)
    height = shape[:, 1]
    if (height[regions.LOWER_LIP[0]] - height[regions.UPPER_LIP[0]]).max() > _MAX_PHOTO_LIP_GAP_MM:
        raise InputError(f"the donor in {path} must have closed lips")
    if (height[regions.LOWER_LIDS[:, 0]] - height[regions.UPPER_LIDS[:, 0]]).max() < _MIN_PHOTO_LID_GAP_MM:
        raise InputError(f"the donor in {path} must have open eyes")
    return Portrait.from_texture(shape, texture, iris)


def stored_seed(profile: Path, fresh: int) -> int:
    """The seed of the donor that is kept beside `profile`; the first time, that is `fresh`."""
    path = profile.with_name(f"{profile.name}.donor")
    if not path.exists():
        _FORMAT.write(path, {"seed": np.array([fresh])}, {})
    seed = _FORMAT.read(path)[0].get("seed", np.empty(0))
    if seed.ndim != 1 or not seed.size or seed.dtype.kind not in "iu" or seed[0] < 0:
        raise InputError(f"{path} doesn't hold a donor")
    return int(seed[0])


@cache
def _proportion_modes() -> np.ndarray:
    """(12, 478, 2): how far each point moves for one standard deviation of each proportion."""
    template, near = load_atlas().template, load_atlas().nearness
    x, y, none = template[:, 0], template[:, 1], np.zeros(len(template))
    eyes = near(np.append(regions.UPPER_LIDS, regions.LOWER_LIDS), 20) * np.tanh(x / 10)
    brows, nose, lips = near(np.concatenate(BROWS), 8), near(regions.NOSE[3:], 14), near(LIPS, 14)
    below_brow = y - np.interp(abs(x), *_brow_line(template))
    below_seam = y - np.interp(x, *template[regions.UPPER_LIP[0], :2].T)
    modes = [
        (_EYE_SPACING_MM * eyes, none),
        (none, _BROW_HEIGHT_MM * brows),
        (none, _NOSE_LENGTH_MM * np.maximum(nose, lips)),
        (none, _MOUTH_HEIGHT_MM * lips),
        (_NOSE_WIDTH * x * nose, none),
        (_MOUTH_WIDTH * x * lips, none),
        (none, _BROW_SLANT * (abs(x) - abs(x[BROWS[0]]).mean()) * brows),
        (none, _EYE_SLANT * (abs(x) - abs(x[regions.EYE_CORNERS]).mean()) * near(np.ravel(EYES), 6)),
        (none, _BROW_THICKNESS * below_brow * brows),
        (none, _UPPER_LIP_THICKNESS * below_seam.clip(max=0) * near(LIPS, 5)),
        (none, _LOWER_LIP_THICKNESS * below_seam.clip(0) * near(LIPS, 5)),
        (none, _NOSE_TIP_MM * near(regions.NOSE[4:6], 9)),
    ]
    return np.array(modes).transpose(0, 2, 1)


def _brow_line(template: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The middle of a brow, from the inside outward: its distances from the midline, and its heights."""
    middle = (template[regions.BROW_BOTTOMS[0, :1:-1]] + template[regions.BROW_TOPS[0, 4:0:-1]]) / 2
    return abs(middle[:, 0]), middle[:, 1]
