"""The texture of the face alone, from the skin that its photos show."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from facegan.inference.blending import Blender
from facegan.inference.gaze import SeenEye
from facegan.inference.layout import Layout
from facegan.inference.observation import Observation
from facegan.inference.occlusion import Occlusion
from facegan.inference.projection import Chart, project

_FACE_MM = 240  # across the texture
_SIZES = (256, 512, 1024, 2048)
_OUTLINE_MARGIN_MM = (2.5, 8)  # the least and the most


class SourceView(NamedTuple):
    """A photo that a texture is taken from."""

    face: Observation
    occlusion: Occlusion
    eyes: dict[str, SeenEye]

    @property
    def outline_margin_mm(self) -> float:
        """Skin nearer than this to the face's outline may be background."""
        return float(np.clip(self.face.error_mm, *_OUTLINE_MARGIN_MM))


def face_texture(views: Sequence[SourceView]) -> np.ndarray:
    """(S, S, 3) uint8, laid out as `Layout.uv` says."""
    finest = max(view.face.pose.scale for view in views)
    size = next((size for size in _SIZES if size >= _FACE_MM * finest), _SIZES[-1])
    chart, plain = _chart(views[0].face.layout, size), np.ones((size, size, 3), np.float32)
    blender = Blender(plain, plain)
    for view in views:
        face = view.face
        seen = project(face, view.occlusion, chart, face.shape, face.vertices, face.triangles, view.outline_margin_mm)
        blender.add(seen.colours, seen.seen * seen.uncovered, seen.quality)
    return blender.result()


@lru_cache(maxsize=4)
def _chart(layout: Layout, size: int) -> Chart:
    return Chart.of(layout.uv, layout.triangles, size, size)
