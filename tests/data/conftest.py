from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from facegan.geometry.pose import rotation_from_angles
from facegan.geometry.topology import subdivide, unique_edges
from facegan.io.meshes import Mesh, write_mesh

IDENTITY, EXPRESSION = 6, 4


@pytest.fixture(scope="session")
def remesh():
    """The same surface with other triangles, in another order: (vertices, triangles, where the old vertices went)."""

    def make(vertices, triangles):
        vertices = np.concatenate([vertices, vertices[unique_edges(triangles)].mean(1)])
        order = np.random.default_rng(0).permutation(len(vertices))
        places = order.argsort()
        return vertices[order], places[subdivide(triangles)], places

    return make


@pytest.fixture(scope="session")
def basel(face_model, remesh):
    """A small stand-in for the Basel Face Model, in its layout: micrometres, y up, clockwise, counted from 1."""
    triangles = face_model.triangle_levels[1]
    mean, modes = face_model.coarse_mean.numpy(), face_model.coarse_basis.numpy()
    jaw_open = np.abs(modes[-52:, 8, 1]).argmax() - 52
    shapes = np.stack([mean, *modes[:IDENTITY], modes[jaw_open], *modes[-EXPRESSION + 1 :]], axis=2)
    shapes, triangles, places = remesh(shapes * np.array([1000, -1000, -1000])[:, None], triangles)
    shapes = shapes.reshape(-1, shapes.shape[2]).astype(np.float32)
    offset = 0.1 * shapes[:, -1:]
    return {
        "mu_shape": shapes[:, :1] - offset,
        "w": shapes[:, 1 : 1 + IDENTITY],
        "tri": triangles[:, ::-1].T + 1.0,
        "keypoints": places[None, :68].astype(np.uint16) + 1,
        "mu_exp": offset,
        "w_exp": shapes[:, -EXPRESSION:],
    }


@pytest.fixture
def basel_folder(basel, tmp_path):
    (folder := tmp_path / "basel").mkdir()
    savemat(folder / "Model_Shape.mat", {name: basel[name] for name in ("mu_shape", "w", "tri", "keypoints")})
    savemat(folder / "Model_Exp.mat", {name: basel[name] for name in ("mu_exp", "w_exp")})
    return folder


@pytest.fixture(scope="session")
def annotate(basel):
    """Writes a photo and its `.mat` by the published formula, and returns the dense face in the image frame."""

    def write(path, seed, with_landmarks=True):
        random, height = np.random.default_rng(seed), 120
        identity, expression = random.normal(size=(IDENTITY, 1)), random.integers(2, size=(EXPRESSION, 1), dtype="u1")
        angles = random.uniform(-0.7, 0.7, 3)
        (cx, cy, cz), (sx, sy, sz) = np.cos(angles), np.sin(angles)
        rotation = np.array([[1, 0, 0], [0, cx, sx], [0, -sx, cx]]) @ [[cy, 0, -sy], [0, 1, 0], [sy, 0, cy]]
        rotation = rotation @ [[cz, sz, 0], [-sz, cz, 0], [0, 0, 1]]
        shape = basel["mu_shape"] + basel["mu_exp"] + basel["w"] @ identity + basel["w_exp"] @ expression
        face = 4e-4 * shape.reshape(-1, 3) @ rotation.T + [70, 75, -9]
        face[:, 1] = height + 1 - face[:, 1]
        fields = {"Shape_Para": identity, "Exp_Para": expression, "Pose_Para": [[*angles, 70, 75, -9, 4e-4]]}
        path.parent.mkdir(parents=True, exist_ok=True)
        savemat(path, fields | ({"pt3d_68": face[basel["keypoints"][0] - 1].T} if with_landmarks else {}))
        Image.fromarray(random.integers(256, size=(height, 140, 3), dtype="u1")).save(path.with_suffix(".jpg"))
        return (face - [1, 1, 0]) * [1, 1, -1]

    return write


@pytest.fixture(scope="session")
def scan(face_model, portrait, reconstructor):
    """The average face, with the portrait projected on it."""
    average = face_model.average().numpy()
    uv = (reconstructor(portrait)[0].vertices[:, :2] + 0.5) / len(portrait)
    return Mesh(average, face_model.triangle_levels[-1], uv, portrait)


@pytest.fixture
def florence(scan, tmp_path):
    """One subject who leans back as Florence's do, and one who lacks a scan."""
    leaning = replace(scan, vertices=scan.vertices @ rotation_from_angles(0, 20, 0).T + [10, 30, -80])
    write_mesh(tmp_path / "MICC" / "florence" / "subject_01" / "Model" / "frontal1" / "obj" / "1109.obj", leaning)
    (tmp_path / "MICC" / "florence" / "subject_02").mkdir()
    return tmp_path / "MICC"
