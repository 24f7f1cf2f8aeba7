"""Mesh files: y up, z toward the viewer, outward normals."""

from pathlib import Path

import numpy as np
import trimesh

from facegan.io.atomic import write_atomically


def write_obj(path: Path, vertices: np.ndarray, triangles: np.ndarray) -> None:
    """`vertices` (V, 3) are in millimetres, along the image frame's axes."""
    # Negating y and z is a half turn, so the mesh is not mirrored and keeps its winding.
    mesh = trimesh.Trimesh(vertices * [1, -1, -1], triangles, process=False)
    write_atomically(path, trimesh.exchange.obj.export_obj(mesh, digits=3, header="facegan; millimetres").encode())
