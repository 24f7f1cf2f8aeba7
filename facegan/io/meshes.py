"""Mesh files: y up, z toward the viewer, outward normals."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from PIL import Image

from facegan.errors import InputError
from facegan.io.atomic import write_atomically
from facegan.io.gltf import Motion, as_glb
from facegan.io.images import encode_image

MESH_SUFFIXES = (".ply", ".obj", ".glb")
MAX_MESH_BYTES, MAX_VERTICES = 500 * 2**20, 5_000_000
_TEXTURE_SIZE = 1536  # a scan's is shrunk to this
# Negating y and z is a half turn, so a mesh is not mirrored and keeps its winding.
_TO_FILE_AXES = np.array([1, -1, -1])


@dataclass(frozen=True)
class Mesh:
    vertices: np.ndarray  # (V, 3) along the image frame's axes
    triangles: np.ndarray  # (F, 3)
    uv: np.ndarray | None = None  # (V, 2) from 0 to 1, rightward and downward
    texture: np.ndarray | None = None  # (S, S, 3) uint8
    morphs: Mapping[str, tuple[float, np.ndarray]] = field(default_factory=dict)  # weight in `vertices`, and (V, 3)
    colours: np.ndarray | None = None  # (V, 3) uint8, of a scan that was read without a texture


def write_mesh(path: Path, mesh: Mesh, in_image_frame: bool = False, motion: Motion | None = None) -> None:
    """`mesh` is in millimetres, unless it is `in_image_frame`, when its numbers are written as they are."""
    suffix = path.suffix.lower()
    if suffix not in MESH_SUFFIXES:
        raise InputError(f"{path}: a mesh file must end in {', '.join(MESH_SUFFIXES)}")
    if mesh.morphs and suffix != ".glb":
        raise InputError(f"{path}: only a GLB file can carry morph targets")
    axes = np.ones(3) if in_image_frame else _TO_FILE_AXES / (1000 if suffix == ".glb" else 1)
    if suffix == ".glb":
        morphs = {name: (weight, offsets * axes) for name, (weight, offsets) in mesh.morphs.items()}
        write_atomically(path, as_glb(as_trimesh(mesh, axes), morphs, motion))
    elif suffix == ".ply":
        coloured = as_trimesh(mesh, axes)
        if mesh.texture is not None:
            coloured.visual = trimesh.visual.ColorVisuals(vertex_colors=coloured.visual.to_color().vertex_colors)
        write_atomically(path, trimesh.exchange.ply.export_ply(coloured))
    else:
        _write_obj(path, mesh, axes, "facegan; " + ("image frame, pixels" if in_image_frame else "millimetres"))


def write_obj(path: Path, vertices: np.ndarray, triangles: np.ndarray) -> None:
    write_mesh(path, Mesh(vertices, triangles))


def read_mesh(path: Path) -> Mesh:
    """The file's own numbers, as one surface: seams are joined, polygons split, and unused vertices dropped."""
    loaded = _load(path, skip_materials=True)
    return joined(Mesh(loaded.vertices, loaded.faces))


def read_scan(path: Path) -> Mesh:
    """The file's own numbers, with its texture or its vertices' colours if it has either. Seams stay open."""
    loaded = _load(path, skip_materials=False)
    mesh, visual = Mesh(np.array(loaded.vertices, np.float32), np.array(loaded.faces)), loaded.visual
    if visual.kind in ("vertex", "face"):
        return replace(mesh, colours=np.array(visual.vertex_colors[:, :3]))
    material = getattr(visual, "material", None)
    image = getattr(material, "baseColorTexture", None) or getattr(material, "image", None)
    if image is None or visual.uv is None or min(image.size) <= 2:  # trimesh stands in for a lost one with 2×2 pixels
        return mesh
    try:
        image.thumbnail((_TEXTURE_SIZE, _TEXTURE_SIZE))
        texture = np.asarray(image.convert("RGB"))  # as it is stored: a renderer ignores its EXIF orientation
        return replace(mesh, uv=(visual.uv * [1, -1] + [0, 1]).astype(np.float32), texture=texture)
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(f"the texture of {path} can't be read ({error})") from error


def joined(mesh: Mesh) -> Mesh:
    """Its shape alone, with one vertex for each place that a triangle uses."""
    shape = trimesh.Trimesh(mesh.vertices, mesh.triangles, process=False)
    shape.merge_vertices()
    return Mesh(np.array(shape.vertices, np.float32), np.array(shape.faces))


def _load(path: Path, skip_materials: bool) -> Any:
    try:
        if path.stat().st_size > MAX_MESH_BYTES:
            raise ValueError(f"it is larger than {MAX_MESH_BYTES // 2**20} MB")
        loaded = trimesh.load_mesh(path, skip_materials=skip_materials, process=False)
        corners = loaded.triangles
    except Exception as error:  # trimesh's parsers raise whatever the damage happens to trip
        raise InputError(f"{path} can't be read as a mesh ({' '.join(str(error).split())})") from error
    if len(loaded.vertices) > MAX_VERTICES:
        raise InputError(f"{path} has {len(loaded.vertices):,} vertices; the limit is {MAX_VERTICES:,}")
    if not len(corners):
        raise InputError(f"{path} has no triangles")
    if not np.isfinite(corners).all():
        raise InputError(f"{path} has a vertex that is not a number")
    loaded.remove_unreferenced_vertices()
    return loaded


def as_trimesh(mesh: Mesh, axes: np.ndarray = _TO_FILE_AXES) -> Any:
    visual = None
    if mesh.uv is not None and mesh.texture is not None:
        image = Image.open(BytesIO(encode_image(mesh.texture, "JPEG")))  # trimesh keeps a JPEG one, and is quick
        skin = trimesh.visual.material.PBRMaterial(
            baseColorFactor=[255] * 4, baseColorTexture=image, metallicFactor=0, roughnessFactor=0.85, doubleSided=True
        )
        visual = trimesh.visual.TextureVisuals(mesh.uv * [1, -1] + [0, 1], skin)
    return trimesh.Trimesh(mesh.vertices * axes, mesh.triangles, visual=visual, process=False)


def _write_obj(path: Path, mesh: Mesh, axes: np.ndarray, header: str) -> None:
    plain = as_trimesh(mesh, axes)
    if mesh.texture is not None:
        # A name of its own, so that the texture can't replace the photo that it came from.
        plain.visual.material = trimesh.visual.material.SimpleMaterial(
            plain.visual.material.baseColorTexture,
            diffuse=[255] * 4,
            specular=[0, 0, 0, 255],
            name=f"{path.stem}.texture",
        )
    text, others = trimesh.exchange.obj.export_obj(
        plain, return_texture=True, digits=4, mtl_name=f"{path.stem}.mtl", header=header
    )
    for name, content in {**others, path.name: text.encode()}.items():
        write_atomically(path.with_name(name), content)
