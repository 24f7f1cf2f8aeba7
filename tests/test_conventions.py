"""One test for each entry of docs/conventions.md. Stored files are covered in io/ and training/."""

import subprocess
import sys

import numpy as np
import pytest
import trimesh
from PIL import Image

from facegan.facemodel import landmarks as groups
from facegan.facemodel.head import load_head_model
from facegan.geometry.pose import rotation_from_angles
from facegan.geometry.raster import rasterize
from facegan.io.images import read_image
from facegan.io.meshes import write_obj


def test_pixel_centres_are_whole_numbers_and_z_points_away():
    small = np.array([[2.6, 0.6, 0], [3.6, 0.7, 0], [2.8, 1.6, 0]])
    raster = rasterize(np.concatenate([small + np.array([0, 0, 5]), small]), np.array([[0, 1, 2], [3, 4, 5]]), 4, 6)
    assert np.argwhere(raster.triangle >= 0).tolist() == [[1, 3]]
    assert raster.triangle[1, 3] == 1


def test_photos_are_read_as_a_viewer_shows_them(tmp_path):
    upright = np.arange(18, dtype=np.uint8).reshape(2, 3, 3)
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(upright)).save(tmp_path / "phone.png", exif=exif)
    np.testing.assert_array_equal(read_image(tmp_path / "phone.png"), upright)


def test_mesh_files_are_upright_unmirrored_millimetres_with_outward_normals(tmp_path, face_model):
    write_obj(tmp_path / "face.obj", face_model.average().numpy(), face_model.triangle_levels[-1])
    mesh = trimesh.load(tmp_path / "face.obj", process=False)
    left_eye, right_eye = mesh.vertices[groups.LEFT_EYE].mean(0), mesh.vertices[groups.RIGHT_EYE].mean(0)
    assert left_eye[0] - right_eye[0] == pytest.approx(63, abs=2)
    assert left_eye[1] > mesh.vertices[8, 1]
    assert mesh.vertices[groups.NOSE_TIP, 2] == pytest.approx(mesh.vertices[:, 2].max(), abs=0.5)
    assert mesh.vertex_normals[groups.NOSE_TIP, 2] > 0.8


def test_left_is_the_persons_own():
    head = load_head_model()
    wink = head.face_of(head.mean + head.expression[head.expression_names.index("eyeBlinkLeft")])
    left_gap, right_gap = wink[47, 1] - wink[43, 1], wink[40, 1] - wink[38, 1]
    assert abs(left_gap) < 1 and right_gap > 7
    assert wink[groups.LEFT_EYE, 0].min() > 0


def test_jaw_landmarks_stay_on_the_jaw_in_profile(samples):
    profile = max(samples, key=lambda sample: abs(sample.yaw))
    assert abs(profile.yaw) > 60
    ear_to_ear = (profile.landmarks[16] - profile.landmarks[0]) / profile.pixels_per_mm
    assert abs(ear_to_ear[2]) > 110


def test_the_signs_of_the_angles():
    nose, crown = np.array([0, 0, -1]), np.array([0, -1, 0])
    assert (rotation_from_angles(30, 0, 0) @ nose)[0] == pytest.approx(-0.5)  # faces image left
    assert (rotation_from_angles(0, 30, 0) @ nose)[1] == pytest.approx(-0.5)  # looks up
    assert (rotation_from_angles(0, 0, 30) @ crown)[0] == pytest.approx(0.5)  # clockwise


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, facegan; print([name for name in ('torch', 'hydra', 'numpy') if name in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
