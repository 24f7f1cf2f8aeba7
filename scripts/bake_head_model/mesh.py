"""The head and shoulders of Anny's mesh, with its parts and the edge loops round the eyes and mouth."""

from dataclasses import dataclass
from importlib.resources import files

import numpy as np
import yaml
from anny.utils.obj_utils import load_obj_file
from PIL import Image

from facegan.facemodel.head import Part
from facegan.geometry.topology import keep_triangles

ANNY_DATA = files("anny") / "data"
BUST_DEPTH_MM = 270  # below the eyes
FAR_RING = 12
# Rings are counted outward from the cavity's edge. These two are where the lids and the lips meet.
LID_RIM, LIP_RIM = 3, 2
GROUPS = {
    "body": Part.SKIN,
    "helper-l-eye": Part.EYE,
    "helper-r-eye": Part.EYE,
    "helper-upper-teeth": Part.TEETH,
    "helper-lower-teeth": Part.TEETH,
    "helper-tongue": Part.TONGUE,
}


@dataclass(frozen=True)
class BustMesh:
    source: np.ndarray  # (N,) indices into Anny's vertices
    triangles: np.ndarray  # (T, 3)
    part: np.ndarray  # (N,)
    lid_ring: np.ndarray  # (N,) edge loops from the lids' rim; negative inside the socket
    lip_ring: np.ndarray  # (N,) the same from the lips' rim
    ear: np.ndarray  # (N,) from 0 to 1


def cut_bust(body: np.ndarray) -> BustMesh:
    """`body` (19158, 3) is a symmetric adult in the image frame, in millimetres."""
    _, uv, groups = load_obj_file(str(ANNY_DATA / "mpfb2/3dobjs/base.obj"))
    quads = {name: groups[name]["face_vertex_indices"].numpy() for name in GROUPS}
    skin, skin_uv = quads["body"], uv.numpy()[groups["body"]["face_texture_coordinate_indices"].numpy()]

    part, ear = np.zeros(len(body), np.uint8), np.zeros(len(body))
    for name, kind in GROUPS.items():
        part[quads[name]] = kind
    ear[skin] = _look_up("mpfb2/textures/mpfb_ears.jpg", skin_uv)[..., 0] / 255

    colours = yaml.safe_load((ANNY_DATA / "segmentation/body_parts_segmentation.yaml").read_text())["colors"]
    segment = _look_up("segmentation/body_parts_segmentation.png", skin_uv.mean(1))

    def rings(cavities: list[str], rim: int) -> np.ndarray:
        inside = np.any([(segment == colours[name]).all(1) for name in cavities], axis=0)
        return np.minimum(_rings_round(skin, inside, len(body)) - rim, FAR_RING)

    triangles = _split_quads(np.concatenate(list(quads.values())), body)
    eye_height = body[part == Part.EYE, 1].mean()
    keep = (body[triangles, 1] < eye_height + BUST_DEPTH_MM).all(1) & (abs(body[triangles, 0]) < 230).all(1)
    source, triangles = keep_triangles(triangles, keep)
    lids, lips = rings(["eye_cavity.L", "eye_cavity.R"], LID_RIM), rings(["mouth_cavity"], LIP_RIM)
    return BustMesh(source, triangles, part[source], lids[source], lips[source], ear[source])


def _look_up(texture: str, uv: np.ndarray) -> np.ndarray:
    pixels = np.asarray(Image.open(str(ANNY_DATA / texture)).convert("RGB"))
    last_row, last_column = np.array(pixels.shape[:2]) - 1
    return pixels[((1 - uv[..., 1]) * last_row).astype(int), (uv[..., 0] * last_column).astype(int)]


def _rings_round(quads: np.ndarray, inside: np.ndarray, vertex_count: int) -> np.ndarray:
    ring = np.full(vertex_count, 100)
    ring[quads[inside]] = -1
    ring[np.intersect1d(quads[inside], quads[~inside])] = 0
    for count in range(1, 2 * FAR_RING):
        reached = quads[(ring[quads] == count - 1).any(1)]
        ring[reached] = np.minimum(ring[reached], count)
    return ring


def _split_quads(quads: np.ndarray, vertices: np.ndarray) -> np.ndarray:
    """Cut along the shorter diagonal, which keeps a symmetric mesh symmetric."""
    first, second = (np.linalg.norm(vertices[quads[:, i]] - vertices[quads[:, i + 2]], axis=1) for i in (0, 1))
    quads = np.where((first > second)[:, None], np.roll(quads, 1, axis=1), quads)
    return quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
