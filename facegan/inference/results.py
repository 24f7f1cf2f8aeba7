"""The files that `facegan reconstruct` writes."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from facegan.errors import InputError
from facegan.facemodel.head import load_head_model
from facegan.facemodel.landmarks import LANDMARK_COUNT
from facegan.inference.face import Face
from facegan.inference.face_files import write_maps, write_parameters
from facegan.io.atomic import write_atomically
from facegan.io.images import encode_image
from facegan.io.tables import open_csv, write_csv

if TYPE_CHECKING:
    from facegan.inference.video import VideoFrame

FACES_FILE = "faces.csv"


@dataclass(frozen=True)
class Saver:
    """Its methods return a line that says what they wrote."""

    mesh_format: str
    frame: str
    face_only: bool
    neutral: bool
    texture: bool
    morph_targets: bool
    maps: bool
    parameters: bool
    overlay: bool
    animation: bool
    every: int  # frames between a video's meshes; 0 for none

    def __post_init__(self) -> None:
        if self.morph_targets and self.mesh_format != "glb":
            raise InputError("only --format glb can carry morph targets")
        if self.animation and (self.mesh_format, self.frame) != ("glb", "head"):
            raise InputError("--animation writes GLB files in the head frame, so leave out --format and --frame")

    def photo(self, faces: Sequence[Face], folder: Path, name: str) -> str:
        if not faces:
            raise InputError("no face found")
        paths = [self._mesh(face, folder, f"{name}.face{face.id}" if face.id else name) for face in faces]
        if self.overlay:
            write_atomically(folder / f"{name}.overlay.jpg", encode_image(_drawn(faces[0].image, faces), "JPEG"))
        write_csv(folder / f"{name}.{FACES_FILE}", [_row(face) for face in faces])
        return str(paths[0]) + (f" and {len(faces) - 1} more" if len(faces) > 1 else "")

    def video(self, frames: Iterable[VideoFrame], rate: Fraction, folder: Path) -> str:
        from facegan.inference.animation import Animator  # photos need no tracker, and no encoder
        from facegan.io.video import write_video

        count, with_faces, people = 0, 0, set()
        animator = Animator()
        with ExitStack() as files:  # the table is closed last, so it marks a finished video
            add_row = files.enter_context(open_csv(folder / FACES_FILE, ["frame", "time", *_columns()]))
            add_frame = files.enter_context(write_video(folder / "overlay.mp4", rate)) if self.overlay else None
            for frame in frames:
                for face in frame.faces:
                    add_row({"frame": frame.number, "time": f"{frame.time:.4f}", **_row(face)})
                    if self.every and count % self.every == 0:
                        self._mesh(face, folder, f"face{face.id}_{frame.number:06d}")
                    people.add(face.id)
                if self.animation:
                    animator.add(frame)
                if add_frame:
                    add_frame(_drawn(frame.image, frame.faces), frame.time)
                count, with_faces = count + 1, with_faces + bool(frame.faces)
            if not people:
                raise InputError(f"no face found in its {count} frames")
            animator.save(folder, self.texture, self.face_only)
        return f"{folder} ({len(people)} {'face' if len(people) == 1 else 'faces'}, in {with_faces} of {count} frames)"

    def _mesh(self, face: Face, folder: Path, name: str) -> Path:
        path = folder / f"{name}.{self.mesh_format}"
        saved = face.without_expression() if self.neutral else face
        saved.save(path, self.frame, self.texture, self.morph_targets, self.face_only)
        if self.maps:
            write_maps(face, folder, name)
        if self.parameters:
            write_parameters(face, folder, name)
        return path


def _columns() -> list[str]:
    points = [f"{axis}_{index}" for axis in "xyz" for index in range(LANDMARK_COUNT)]
    return ["face_id", "confidence", "yaw", "pitch", "roll", *load_head_model().expression_names, *points]


def _row(face: Face) -> dict[str, object]:
    numbers = [
        face.confidence,
        face.pose.yaw,
        face.pose.pitch,
        face.pose.roll,
        *face.weights,
        *face.landmarks.T.ravel(),
    ]
    return dict(zip(_columns(), [face.id, *np.round(np.array(numbers, float), 3).tolist()], strict=True))


def _drawn(image: np.ndarray, faces: Sequence[Face]) -> np.ndarray:
    picture = image.copy()
    for face in faces:
        face.draw_on(picture)
    return picture
