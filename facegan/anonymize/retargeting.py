"""Fitting a donor's mesh into the person's head, and moving it as theirs moves."""

from functools import cache

import numpy as np

from facegan.anonymize.atlas import load_atlas
from facegan.anonymize.skin_light import BROWS, LIPS
from facegan.landmarks import mesh_regions as regions

_LIPS = (regions.UPPER_LIP, regions.LOWER_LIP)
_UPPER_LIP_SHARE = 0.75  # of the mouth's place, since the upper lip doesn't move with the jaw
_MAX_LIP_SWELLING = 1.2
# The mesh model reads two thirds of an iris's movement between the eye's corners, and under half of it up and down.
_GAZE_GAIN = np.array([1.55, 1.9, 1])
_IRIS_FROM_CORNERS_MM = np.array([0, -1.9, 0])  # in a level gaze
_MAX_LOOK_MM = np.array([8.5, 4, 0])  # an iris's movement from there
_LIP_THINNING = 1.5  # stretched lips thin by this power of the mouth's width
_JAW = regions.OVAL[8:29]  # from ear to ear
_CHIN = regions.OVAL[17:20]
_HEAD_SIZE_POWER = 2  # the mesh model leans toward an average outline
_SIZE_RANGE = (0.92, 1.05)
_PINNED = np.unique(np.concatenate(
    [regions.OVAL, regions.NOSE, *BROWS, LIPS.ravel(), regions.UPPER_LIDS.ravel(), regions.LOWER_LIDS.ravel()]
))  # fmt: skip


class Retargeting:
    """The gaps between the lids and between the lips follow the person's, so whatever they close is closed."""

    def __init__(self, person: np.ndarray, donor: np.ndarray) -> None:
        """Both are at rest, (478, 3) in the head frame."""
        # Left at their usual size, the donor's features would fill the head just as the person's own do.
        donor = donor * _head_size(person)
        spans = [np.linalg.norm(np.subtract(*shape[regions.EYE_CORNERS[:, 0]])) for shape in (donor, person)]
        self._size = spans[0] / spans[1]  # every movement is in proportion to the features
        outline, person = person[regions.OVAL], person * self._size
        offsets = donor - person
        wanted = offsets.copy()
        wanted[regions.OVAL] = outline - person[regions.OVAL]
        for upper, lower in zip(regions.UPPER_LIDS, regions.LOWER_LIDS, strict=True):
            shared = (offsets[upper[0]] + offsets[lower[0]]) / 2
            for lid in (upper, lower):
                wanted[lid] = offsets[lid] + (shared - offsets[lid[0]]) * np.array([1, 0.9, 0.6])[:, None, None]
        shared = _UPPER_LIP_SHARE * offsets[_LIPS[0][0]] + (1 - _UPPER_LIP_SHARE) * offsets[_LIPS[1][0]]
        for lip in _LIPS:
            wanted[lip] = offsets[lip] + shared - offsets[lip[0]]
        offsets[: regions.SURFACE_COUNT] += _membrane() @ (wanted - offsets)[_PINNED]
        offsets[regions.IRISES] = offsets[np.hstack([regions.UPPER_LIDS[:, 0], regions.LOWER_LIDS[:, 0]])].mean(1)[
            :, None
        ]
        self._donor = donor
        irises = donor[regions.IRISES[:, 0]] - donor[regions.EYE_CORNERS].mean(1)
        self._iris_spread = irises - irises.mean(0)
        self._offsets, self._thicknesses = offsets, [_thickness(person, lip) for lip in _LIPS]

    def __call__(self, person: np.ndarray) -> np.ndarray:
        """The person's mesh (478, 3) in the head frame -> the donor's."""
        outline, person, offsets = person[regions.OVAL], person * self._size, self._offsets.copy()
        offsets[regions.OVAL] = outline - person[regions.OVAL]
        for lip, at_rest in zip(_LIPS, self._thicknesses, strict=True):  # pressed lips thin out by the same share
            share, middle = np.clip(_thickness(person, lip) / at_rest, 0, _MAX_LIP_SWELLING), lip[:, 1:-1]
            offsets[middle] = offsets[middle[0]] + share * (offsets[middle] - offsets[middle[0]])
        eye_centres = person[regions.EYE_CORNERS].mean(1)
        looks = person[regions.IRISES[:, 0]] - eye_centres - _IRIS_FROM_CORNERS_MM
        # Both eyes look one way. Read apart, they would squint now and then, and roll behind dark glasses.
        look = (looks.mean(0) * _GAZE_GAIN).clip(-_MAX_LOOK_MM, _MAX_LOOK_MM)
        offsets[regions.IRISES] += (look - looks + self._iris_spread)[:, None]
        return self._with_stretched_lips(person + offsets)

    def _with_stretched_lips(self, shape: np.ndarray) -> np.ndarray:
        """Someone who smiles throughout has thin lips even in their baseline, so the thinning can't all be measured."""
        stretch = max(1, _mouth_width(shape) / _mouth_width(self._donor))
        for lip in _LIPS:
            most = _thickness(self._donor, lip) * np.interp(stretch, (1, 1.1), (_MAX_LIP_SWELLING, 1))
            share, middle = min(1, most / stretch**_LIP_THINNING / _thickness(shape, lip)), lip[:, 1:-1]
            shape[middle] = shape[middle[0]] + share * (shape[middle] - shape[middle[0]])
        return shape


def _head_size(shape: np.ndarray) -> float:
    """How large the outline of `shape` (478, 3) is for its features, where an average face has 1."""
    template = load_atlas().template
    width = shape[_JAW, 0].std() / template[_JAW, 0].std()
    length = shape[_CHIN, 1].mean() / template[_CHIN, 1].mean()
    return float(np.clip((width * length) ** (_HEAD_SIZE_POWER / 2), *_SIZE_RANGE))


def _mouth_width(shape: np.ndarray) -> float:
    return float(np.linalg.norm(np.subtract(*shape[regions.UPPER_LIP[-1, [0, -1]], :2])))


def _thickness(shape: np.ndarray, lip: np.ndarray) -> float:
    return float(np.linalg.norm(shape[lip[-1], :2] - shape[lip[0], :2], axis=1).mean()) + 1e-3


@cache
def _membrane() -> np.ndarray:
    """(468, P): the smoothest displacement of the whole surface, given that of the pinned points."""
    atlas = load_atlas()
    starts, ends = atlas.triangles.ravel(), np.roll(atlas.triangles, 1, axis=1).ravel()
    stiffness = np.zeros((regions.SURFACE_COUNT,) * 2)
    stiffness[starts, ends] = stiffness[ends, starts] = 1 / np.linalg.norm(atlas.uv[starts] - atlas.uv[ends], axis=1)
    system, identity = np.diag(stiffness.sum(1)) - stiffness, np.eye(regions.SURFACE_COUNT)
    system[_PINNED] = identity[_PINNED]
    return np.linalg.solve(system, identity[:, _PINNED])
