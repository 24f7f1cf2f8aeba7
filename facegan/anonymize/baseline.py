"""How one person looks at rest. A donor is given only their changes from this, so it never reaches the output."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np

from facegan.anonymize.atlas import load_atlas
from facegan.anonymize.face_view import FaceView
from facegan.anonymize.footage import Footage
from facegan.anonymize.hands_in_front import drawn_hands
from facegan.anonymize.performance import Capture
from facegan.anonymize.portraits import shipped_portraits
from facegan.anonymize.shading import shading
from facegan.anonymize.skin_light import EYES, SIZE, from_log, plain_skin, skin_light
from facegan.describe.neutral import above_rest
from facegan.geometry.filling import fill_gaps
from facegan.inference.layout import Layout
from facegan.landmarks.mesh_regions import UPPER_LIP

_MAX_SAMPLES = 32
_CALMEST = 0.3  # the share of the samples that is used
_MAX_SMILE = 1.2  # an expression weight
_HAND_MARGIN = 1.6  # times a finger's width


class _Sample(NamedTuple):
    shape: np.ndarray  # (478, 3) in the head frame
    weights: np.ndarray  # (52,)
    texture: np.ndarray  # (SIZE, SIZE, 3) float16 log colours, NaN where unseen
    footage: Footage
    is_measured: bool


@dataclass
class BaselineSamples:
    """Some of one face's frames, spread evenly however many they are."""

    kept: list[_Sample] = field(default_factory=list)
    _seen: int = 0
    _stride: int = 1

    def add(self, image: np.ndarray, capture: Capture) -> None:
        if self._seen % self._stride == 0:
            view = FaceView.of(image, capture)
            seen = view.seen_texels(drawn_hands(view, _HAND_MARGIN)) > 0.9
            texture = np.where(seen[..., None], view.texture, np.nan).astype(np.float16)
            shape, weights = view.pose.invert(view.mesh), capture.performance.weights
            self.kept.append(_Sample(shape, weights, texture, Footage.of(image, view), capture.is_measured))
        self._seen += 1
        if len(self.kept) > _MAX_SAMPLES:
            del self.kept[1::2]
            self._stride *= 2


@dataclass(frozen=True)
class Baseline:
    shape: np.ndarray  # (478, 3) in the head frame, with no expression
    texture: np.ndarray  # (SIZE, SIZE, 3) log colours; what was never seen is an average face's
    light: np.ndarray  # (SIZE, SIZE, 3): the same without its features
    eye_white: float  # grey levels
    footage: Footage
    held_smile: float  # the expression weight of the smile that `texture` shows

    @classmethod
    def of(cls, parts: Sequence[BaselineSamples], rest: np.ndarray, layout: Layout) -> Baseline:
        """`rest` (52,) are the person's expression weights at rest. What they hold beyond that is expression."""
        samples, atlas = [sample for part in parts for sample in part.kept], load_atlas()
        samples = [sample for sample in samples if sample.is_measured] or samples
        weights = above_rest(np.array([sample.weights for sample in samples]), rest)
        hidden = np.array([np.isnan(sample.texture).mean() for sample in samples])
        order = np.argsort(np.square(weights).sum(1) + 20 * hidden)
        calm = order[: int(np.ceil(_CALMEST * len(order)))]
        shape = np.median([samples[index].shape for index in calm], axis=0)
        held = np.tensordot(np.median(weights[calm], axis=0), layout.morphs[:, :68, :2], 1)
        shape[:, :2] -= atlas.from_landmarks @ held
        smile, is_smile = _smile(layout)
        missed = _amount_of(smile, shape)  # the expression weights understate a smile that lasts the whole video
        shape[:, :2] -= missed * smile
        held_smile = min(_MAX_SMILE, missed + np.median(weights[calm], axis=0)[is_smile].mean())

        textures = np.ma.masked_invalid(np.array([sample.texture for sample in samples], np.float32))
        texture = np.ma.median(textures[calm], axis=0)
        texture = np.ma.where(np.ma.getmaskarray(texture), textures.mean(0), texture)
        seen = ~np.ma.getmaskarray(texture)[..., :1]
        skin = seen * plain_skin()[..., None] + np.float32(1e-6) * seen
        light = skin_light(np.where(seen, texture.filled(0), fill_gaps(texture.filled(0) * skin, skin).clip(max=5.5)))
        average = cv2.resize(np.mean([one.features for one in shipped_portraits()], axis=0), (SIZE, SIZE))
        light += shading(texture.filled(0) - light, average, seen[..., 0])
        filled = np.where(seen, texture.filled(0), light + average).astype(np.float32)
        eye_white = np.quantile(from_log(filled[atlas.distance_mm(EYES, SIZE) == 0]).min(1), 0.95)
        footage = Footage(*np.median([one.footage for one in samples], axis=0).tolist())
        return cls(shape, filled, light, float(eye_white), footage, float(held_smile))


def _smile(layout: Layout) -> tuple[np.ndarray, list[bool]]:
    """How a full smile moves the mesh (478, 2), and which of the expressions make it up."""
    is_smile = [name.startswith("mouthSmile") for name in layout.expression_names]
    return load_atlas().from_landmarks @ layout.morphs[is_smile, :68, :2].sum(0), is_smile


def _amount_of(smile: np.ndarray, shape: np.ndarray) -> float:
    """The weight of `smile` (478, 2) that best explains how the upper lip of `shape` differs from the average's."""
    lip = UPPER_LIP[[0, -1]].ravel()
    mode, own = (points[lip] - points[lip].mean(0) for points in (smile, (shape - load_atlas().template)[:, :2]))
    return float(np.clip((mode * own).sum() / np.square(mode).sum(), 0, _MAX_SMILE))
