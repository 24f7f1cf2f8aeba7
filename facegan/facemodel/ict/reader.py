"""The `FaceXModel` folder of ICT-FaceKit, as it is published."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from facegan.errors import InputError

NEUTRAL_FILE = "generic_neutral_mesh.obj"
VERTEX_COUNT = 26_719
SKIN, TEETH, LEFT_EYEBALL, RIGHT_EYEBALL = (
    range(11_248),
    range(17_039, 21_451),
    range(21_451, 22_221),
    range(23_021, 23_791),
)
_TO_HEAD_FRAME = np.array([10, -10, -10], np.float32)  # from centimetres, y up and z toward the viewer


@dataclass(frozen=True)
class FaceKit:
    """In the head frame, in millimetres, with the origin between the eyeballs."""

    neutral: np.ndarray  # (N, 3)
    identity: np.ndarray  # (K, N, 3) per standard deviation
    expression: np.ndarray  # (52, N, 3); zero for the one that it lacks, tongueOut
    skin_triangles: np.ndarray  # (T, 3)


def find_folder(root: Path) -> Path:
    """`root` is the folder itself, or the repository that holds it."""
    for folder in (root, root / "FaceXModel"):
        if (folder / NEUTRAL_FILE).is_file():
            return folder
    raise InputError(f"{root} has no {NEUTRAL_FILE}; name the FaceXModel folder of github.com/ICT-VGL/ICT-FaceKit")


def read_facekit(folder: Path, expression_names: Sequence[str]) -> FaceKit:
    neutral = _read_vertices(folder / NEUTRAL_FILE)

    def offsets(stem: str) -> np.ndarray:
        return _read_vertices(folder / f"{stem}.obj") - neutral

    identity = np.stack([offsets(f"identity{number:03d}") for number in range(100)])
    expression = np.stack([sum(map(offsets, _stems(name)), np.zeros_like(neutral)) for name in expression_names])
    origin = neutral[[*LEFT_EYEBALL, *RIGHT_EYEBALL]].mean(0)
    return FaceKit(neutral - origin, identity, expression, _read_skin_triangles(folder / NEUTRAL_FILE))


def _stems(name: str) -> list[str]:
    """The files that together make an ARKit expression."""
    if name == "tongueOut":
        return []
    if name in ("browInnerUp", "cheekPuff"):
        return [f"{name}_L", f"{name}_R"]
    return [name if re.fullmatch("(jaw|mouth)(Left|Right)", name) else re.sub("(L)eft$|(R)ight$", r"_\1\2", name)]


def _read_vertices(path: Path) -> np.ndarray:
    # Mesh libraries split vertices at UV seams, and take ten times as long over these 154 files.
    try:
        vertices = np.loadtxt(re.findall(r"^v (.*)", path.read_text(), re.M), np.float32, usecols=(0, 1, 2), ndmin=2)
    except (OSError, ValueError) as error:
        raise InputError(f"{path} can't be read ({error})") from error
    if len(vertices) != VERTEX_COUNT:
        raise InputError(f"{path} has {len(vertices)} vertices, and ICT-FaceKit's meshes have {VERTEX_COUNT}")
    return vertices * _TO_HEAD_FRAME


def _read_skin_triangles(path: Path) -> np.ndarray:
    lines = re.findall(r"^f (.*)", path.read_text(), re.M)
    polygons = ([int(corner.split("/")[0]) - 1 for corner in line.split()] for line in lines)
    triangles = np.array([(p[0], p[i], p[i + 1]) for p in polygons for i in range(1, len(p) - 1)])
    return triangles[(triangles < len(SKIN)).all(1)]
