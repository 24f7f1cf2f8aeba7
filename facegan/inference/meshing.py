"""A face, or the whole head round it, as a mesh that can be saved."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from facegan.geometry.raster import vertex_normals
from facegan.inference.head.atlas import Atlas
from facegan.inference.head.rig import build_rig
from facegan.inference.layout import Layout
from facegan.inference.observation import Observation
from facegan.io.gltf import Morph
from facegan.io.meshes import Mesh

_SAME_SURFACE = 0.7  # the cosine between two normals at one place, above which they are on a seam and not on an edge
_UNCHANGED_NORMAL = 0.01


def head_mesh(neutral: np.ndarray, weights: np.ndarray, layout: Layout, atlas: Atlas | None, morphs: bool) -> Mesh:
    """The head that continues the face `neutral` (V, 3), posed by `weights` (52,), and with `morphs` its targets."""
    head = build_rig(neutral, layout, None if morphs else weights).joined()
    mesh = Mesh(head.vertices + np.tensordot(weights, head.morphs, 1), head.triangles)
    if atlas:
        mesh = replace(mesh, uv=head.uv, texture=atlas.colour, roughness=atlas.roughness)
    return _with_morphs(mesh, layout.expression_names, weights, head.morphs) if morphs else _with_normals(mesh)


def face_mesh(face: Observation, texture: np.ndarray | None, in_image_frame: bool, morphs: bool) -> Mesh:
    """The face alone, vertex for vertex."""
    uv = None if texture is None else face.layout.uv
    mesh = Mesh(face.vertices if in_image_frame else face.shape, face.triangles, uv, texture)
    if not morphs:
        return _with_normals(mesh)
    offsets = face.layout.morphs
    if in_image_frame:
        without = face.shape - face.weights[:, None, None] * offsets
        offsets = (face.pose.apply(without + offsets) - face.pose.apply(without)) * offsets.any(2, keepdims=True)
    return _with_morphs(mesh, face.layout.expression_names, face.weights, offsets)


def _with_normals(mesh: Mesh) -> Mesh:
    return replace(mesh, normals=_seamless_normals(mesh.vertices, mesh.triangles))


def _with_morphs(mesh: Mesh, names: Sequence[str], weights: np.ndarray, offsets: np.ndarray) -> Mesh:
    neutral = mesh.vertices - np.tensordot(weights, offsets, 1)
    at_rest, morphs = vertex_normals(neutral, mesh.triangles), {}
    for name, weight, own in zip(names, weights, offsets, strict=True):
        turning = vertex_normals(neutral + own, mesh.triangles) - at_rest
        turning[np.linalg.norm(turning, axis=1) < _UNCHANGED_NORMAL] = 0
        morphs[name] = Morph(float(weight), own, turning)
    return replace(mesh, normals=_seamless_normals(neutral, mesh.triangles), morphs=morphs)


def _seamless_normals(vertices: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """(V, 3) unit normals, which are the same on both sides of a texture seam."""
    normals, order = vertex_normals(vertices, triangles), np.lexsort(vertices.T)
    one, other = order[:-1], order[1:]
    seam = (vertices[one] == vertices[other]).all(1) & ((normals[one] * normals[other]).sum(1) > _SAME_SURFACE)
    normals[one[seam]] = normals[other[seam]] = normals[one[seam]] + normals[other[seam]]
    normals[~normals.any(1), 2] = -1
    return normals / np.linalg.norm(normals, axis=1, keepdims=True)
