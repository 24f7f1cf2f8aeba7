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
from facegan.tracking.face_fitter import FaceFitter
from facegan.tracking.forehead import with_forehead

_FORMAT = StoredFormat("signer", 1)
PICTURE_SIZE = 128
FEWEST, _MOST = 8, 90
_SIZES = (20, 44)
_TEXTURE_MODES = 26
_BROAD_LIGHT, _FINE_LIGHT, _TINT = {3: 0.06}, {9: 0.025}, 0.012
_HELD_BACK = 4  # every so many pictures only show how residuals look on a face that the model hasn't seen


@dataclass(frozen=True)
class Signer:
    pictures: np.ndarray  # (B, S, S, 3) uint8
    shapes: np.ndarray  # (B, 68, 2) in those

    def __len__(self) -> int:
        return len(self.pictures)

    def __getitem__(self, chosen: np.ndarray | list[int]) -> "Signer":
        return Signer(self.pictures[chosen], self.shapes[chosen])

    @classmethod
    def seen_in(cls, image: np.ndarray, points: np.ndarray) -> "Signer":
        """Of one picture."""
        window = Window(with_forehead(points).mean(0), 2.1 * float(np.ptp(points, axis=0).max()), 0, PICTURE_SIZE)
        return cls(window.cut(image, mirror_edges=True)[None], window.from_photo(points)[None])

    @classmethod
    def joined(cls, parts: Sequence["Signer"]) -> "Signer":
        return cls(np.concatenate([part.pictures for part in parts]), np.concatenate([part.shapes for part in parts]))

    def most_varied(self) -> "Signer":
        """As many as a model needs, each the farthest in shape and colour from those before it."""
        if len(self) <= _MOST:
            return self
        shapes = torch.from_numpy(self.shapes)
        parameters = ShapeModel.build(shapes, 0.99).place(torch.view_as_complex(shapes)).parameters.numpy()
        middle = slice(PICTURE_SIZE // 3, -PICTURE_SIZE // 3)
        traits = np.column_stack([parameters, self.pictures[:, middle, middle].mean((1, 2)) / 255])
        chosen, gaps = [len(self) - 1], np.full(len(self), np.inf)
        while len(chosen) < _MOST:
            gaps = np.minimum(gaps, np.linalg.norm(traits - traits[chosen[-1]], axis=1))
            chosen.append(int(gaps.argmax()))
        return self[sorted(set(chosen))]

    def build(self) -> FaceFitter:
        spare = np.arange(len(self)) % _HELD_BACK == _HELD_BACK // 2
        shapes, random = with_forehead(self.shapes), np.random.default_rng(0)
        # A raised hand shades and lights the whole face. The model learns broad changes, and to forgive finer ones.
        seen = [_relit(picture, random, _BROAD_LIGHT) for picture in self.pictures[~spare].repeat(2, axis=0)]
        unseen = [_relit(picture, random, _BROAD_LIGHT | _FINE_LIGHT) for picture in self.pictures[spare]]
        aam = AAM.build(seen, shapes[~spare].repeat(2, axis=0), "colour", _SIZES, texture_modes=_TEXTURE_MODES)
        return FaceFitter(aam.learn_occlusions(unseen, shapes[spare]), has_forehead=True)

    def save(self, path: Path) -> None:
        _FORMAT.write(path, vars(self), {})

    @classmethod
    def load(cls, path: Path) -> "Signer":
        arrays, _ = _FORMAT.read(path)
        pictures, shapes = arrays.get("pictures", np.empty(0)), arrays.get("shapes", np.empty(0))
        if pictures.shape[1:] != (PICTURE_SIZE, PICTURE_SIZE, 3) or shapes.shape != (len(pictures), LANDMARK_COUNT, 2):
            raise InputError(f"{path} doesn't hold a signer's pictures and shapes")
        return cls(pictures, shapes)


def _relit(picture: np.ndarray, random: np.random.Generator, spreads: dict[int, float]) -> np.ndarray:
    """`spreads` gives the change in brightness for blotches of each fineness, as cells across the picture."""
    light = sum(blotches(random, cells, PICTURE_SIZE) * spread for cells, spread in spreads.items())
    return (picture * np.exp(np.add.outer(light, random.normal(0, _TINT, 3)))).clip(0, 255).astype(np.uint8)
