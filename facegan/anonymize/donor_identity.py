"""Choosing a donor: at random, by a seed, or from a photo. The person's own face plays no part."""

import secrets
from pathlib import Path

import cv2
import numpy as np

from facegan.anonymize.atlas import load_atlas
from facegan.anonymize.mesh_capture import MeshCapture
from facegan.anonymize.portraits import TEXTURE_SIZE, Portrait, read_portrait, shipped_portraits
from facegan.anonymize.proportions import with_random_proportions
from facegan.anonymize.skin_light import BROWS, plain_skin
from facegan.describe.unit_photos import main_face
from facegan.errors import InputError
from facegan.inference.reconstructor import Reconstructor
from facegan.io.stored import StoredFormat
from facegan.landmarks import mesh_regions as regions

MAX_SEED = 2**32
_FORMAT = StoredFormat("donor", 2)  # format 1 also held a head model's coefficients, which are no longer used
# An average face is nearer to everyone than a stranger's is, and lets the hair and the outline say who it is. So a
# donor is mostly one portrait, with the detail and the proportions of an individual, which averaging has taken out.
_CONCENTRATION = 0.06  # of the Dirichlet distribution of the mixture
_DETAIL_MM = 3  # the scale below which the contrast of eyes, brows, nostrils and lips is restored
_DETAIL_GAIN = 0.5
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
    shape = with_random_proportions(np.tensordot(mixture, [one.shape for one in portraits], 1), random)
    features = np.tensordot(mixture, [one.features for one in portraits], 1)
    detail = features - cv2.GaussianBlur(features, (0, 0), _DETAIL_MM * TEXTURE_SIZE / atlas.side_mm)
    features += _DETAIL_GAIN * detail * (1 - cv2.resize(plain_skin(), features.shape[:2]))[..., None]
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
