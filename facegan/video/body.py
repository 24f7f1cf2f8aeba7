"""Where a signer's hair, clothes and hands can be, judged from their face. Detectors often take those for faces."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import product

import cv2
import numpy as np

from facegan.geometry.window import turned_axes
from facegan.landmarks.protocol import FaceBox
from facegan.landmarks.pyramid import Pyramid
from facegan.landmarks.search import LIKELY_SCORE, RARE, VERY_RARE

SIGNER_MEMORY_SECONDS = 1.0  # for which a body is taken to stay after its face was last seen
_SIGNER_SHARE = 0.7  # of the largest face's side: smaller ones are bystanders
_SMALLEST_SIGNER = 40  # pixels
_SMALLEST_SIGNER_SHARE = 0.1  # of the frame's shorter side, if that is less
# In sides of the signer's face box.
_HEAD_HALF_WIDTH = 0.65
_HEAD_HALF_HEIGHT = 0.8
_HEAD_RISE = 0.15  # of the head's centre over the face's
_TORSO_HALF_WIDTH = 0.9
_ARMS_HALF_WIDTH = 2.0
_BODY_TOP = 0.5
_BODY_BOTTOM = 6.0
_BESIDE_HEAD = 1.5  # where long hair and raised hands are
_SMALLEST_HAND = 0.3
_LARGEST_HAND = 1.2
_ROUND = np.linspace(0, 2 * math.pi, 16, endpoint=False)
_HEAD_OUTLINE = np.column_stack([_HEAD_HALF_WIDTH * np.cos(_ROUND), _HEAD_HALF_HEIGHT * np.sin(_ROUND) - _HEAD_RISE])
_TORSO_OUTLINE, _ARMS_OUTLINE = (
    np.array([[-half, _BODY_TOP], [half, _BODY_TOP], [half, _BODY_BOTTOM], [-half, _BODY_BOTTOM]])
    for half in (_TORSO_HALF_WIDTH, _ARMS_HALF_WIDTH)
)

_COLOUR_FOOTAGE_REDNESS = 0.03  # of the signer's face, below which colour tells nothing
_SKIN_REDNESS_SHARE = 0.35  # of the signer's own: a face of any skin in the same light is redder than this
# The scores below which a box on a signer is taken for a part of them, however long it lasts.
_COLOURLESS_SCORE = 0.78  # lettering, a print or hair
_PRINT_SCORE = 0.84  # larger than a hand; a real face of that size is in front, and the detector is sure of it
_HAND_SCORE = 0.7
_SMALL_SCORE = 0.7  # on the head or the torso
_BESIDE_HEAD_SCORE = 0.3
_MAP_PIXEL = 8  # pixels of the frame

HEAD = "head"
TORSO = "torso"
ARMS = "arms"  # beside the torso, where the background shows too


def signers_among[Key](faces: Mapping[Key, FaceBox], frame_size: Sequence[int]) -> dict[Key, FaceBox]:
    """Those of `faces` that are large enough, beside the others, to be of people who are signing to the camera."""
    in_any_company = min(_SMALLEST_SIGNER, _SMALLEST_SIGNER_SHARE * min(frame_size))
    smallest = max([in_any_company, *(_SIGNER_SHARE * box.side for box in faces.values())])
    return {key: box for key, box in faces.items() if box.side >= smallest}


def body_part(box: FaceBox, signer: FaceBox) -> str | None:
    """The part of the person whose face is `signer` in which the centre of `box` lies, or None."""
    x, y = ((box.centre - signer.centre) / signer.side).tolist()

    def turned(angle: float) -> tuple[float, float]:
        return x * math.cos(angle) + y * math.sin(angle), y * math.cos(angle) - x * math.sin(angle)

    across, down = turned(signer.angle)
    if math.hypot(across / _HEAD_HALF_WIDTH, (down + _HEAD_RISE) / _HEAD_HALF_HEIGHT) < 1:
        return HEAD
    across, down = turned(_body_angle(signer))
    if abs(across) < _ARMS_HALF_WIDTH and _BODY_TOP < down < _BODY_BOTTOM:
        return TORSO if abs(across) < _TORSO_HALF_WIDTH else ARMS
    return None


def rarity_map(size: np.ndarray, signers: Sequence[FaceBox]) -> np.ndarray:
    """(h, w) uint8: how seldom another face shows in each part of a frame of `size`, its width and height.

    Someone may be seen behind the arms of `signers`. On their head or torso, a small face can only be a picture.
    """
    rarity = np.zeros(-(-size[::-1] // _MAP_PIXEL), np.uint8)
    parts = (_ARMS_OUTLINE, RARE), (_TORSO_OUTLINE, VERY_RARE), (_HEAD_OUTLINE, VERY_RARE)
    for (outline, grade), signer in product(parts, signers):
        angle = signer.angle if outline is _HEAD_OUTLINE else _body_angle(signer)
        corners = signer.centre + signer.side * outline @ turned_axes(angle).T
        cv2.fillConvexPoly(rarity, (corners // _MAP_PIXEL).astype(np.int32), (grade,))
    return rarity


def with_closer_look(rarity: np.ndarray, pyramid: Pyramid, signers: Sequence[FaceBox]) -> np.ndarray:
    """A `rarity_map` for a search that makes good what quicker ones may have missed.

    Without the colour of skin only a clear face counts, so such places stay `RARE`.
    """
    if not signers:
        return rarity
    own = min(_redness(pyramid.scaled(1), signer) for signer in signers)
    red, green, _ = cv2.split(np.log(cv2.resize(pyramid.scaled(1 / _MAP_PIXEL), rarity.shape[::-1]) + np.float32(10)))
    is_skin = (np.subtract(red, green) > _SKIN_REDNESS_SHARE * own) | (own < _COLOUR_FOOTAGE_REDNESS)
    near_skin = cv2.dilate(is_skin.view(np.uint8), np.ones((3, 3), np.uint8)) > 0
    return rarity - ((rarity == VERY_RARE) | ((rarity == RARE) & near_skin))


def without_boxes(rarity: np.ndarray, boxes: Iterable[FaceBox]) -> np.ndarray:
    """A `rarity_map`, changed so that `boxes` and their surroundings are searched as anywhere else is."""
    for box in boxes:
        centre, radius = (box.centre // _MAP_PIXEL).astype(int).tolist(), math.ceil(box.side / _MAP_PIXEL)
        cv2.circle(rarity, centre, radius, (0,), cv2.FILLED)
    return rarity


def needed_score(image: np.ndarray, box: FaceBox, signer: FaceBox) -> float:
    """The least score at which `box` may be another's face and not a part of `signer`. It is 0 away from them."""
    if (part := body_part(box, signer)) is None:
        return _BESIDE_HEAD_SCORE if math.dist(box.centre, signer.centre) < _BESIDE_HEAD * signer.side else 0
    if is_larger_than_hand(box, signer):
        return _PRINT_SCORE
    if not has_skin_colour(image, box, signer):
        return _COLOURLESS_SCORE
    if may_be_hand(box, signer):
        return _HAND_SCORE
    return LIKELY_SCORE if part == ARMS else _SMALL_SCORE


def may_be_hand(box: FaceBox, signer: FaceBox) -> bool:
    """Whether `box` is large enough to be a hand of the person whose face is `signer`."""
    return box.side > _SMALLEST_HAND * signer.side


def is_larger_than_hand(box: FaceBox, signer: FaceBox) -> bool:
    return box.side > _LARGEST_HAND * signer.side


def has_skin_colour(image: np.ndarray, box: FaceBox, signer: FaceBox) -> bool:
    """Whether `box` can be skin, in the light that the face `signer` is in. In grey footage, anything can."""
    own = _redness(image, signer)
    return own < _COLOUR_FOOTAGE_REDNESS or _redness(image, box) > _SKIN_REDNESS_SHARE * own


def _body_angle(signer: FaceBox) -> float:
    """A head tilts while the body stays upright, or lies on its side in a turned video."""
    return round(signer.angle / (math.pi / 2)) * math.pi / 2


def _redness(image: np.ndarray, box: FaceBox) -> float:
    """The log of red over green in the middle of `box`."""
    height, width, _ = image.shape
    x, y = (int(min(max(at, 0), length - 1)) for at, length in zip(box.centre.tolist(), (width, height), strict=True))
    reach = int(box.side / 4)
    red, green, *_ = cv2.mean(image[max(0, y - reach) : y + reach + 1, max(0, x - reach) : x + reach + 1])
    return math.log((red + 10) / (green + 10))
