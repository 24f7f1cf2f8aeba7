"""Which pixels over a face are a hand's.

The hand model says where the fingers are, but it can take skin for a hand and doesn't know what is in front. So each
pixel is also compared with how the person's face looks there, and none that shows their features is let through.
"""

from dataclasses import replace

import cv2
import numpy as np
from scipy.spatial.distance import cdist

from facegan.anonymize.atlas import load_atlas
from facegan.anonymize.face_view import FaceView
from facegan.anonymize.skin_light import BROWS, EYES, SIZE
from facegan.landmarks.hands import FINGER_MM, KNUCKLES, WRIST, draw_hand

_CORE = 0.5  # of a finger's usual width: the pixels that give the hand's colour
_SURELY_HAND = 0.9  # of that width: the pixels that are kept whatever their colour
_PERHAPS_HAND = 1.6  # of that width: those that are kept if they have the hand's colour, up to its edge
_PALM_LENGTH_MM = 92
_FINGER_REACH_MM = (80, 100)  # from the knuckles
_MAX_NEARNESS = 1.6  # how much larger than the face a hand may look
_UNLIKE_FACE = 0.13  # in log colour
_DARKER_THAN_HAND = 0.25  # in log colour: lashes, brows and nostrils are darker than a finger by more
_OTHER_HUE = 0.12  # in log colour
_DARK_FEATURE = 0.25  # in log colour: how much darker than the skin round it a feature of the face is
_FEATURE_MOVEMENT_MM = 5  # how far a feature may be from its place at rest
_DEEP_IN_HAND_MM = 10  # further inside the hand's outline than this, a dark pixel is a shadow between its fingers
_FEATURE_MM = 6  # the reach of the comparison with the face
_FEATURE_CONTRAST = 0.07  # in log brightness: plainer skin than this identifies no one
_SAME_PATTERN = 0.8  # correlation
_FACE_LIKENESS = 0.68  # correlation, over a whole hand; false hands have been seen from 0.72 up
_MIN_JUDGED = 0.05  # of the face: a hand that covers less can't be judged as a whole
_MAX_SHOWN = 0.75  # of the face; with more, it is likelier that the hand model is wrong
_SMOOTHING_MM = 1.5  # of the matte's outline
_SLIVER_MM = 5  # nothing so narrow is a finger
_SOFT_EDGE_MM = 1.5


def drawn_hands(view: FaceView, width: float, recent: bool = False) -> np.ndarray:
    """(S, S) bool: the hands as their joints place them, with fingers `width` times as wide as usual.

    With `recent`, they are where they were in the neighbouring frames.
    """
    return _drawn(view, view.capture.recent_hands if recent else view.capture.hands, width)


def _drawn(view: FaceView, hands: list[np.ndarray], width: float) -> np.ndarray:
    mask = np.zeros(view.in_frame.shape, np.uint8)
    for joints in map(view.window.from_photo, hands):
        own_scale = np.linalg.norm(joints[KNUCKLES] - joints[WRIST], axis=1).max() / _PALM_LENGTH_MM
        nearness = np.clip(own_scale / view.pixels_per_mm, 1, _MAX_NEARNESS)
        blur = view.filmed_pixel_mm / FINGER_MM  # footage spreads a finger by about a pixel
        draw_hand(mask, joints, (width * nearness + blur) * view.pixels_per_mm)
    return mask > 0


def without_false_hands(view: FaceView, at_rest: np.ndarray) -> FaceView:
    """`view`, less any hand under which the person's face is seen. The model can take a small face for a fist."""
    if not view.capture.hands:
        return view
    sigma, inner = _FEATURE_MM * view.pixels_per_mm, (view.inset_mm(view.silhouette) > _FEATURE_MM) & view.in_frame
    filmed = view.log_pixels[..., 1]
    pictures = filmed, np.where(view.silhouette, view.wrap(at_rest)[..., 1], filmed)
    seen, expected = (_local_mean(one, sigma / 4) - _local_mean(one, 1.5 * sigma) for one in pictures)

    def is_real(joints: np.ndarray) -> bool:
        under = _drawn(view, [joints], _SURELY_HAND) & inner
        if under.sum() <= _MIN_JUDGED * view.silhouette.sum():
            return True
        own, wanted = (one[under] - one[under].mean() for one in (seen, expected))
        return bool(own @ wanted <= _FACE_LIKENESS * np.sqrt((own @ own) * (wanted @ wanted)))

    hands = list(filter(is_real, view.capture.hands))
    if len(hands) == len(view.capture.hands):
        return view
    return replace(view, capture=replace(view.capture, hands=hands, recent_hands=[]))


def hand_matte(view: FaceView, at_rest: np.ndarray, light: np.ndarray) -> np.ndarray:
    """(S, S) from 0 to 1: how much of each pixel stays as filmed. `at_rest` and `light` are the `Baseline`'s."""
    face, per_mm, perhaps = view.silhouette, view.pixels_per_mm, drawn_hands(view, _PERHAPS_HAND)
    if not perhaps.any():
        return np.zeros(face.shape, np.float32)
    outlined = _within_edges(view, drawn_hands(view, _CORE), perhaps)
    recent = drawn_hands(view, _SURELY_HAND, recent=True) & ~perhaps  # the model misplaces a finger now and then
    perhaps |= recent
    surely, expected = drawn_hands(view, _SURELY_HAND), view.wrap(at_rest)
    expected[view.inset_mm(face) < 1] = np.median(at_rest[::4, ::4], axis=(0, 1))
    difference = view.log_pixels - expected
    if (clear := face & ~perhaps).any():
        difference -= np.median(difference[clear][::8], axis=0)  # a raised hand shades the whole face
    differs = _local_mean(np.maximum.reduce(cv2.split(abs(difference))), per_mm) > _UNLIKE_FACE
    red, green, blue = cv2.split(view.log_pixels - _hand_colours(view))
    is_dark, has_hue = green < -_DARKER_THAN_HAND, np.maximum(abs(red - green), abs(red - blue)) < _OTHER_HUE
    shown = surely | (perhaps & ~face) | (has_hue & ~is_dark & (outlined | (recent & differs)))
    shown = surely | (_local_mean(shown.astype(np.float32), _SMOOTHING_MM * per_mm) > 0.5)

    # The joints are often a few millimetres out, and then a feature beside a finger would pass for part of it.
    near_eyes, near_marks = _near_features(view, at_rest, light)
    features = is_dark & (near_eyes | (near_marks & (view.inset_mm(surely) < _DEEP_IN_HAND_MM)))
    features |= (near_eyes & ~surely) | ((near_eyes | near_marks) & ~outlined)
    matches_face = _same_pattern(view.log_pixels[..., 1], expected[..., 1], _FEATURE_MM * per_mm)
    shown &= ~(face & (features | matches_face))
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * round(_SLIVER_MM * per_mm / 2) + 1,) * 2)
    shown = cv2.morphologyEx(shown.view(np.uint8), cv2.MORPH_OPEN, disc) > 0
    _, labels = cv2.connectedComponents(shown.view(np.uint8))
    shown &= np.isin(labels, np.unique(labels[surely & shown]))
    if (shown & face).sum() > _MAX_SHOWN * face.sum():
        shown &= ~face
    return (view.inset_mm(shown) / _SOFT_EDGE_MM).clip(0, 1)


def within_reach(view: FaceView) -> np.ndarray:
    """(SIZE, SIZE) from 0 to 1, in the atlas: where a finger could be that the hand model takes for curled."""
    knuckles = view.window.from_photo(np.concatenate([joints[KNUCKLES] for joints in view.capture.hands]))
    away_mm = cdist(view.mesh[:, :2], knuckles).min(1, keepdims=True) / view.pixels_per_mm
    return load_atlas().spread(np.interp(away_mm, _FINGER_REACH_MM, (1, 0)).astype(np.float32), SIZE)[..., 0]


def _within_edges(view: FaceView, core: np.ndarray, most: np.ndarray) -> np.ndarray:
    """(S, S) bool: `core`, grown by the watershed transform to the strongest edges that lie within `most`."""
    markers = np.where(core, 1, np.where(most, 0, 2)).astype(np.int32)
    return (cv2.watershed(view.pixels.astype(np.uint8), markers) != 2) & most


def _hand_colours(view: FaceView) -> np.ndarray:
    """(S, S, 3) log colours of the nearest part of a hand. Bright pixels count most, in case it includes a lash."""
    weights = (drawn_hands(view, _CORE) * (view.pixels[..., 1] + 1))[..., None]
    small = cv2.resize(
        np.dstack([view.log_pixels * weights, weights]), None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA
    )
    sums = _local_mean(small, 0.25 * 1.3 * _FEATURE_MM * view.pixels_per_mm)
    return cv2.resize(sums[..., :3] / sums[..., 3:].clip(1e-9), view.in_frame.shape)


def _near_features(view: FaceView, at_rest: np.ndarray, light: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(S, S) bool each: where the person's eyes and brows may be, and where any dark feature of theirs may be."""
    atlas = load_atlas()
    reach = 2 * round(_FEATURE_MOVEMENT_MM * SIZE / atlas.side_mm) + 1
    marks = cv2.dilate(((light - at_rest)[..., 1] > _DARK_FEATURE).view(np.uint8), np.ones((reach, reach), np.uint8))
    eyes = atlas.distance_mm([*EYES, *BROWS], SIZE) < _FEATURE_MOVEMENT_MM
    near = view.wrap(np.dstack([eyes, marks]).astype(np.float32)) > 0.5
    return near[..., 0], near[..., 1]


def _same_pattern(seen: np.ndarray, expected: np.ndarray, sigma: float) -> np.ndarray:
    """Where `expected` (S, S) has a feature, and `seen` has it too."""
    seen, expected = (_local_mean(one, sigma / 5) - _local_mean(one, sigma) for one in (seen, expected))
    own, wanted, shared = (_local_mean(one, sigma) for one in (seen**2, expected**2, seen * expected))
    return (wanted > _FEATURE_CONTRAST**2) & (shared > _SAME_PATTERN * np.sqrt(own * wanted))


def _local_mean(values: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(values, (0, 0), sigma)
