"""One person's calibration: pictures of their unoccluded face, from which their AAM is built."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from facegan.aam import AAM
from facegan.aam.shapes import ShapeModel
from facegan.data.augmentation import blotches
from facegan.errors import InputError
from facegan.facemodel.landmarks import LANDMARK_COUNT
from facegan.geometry.window import Window
from facegan.io.stored import StoredFormat
from facegan.landmarks.protocol import GIVEN_ERROR_MM, Detection
from facegan.landmarks.pyramid import Pyramid
from facegan.video.face_fitter import FaceFitter
from facegan.video.finder import Refiner
from facegan.video.forehead import forehead, with_forehead
from facegan.video.scheme import Scheme

_FORMAT = StoredFormat("signer", 1)
PICTURE_SIZE = 128
MIN_PICTURES = 8  # pictures from which an AAM can be built
_MAX_PICTURES = 90  # pictures that are kept
_SIZES = (20, 44)
# Fixed counts, since by share of the variance head turns would crowd out brows and eyelids.
_SHAPE_MODES = 14
_TEXTURE_MODES = 26
_BROAD_LIGHT = {3: 0.06}  # cells across the picture: the standard deviation of their log brightness
_FINE_LIGHT = {9: 0.025}
_TINT = 0.012  # the standard deviation of each channel's log gain
_SLIP = 0.12  # pixels by which edges may be off: a sharp frame is sampled otherwise than its picture was
_HELD_BACK = 4  # every so many pictures only show how residuals look on a face that the model hasn't seen


@dataclass(frozen=True)
class Signer:
    pictures: np.ndarray  # (B, S, S, 3) uint8
    shapes: np.ndarray  # (B, 68, 2) in those
    errors_mm: np.ndarray  # (B,) that the landmarker expected of them

    def __len__(self) -> int:
        return len(self.pictures)

    def __getitem__(self, chosen: np.ndarray | list[int]) -> Signer:
        return Signer(*(part[chosen] for part in vars(self).values()))

    @classmethod
    def seen_in(cls, image: np.ndarray, points: np.ndarray, error_mm: float = GIVEN_ERROR_MM) -> Signer:
        """Of one picture."""
        window = Window(with_forehead(points).mean(0), 2.1 * float(np.ptp(points, axis=0).max()), 0, PICTURE_SIZE)
        picture = Pyramid(image).cut(window, mirror_edges=True)
        return cls(picture[None], window.from_photo(points)[None], np.array([error_mm]))

    @classmethod
    def joined(cls, parts: Sequence[Signer]) -> Signer:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def most_varied(self) -> Signer:
        """As many as a model needs, each the farthest in shape and colour from those before it."""
        shapes = torch.from_numpy(self.shapes)
        parameters = ShapeModel.build(shapes, 0.99).project(torch.view_as_complex(shapes)).parameters.numpy()
        middle = slice(PICTURE_SIZE // 3, -PICTURE_SIZE // 3)
        traits = np.column_stack([parameters, self.pictures[:, middle, middle].mean((1, 2)) / 255])
        chosen, gaps = list[int](), np.full(len(self), np.inf)
        while len(chosen) < _MAX_PICTURES and gaps.max() > 1e-6:  # a clip that is tracked twice adds nothing
            chosen.append(int(gaps.argmax()))
            gaps = np.minimum(gaps, np.linalg.norm(traits - traits[chosen[-1]], axis=1))
        return self[sorted(chosen)]

    def relabelled(self, refiner: Refiner | None) -> np.ndarray:
        """(B, 68, 2): the `refiner`'s landmarks in each picture, which are more accurate than the landmarker's own."""
        if refiner is None:
            return self.shapes
        detections = [Detection(*found) for found in zip(self.shapes, self.errors_mm.tolist(), strict=True)]
        refined = zip(refiner(list(self.pictures), detections), detections, strict=True)
        return np.array([(better or found).points for better, found in refined], np.float32)

    def build(self, labels: np.ndarray) -> FaceFitter:
        """`labels` (B, N, 2), in any scheme, are the points to track."""
        shapes, random = np.concatenate([labels, forehead(self.shapes)], axis=1), np.random.default_rng(0)
        order = np.arange(max(len(self), MIN_PICTURES))
        spare = order[_HELD_BACK // 2 :: _HELD_BACK] % len(self)
        used = np.delete(order, np.s_[_HELD_BACK // 2 :: _HELD_BACK]).repeat(2) % len(self)
        # A raised hand shades and lights the whole face. The model learns broad changes, and to forgive finer ones.
        seen = [_relit(picture, random, _BROAD_LIGHT) for picture in self.pictures[used]]
        unseen = [_relit(picture, random, _BROAD_LIGHT | _FINE_LIGHT) for picture in self.pictures[spare]]
        aam = AAM.build(seen, shapes[used], "colour", _SIZES, _SHAPE_MODES, _TEXTURE_MODES)
        for level in aam.learn_occlusions(unseen, shapes[spare]).levels:
            gradients = level.frame.gradients(level.basis[:1].unflatten(1, (3, -1))).norm(dim=2).flatten()
            level.residuals[:, 2].hypot_(_SLIP * gradients / level.frame.size)
        return FaceFitter(aam, Scheme.between(self.shapes, labels), has_forehead=True)

    def save(self, path: Path) -> None:
        _FORMAT.write(path, vars(self), {})

    @classmethod
    def load(cls, path: Path) -> Signer:
        arrays, _ = _FORMAT.read(path)
        count = arrays.get("errors_mm", np.empty(0)).size
        sizes = {"pictures": (PICTURE_SIZE, PICTURE_SIZE, 3), "shapes": (LANDMARK_COUNT, 2), "errors_mm": ()}
        if not count or {name: a.shape for name, a in arrays.items()} != {n: (count, *s) for n, s in sizes.items()}:
            raise InputError(f"{path} doesn't hold a signer's pictures and shapes")
        return cls(**arrays)


def _relit(picture: np.ndarray, random: np.random.Generator, spreads: dict[int, float]) -> np.ndarray:
    """`spreads` gives the change in brightness for blotches of each fineness, as cells across the picture."""
    light = sum(blotches(random, cells, PICTURE_SIZE) * spread for cells, spread in spreads.items())
    return (picture * np.exp(np.add.outer(light, random.normal(0, _TINT, 3)))).clip(0, 255).astype(np.uint8)
