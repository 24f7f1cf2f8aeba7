import numpy as np
import pytest

from facegan.errors import InputError
from facegan.geometry.surface import Surface
from facegan.geometry.topology import boundary_loops
from facegan.io import meshes

CORNERS = "v 0 0 0\nv 1 0 0\nv 2 0 0\nv 0 1 0\nv 1 1 0\nv 2 1 0\n"
PLY = "ply\nformat ascii 1.0\nelement vertex 6\nproperty float x\nproperty float y\nproperty float z\nelement face {}\n"
PLY += "property list uchar int vertex_indices\nend_header\n" + CORNERS.replace("v ", "")
TWO_SQUARES = {
    "quads.obj": CORNERS + "f 1 2 5 4\nf 2 3 6 5\n",
    "mixed.OBJ": CORNERS + "f 1 2 5 4\nf 2 3 6\nf 2 6 5\n",
    "unused.obj": CORNERS + "v 900 9 9\nv nan 0 0\nf 1 2 5 4\nf 2 3 6 5\n",
    "seam.obj": CORNERS + "vt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\nf 1/1 2/2 5/3 4/4\nf 2/1 3/2 6/3 5/4\n",
    "parts.obj": CORNERS + "v 1 0 0\no a\nusemtl a\nf 1 2 5 4\no b\nusemtl b\nf 7 3 6 5\n",
    "windows.obj": (CORNERS + "f 1 2 5 4\nf 2 3 6 5\n").replace("\n", "\r\n"),
    "quads.ply": PLY.format(2) + "4 0 1 4 3\n4 1 2 5 4\n",
    "mixed.ply": PLY.format(3) + "4 0 1 4 3\n3 1 2 5\n3 1 5 4\n",
}


@pytest.mark.parametrize("name", TWO_SQUARES)
def test_quads_seams_and_unused_vertices_give_one_plain_surface(tmp_path, name):
    (tmp_path / name).write_bytes(TWO_SQUARES[name].encode())
    mesh = meshes.read_mesh(tmp_path / name)
    assert len(mesh.vertices) == 6 and [len(loop) for loop in boundary_loops(mesh.triangles)] == [6]
    assert Surface(mesh.vertices, mesh.triangles).areas.sum() == pytest.approx(2)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("points.obj", CORNERS, "no triangles"),
        ("nan.obj", CORNERS + "v nan 0 0\nf 1 2 7\nf 1 2 5\n", "not a number"),
        ("beyond.ply", PLY.format(1) + "3 0 1 9\n", "can't be read"),
        ("junk.glb", "junk" * 20, "can't be read"),
        ("large.obj", CORNERS * 40, "larger than"),
    ],
)
def test_a_bad_mesh_is_named(tmp_path, monkeypatch, name, text, message):
    monkeypatch.setattr(meshes, "MAX_MESH_BYTES", 1000)
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        meshes.read_mesh(tmp_path / name)


@pytest.mark.parametrize("suffix", meshes.MESH_SUFFIXES)
def test_a_scan_keeps_its_colours_the_right_way_up(tmp_path, suffix):
    texture = np.zeros((32, 32, 3), np.uint8)
    texture[:16] = 255
    uv = np.array([[0.2, 0.2], [0.8, 0.2], [0.5, 0.8]])
    written = meshes.Mesh(np.pad(uv, ((0, 0), (0, 1))), np.array([[0, 1, 2]]), uv, texture)
    meshes.write_mesh(tmp_path / f"scan{suffix}", written, in_image_frame=True)
    scan = meshes.read_scan(tmp_path / f"scan{suffix}")
    colours = scan.colours if suffix == ".ply" else scan.texture[*(32 * scan.uv[:, ::-1]).astype(int).T]
    np.testing.assert_allclose(colours[:, 0], [255, 255, 0], atol=5)
