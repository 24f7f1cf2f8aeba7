"""A donor's face at rest, as one front photo shows it."""

from dataclasses import dataclass
from functools import cache
from io import BytesIO

import cv2
import numpy as np
from PIL import Image

from facegan.anonymize.atlas import PORTRAITS_FILE, PORTRAITS_FORMAT, Atlas, load_atlas
from facegan.anonymize.skin_light import SIZE, skin_light, to_log
from facegan.geometry.filling import fill_gaps
from facegan.geometry.window import Window
from facegan.landmarks import mesh_regions as regions

TEXTURE_SIZE = 256
_HAIRLINE_MM = (-48, -32)  # above the eyes: the heights between which a photo's own hair is faded out
_SIDE_MM = (3, 14)  # and the distances from the outline
_IRIS_RING = 0.65  # of the radius: outside the pupil


@dataclass(frozen=True)
class Portrait:
    shape: np.ndarray  # (478, 3) in the head frame, in millimetres
    features: np.ndarray  # (TEXTURE_SIZE, TEXTURE_SIZE, 3): log colours, less those of the plain skin there
    iris: np.ndarray  # (3,) its colour, from 0 to 255

    @classmethod
    def from_texture(cls, shape: np.ndarray, texture: np.ndarray, iris: np.ndarray) -> Portrait:
        """From what `read_portrait` gives."""
        atlas, colours = load_atlas(), to_log(texture)
        light = skin_light(cv2.resize(colours, (SIZE, SIZE), interpolation=cv2.INTER_AREA))
        features = colours - cv2.resize(light, (TEXTURE_SIZE, TEXTURE_SIZE))
        inside = atlas.inside(TEXTURE_SIZE).astype(np.uint8)
        inset_mm = cv2.distanceTransform(inside, cv2.DIST_L2, 3) * atlas.side_mm / TEXTURE_SIZE
        height_mm = atlas.spread(atlas.template[:, 1:2], TEXTURE_SIZE)[..., 0]
        kept = np.interp(inset_mm, _SIDE_MM, (0, 1)) * np.interp(height_mm, _HAIRLINE_MM, (0, 1))
        # Highlights are far brighter than dark skin, and would burn out on light skin.
        features = np.where(features > 0, features / (1 + 2.5 * features.clip(0)), features)
        return cls(shape, (features * kept[..., None]).astype(np.float32), iris)


def read_portrait(atlas: Atlas, image: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The shape (478, 3), the uint8 texture and the iris's colour (3,) of the face at `points` (478, 3) in `image`."""
    window = Window.round(points, 1.1, 2 * TEXTURE_SIZE)
    picture, placed = window.cut(image, mirror_edges=True), window.from_photo(points)
    centres, below = placed[regions.IRISES[:, :1], :2], placed[regions.IRISES[:, [1, 3, 4]], :2]
    columns, rows = (centres + _IRIS_RING * (below - centres)).reshape(-1, 2).round().astype(int).T
    inside = atlas.inside(TEXTURE_SIZE)[..., None].astype(np.float32)
    texture = fill_gaps(atlas.unwrap(picture, placed, TEXTURE_SIZE) * inside, inside)
    shape = atlas.pose_of(points).invert(points)
    return shape.astype(np.float32), texture.clip(0, 255).astype(np.uint8), np.median(picture[rows, columns], axis=0)


@cache
def shipped_portraits() -> list[Portrait]:
    """Averages of several faces each, and so no one's. `scripts/bake_portraits.py` makes their file."""
    arrays, _ = PORTRAITS_FORMAT.read(PORTRAITS_FILE)
    textures = np.asarray(Image.open(BytesIO(arrays["textures"].tobytes()))).reshape(-1, TEXTURE_SIZE, TEXTURE_SIZE, 3)
    return list(map(Portrait.from_texture, arrays["shapes"], textures, arrays["irises"], strict=True))
