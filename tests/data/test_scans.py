from dataclasses import replace

import numpy as np
import pytest
import trimesh

from facegan.data import scan_landmarks
from facegan.data.catalogue import DataSettings
from facegan.data.scan_landmarks import find_face
from facegan.errors import InputError
from facegan.geometry.alignment import similarity_between
from facegan.geometry.pose import angles_of_rotation, rotation_from_angles
from facegan.geometry.surface import Surface
from facegan.io.meshes import Mesh, read_scan, write_mesh


def test_scans_are_found_however_they_lie_and_those_that_fail_are_named(scan, tmp_path, capsys):
    write_mesh(tmp_path / "scans" / "upright.obj", scan)
    tumbled = replace(scan, vertices=scan.vertices @ rotation_from_angles(170, 10, 95).T + 500)
    write_mesh(tmp_path / "scans" / "ann" / "metres.glb", tumbled)
    write_mesh(tmp_path / "scans" / "bare.obj", scan)
    texture = next((tmp_path / "scans").glob("bare.texture.*"))
    hidden = texture.rename(tmp_path / "hidden")
    (tmp_path / "scans" / "damaged.ply").write_text("ply")
    data = DataSettings("scans", str(tmp_path / "scans"), render_size=128)

    views = data.open("all", scoring=True)
    assert len(views) == 30 and "Skipped 2" in (errors := capsys.readouterr().err)
    assert "bare.obj has no texture" in errors and "damaged.ply can't be read" in errors
    one, other = views[7], views[22]
    assert (one.name, other.subject) == ("upright_yaw+0_pitch+0", "ann_metres")
    assert one.pixels_per_mm == other.pixels_per_mm and abs(one.image.astype(int) - other.image).mean() < 4
    misses = np.linalg.norm(one.landmarks - one.vertices[:68], axis=1) / one.pixels_per_mm
    assert misses[30] < 3 and misses[17:].mean() < 4

    hidden.rename(texture)
    assert len(data.open("all", scoring=True)) == 45


def test_training_views_vary_and_carry_the_template_laid_on_the_scan(scan, face_model, tmp_path):
    write_mesh(tmp_path / "only.ply", scan)
    views = DataSettings("scans", str(tmp_path), render_size=96).open("train")
    first, second = views[0], views[10**9]
    assert views.endless and first.yaw != second.yaw and np.array_equal(views[0].image, first.image)
    assert first.triangles is None and first.vertices.shape == face_model.average().shape
    on_scan = similarity_between(first.vertices, scan.vertices).apply(first.vertices)
    assert np.median(Surface(scan.vertices, scan.triangles).distances(on_scan)) < 1


def test_a_scan_with_no_face_fails(face_model, monkeypatch):
    monkeypatch.setattr(scan_landmarks, "_SEARCH", scan_landmarks._SEARCH[:2])
    ball = trimesh.creation.icosphere(1)
    with pytest.raises(InputError, match="no face"):
        find_face(Mesh(ball.vertices, ball.faces), face_model)


def test_florences_poses_undo_the_tilt_of_its_heads(florence, face_model):
    views = DataSettings("florence", str(florence), render_size=96).open("all", scoring=True)
    assert len(views) == 15 and "subject_02 has no scan" in views.skipped[0]
    assert [views[index].yaw for index in range(1, 15, 3)] == pytest.approx([-80, -40, 0, 40, 80], abs=4)
    poses = [similarity_between(face_model.average().numpy(), views[index].vertices) for index in (6, 7, 8)]
    assert [angles_of_rotation(pose.rotation)[1] for pose in poses] == pytest.approx([5, 0, -5], abs=2)


@pytest.mark.real_data
def test_the_real_scans_landmarks_are_found_near_its_annotated_ones(real_data, face_model):
    face = find_face(read_scan(real_data / "scan" / "james.obj"), face_model)
    misses = np.linalg.norm(face.landmarks - np.loadtxt(real_data / "scan" / "james.txt"), axis=1)
    assert face.mm_per_unit == 1 and misses[30] < 2 and misses[17:].mean() < 4.5
