"""One reconstructed face."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from facegan.errors import require_one_of
from facegan.facemodel.landmarks import LANDMARK_COUNT
from facegan.inference.observation import Observation

# Textures, maps and meshes are imported where they are used: that is slow, and many programs need none of them.
if TYPE_CHECKING:
    from facegan.inference.gaze import Gaze, SeenEye
    from facegan.inference.head.atlas import Atlas
    from facegan.inference.occlusion import Occlusion
    from facegan.inference.texture import SourceView
    from facegan.io.meshes import Mesh

FRAMES = ("head", "image")
_HALF_SURE_MM = 8


@dataclass(frozen=True, eq=False, repr=False)
class Face(Observation):
    id: int = 0  # in a photo, its rank by size; in a video, the same for a person throughout
    views: tuple[Face, ...] = ()  # of a fused face: the faces that it was made from, which give it its texture
    alone: Face | None = None  # of a face whose identity came from other frames too: what its own frame gave

    @property
    def confidence(self) -> float:
        """From 0 to 1: a half where `error_mm` is 8."""
        return 1 / (1 + (self.error_mm / _HALF_SURE_MM) ** 2)

    def without_expression(self) -> Face:
        """The same person at rest and looking straight ahead, with the same texture."""
        return replace(
            self,
            shape=self.neutral,
            shape_landmarks=self.neutral[:LANDMARK_COUNT],
            weights=np.zeros_like(self.weights),
            views=self.views or (self,),
        )

    @cached_property
    def eye_rotation(self) -> Gaze:
        """The gaze's yaw and pitch relative to the head, in degrees."""
        from facegan.inference.gaze import eye_rotation

        return eye_rotation(self, {} if self.views else self._eyes)

    @property
    def gaze(self) -> Gaze:
        """Yaw and pitch in degrees along the camera's axes, signed as `pose`'s are."""
        return self.eye_rotation.turned(self.pose.rotation)

    @cached_property
    def occlusion(self) -> Occlusion:
        """What covers the face in its photo."""
        from facegan.inference.occlusion import find_occlusion

        return find_occlusion(self)

    def depth(self) -> np.ndarray:
        """(H, W) float32, at the photo's size: the face's z in the image frame, and NaN off the face."""
        from facegan.inference.maps import depth_map

        return depth_map(self)

    def normals(self) -> np.ndarray:
        """(H, W, 3) float32: outward unit normals along the image frame's axes, and 0 off the face."""
        from facegan.inference.maps import normal_map

        return normal_map(self)

    def mask(self) -> np.ndarray:
        """(H, W) bool: where the photo shows the face, which leaves out hands, hair and whatever else covers it."""
        from facegan.inference.maps import silhouette

        return silhouette(self) & ~self.occlusion.over_photo(*self.image.shape[:2])

    @property
    def uv(self) -> np.ndarray:
        """(V, 2): where each vertex lies in `texture`, from 0 to 1, rightward and downward."""
        return self.layout.uv

    @cached_property
    def texture(self) -> np.ndarray:
        """(S, S, 3) uint8, of the face alone."""
        from facegan.inference.texture import face_texture

        return face_texture(self._source_views())

    def mesh(
        self, frame: str = "head", texture: bool = True, morph_targets: bool = False, face_only: bool = False
    ) -> Mesh:
        """What `save` writes, along the image frame's axes."""
        from facegan.inference.gaze import with_eye_rotation
        from facegan.inference.meshing import face_mesh, head_mesh

        require_one_of("frame", frame, FRAMES)
        if morph_targets:
            self.layout.require_template("a mesh with morph targets")
        if face_only or frame == "image" or not self.layout.has_landmarks:
            return face_mesh(self, self.texture if texture else None, frame == "image", morph_targets)
        weights = with_eye_rotation(self.weights, self.eye_rotation, self.layout)
        return head_mesh(self.neutral, weights, self.layout, self._atlas if texture else None, morph_targets)

    def save(
        self,
        path: str | Path,
        frame: str = "head",
        texture: bool = True,
        morph_targets: bool = False,
        face_only: bool = False,
    ) -> None:
        """Writes a whole head that faces forward, as GLB, OBJ or PLY by the suffix of `path`.

        `face_only` writes `shape` instead, and `frame="image"` writes `vertices`, which lie over the photo.
        `morph_targets` puts the 52 expressions in a GLB, set to the photo's.
        """
        from facegan.io.meshes import write_mesh

        mesh = self.mesh(frame, texture, morph_targets, face_only)
        write_mesh(Path(path).expanduser(), mesh, in_image_frame=frame == "image")

    def overlay(self) -> np.ndarray:
        """(H, W, 3): the photo with the mesh drawn on it."""
        return self.draw_on(self.image.copy())

    def draw_on(self, picture: np.ndarray) -> np.ndarray:
        from facegan.inference.pictures import draw_mesh

        return draw_mesh(picture, self.vertices, self.triangles, opacity=0.7)

    def show(self) -> None:
        """The overlay, and a view that can be turned: in the notebook, or else in a browser."""
        from facegan.inference.view import show_html

        show_html(self._repr_html_())

    def to_pytorch3d(self) -> Any:
        """A textured `Meshes`, with y up and z toward the viewer, in millimetres."""
        import torch
        from pytorch3d.renderer import TexturesUV
        from pytorch3d.structures import Meshes

        triangles, uv = torch.tensor(self.triangles), torch.tensor(self.uv * [1, -1] + [0, 1]).float()
        skin = TexturesUV([torch.tensor(self.texture) / 255], [triangles], [uv])
        return Meshes([torch.tensor(self.shape * [1, -1, -1]).float()], [triangles], skin)

    def __repr__(self) -> str:
        return f"Face(id={self.id}, {len(self.shape)} vertices, {self.pose}, confidence={self.confidence:.2f})"

    def _repr_html_(self) -> str:
        from facegan.inference.view import as_html

        return as_html(self.overlay(), self.vertices, self.mesh(), repr(self))

    @cached_property
    def _eyes(self) -> dict[str, SeenEye]:
        from facegan.inference.gaze import measure_eyes

        return measure_eyes(self)

    @cached_property
    def _atlas(self) -> Atlas:
        from facegan.inference.head.atlas import paint_atlas

        return paint_atlas(self._source_views(), self.layout)

    def _source_views(self) -> list[SourceView]:
        from facegan.inference.texture import SourceView

        return [SourceView(view, view.occlusion, view._eyes) for view in self.views or (self,)]
