import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import trimesh

from facegan import InputError
from facegan.geometry.pose import rotation_from_angles
from facegan.inference.helper_models import helper_models
from facegan.inference.pictures import draw_mesh
from facegan.io.video import Video


@pytest.fixture(scope="module")
def face(reconstructor, portrait):
    return reconstructor(portrait)[0]


@pytest.fixture(scope="module", params=[0, 1 / 300], ids=["orthographic", "pinhole"])
def seen_by_either_camera(request, face):
    return replace(face, pose=replace(face.pose, inverse_distance=request.param, principal_point=np.array([140, 110])))


@pytest.mark.parametrize(("suffix", "unit"), [("glb", 1e-3), ("obj", 1), ("ply", 1)])
@pytest.mark.parametrize(("face_only", "width_mm"), [(True, 150), (False, 185)])
def test_a_saved_face_looks_at_the_viewer_and_has_the_skins_colour(face, suffix, unit, face_only, width_mm):
    face.save(f"face.{suffix}", face_only=face_only)
    mesh = trimesh.load_mesh(f"face.{suffix}", process=False)
    nose = mesh.vertices[:, 2].argmax()
    assert abs(mesh.extents[0] / unit - width_mm) < 18 and abs(mesh.vertices[nose, 0] / unit) < 8
    assert mesh.vertex_normals[nose, 2] > 0.7
    visual = mesh.visual if suffix == "ply" else mesh.visual.to_color()
    x, y = face.landmarks[30, :2].round().astype(int)
    np.testing.assert_allclose(visual.vertex_colors[nose, :3], face.image[y, x], atol=35)


def test_the_image_frame_keeps_the_numbers(face):
    face.save("face.ply", frame="image", texture=False)
    np.testing.assert_allclose(trimesh.load_mesh("face.ply", process=False).vertices, face.vertices, atol=1e-3)


@pytest.mark.parametrize("options", [{}, {"face_only": True}, {"frame": "image"}])
def test_morph_targets_at_their_weights_give_the_plain_mesh(seen_by_either_camera, read_glb, options):
    face = seen_by_either_camera
    face.save("rigged.glb", morph_targets=True, **options)
    face.save("plain.glb", **options)
    rigged, plain = read_glb("rigged.glb"), read_glb("plain.glb")
    np.testing.assert_allclose(rigged.posed(rigged.mesh["weights"]), plain.posed([]), rtol=1e-4, atol=1e-4)
    assert rigged.mesh["extras"]["targetNames"] == list(face.expression)


def test_opencv_projects_the_shape_onto_the_vertices(seen_by_either_camera):
    far_corner = np.array([7000, 5000, 0])  # of a very large photo, where a distant camera is least exact
    face = seen_by_either_camera
    for own in (face, replace(face, pose=replace(face.pose, scale=12, translation=far_corner))):
        camera = own.camera
        projected, _ = cv2.projectPoints(
            own.shape.astype(float), camera.rvec, camera.tvec, camera.matrix, camera.distortion
        )
        assert abs(projected[:, 0] - own.vertices[:, :2]).max() < 0.02


def test_the_maps_lie_over_the_face(seen_by_either_camera):
    face = seen_by_either_camera
    depth, normals, mask = face.depth(), face.normals(), face.mask()
    assert depth.shape == mask.shape == face.image.shape[:2] and normals.shape == face.image.shape
    column, row = face.landmarks[30, :2].round().astype(int)
    assert depth[row, column] == pytest.approx(face.landmarks[30, 2], abs=1) and normals[row, column, 2] < -0.8
    on_face = np.isfinite(depth)
    np.testing.assert_allclose(np.linalg.norm(normals, axis=2), on_face, atol=1e-4)
    np.testing.assert_allclose(np.argwhere(on_face).max(0)[::-1], face.vertices[:, :2].max(0), atol=1.5)
    column, row = face.landmarks[[62, 66], :2].mean(0).round().astype(int)
    assert mask[row, column] and not (mask & ~on_face).any() and mask.sum() > 0.65 * on_face.sum()
    assert normals[row, column - 24, 0] < 0 < normals[row, column + 24, 0]


@pytest.mark.parametrize("colour", [(20, 20, 24), (30, 90, 220)])
def test_the_mask_and_the_textures_leave_out_a_microphone(face, colour):
    image, under = face.image.copy(), np.zeros(face.image.shape[:2], np.uint8)
    tip = face.landmarks[[48, 4], :2].mean(0).astype(int)
    cv2.line(under, tip.tolist(), (tip + np.array([-40, 70])).tolist(), 1, 18)
    image[under > 0] = colour
    under_tip = face.shape[np.linalg.norm(face.vertices[:, :2] - tip, axis=1).argmin()]
    covered = replace(face, image=image)
    assert covered.mask()[under > 0].mean() < 0.03 and covered.mask().sum() > 0.8 * face.mask().sum()
    for options in ({}, {"face_only": True}):
        mesh = covered.mesh(**options)
        vertex = np.linalg.norm(mesh.vertices - under_tip, axis=1).argmin()
        column, row = (mesh.uv[vertex] * len(mesh.texture)).astype(int)
        assert mesh.texture[row, column, 0] > 150


@pytest.mark.real_data
def test_the_mask_leaves_out_a_hand(reconstructor, real_data):
    frame = list(Video(real_data / "video" / "asl" / "bird.mkv"))[21]
    face = reconstructor(frame.image)[0]
    columns, rows = face.landmarks[[57, 27], :2].round().astype(int).T
    assert face.mask()[rows, columns].tolist() == [False, True]


def test_a_face_outside_its_photo_still_has_maps_and_a_head(face):
    outside = replace(face, pose=replace(face.pose, translation=face.pose.translation + np.array([900, 0, 0])))
    assert not outside.mask().any() and np.isnan(outside.depth()).all() and outside.mesh().texture.std() > 10


def test_gaze_follows_the_irises(face):
    def looking(shift):
        image = face.image.copy()
        for eye in (slice(36, 42), slice(42, 48)):
            outline, opening = (16 * face.landmarks[eye, :2]).astype(np.int32), np.zeros(image.shape[:2], np.uint8)
            painted = np.full_like(image, 220)
            cv2.circle(
                painted,
                (outline.mean(0) + np.array([16 * shift, 0])).astype(int).tolist(),
                66,
                (50, 35, 25),
                -1,
                cv2.LINE_AA,
                4,
            )
            cv2.fillPoly(opening, [outline], 1, shift=4)
            image[opening > 0] = painted[opening > 0]
        return replace(face, image=image)

    left, right = looking(-3), looking(3)
    assert abs(face.gaze.yaw) < 8 and abs(face.gaze.pitch) < 8  # she looks at the camera
    assert left.gaze.yaw - face.gaze.yaw > 10 and right.gaze.yaw - face.gaze.yaw < -10
    assert left.mesh(texture=False, morph_targets=True).morphs["eyeLookInLeft"].weight > 0.3


def test_a_face_is_saved_with_a_warning_where_the_helper_models_cannot_be_fetched(face, monkeypatch):
    def offline(*_):
        raise InputError("can't download")

    monkeypatch.setattr("facegan.landmarks.litert.model_file", offline)
    helper_models.cache_clear()
    try:
        with pytest.warns(UserWarning, match="can't download"):
            replace(face).save("face.glb")
    finally:
        helper_models.cache_clear()
    assert Path("face.glb").exists()


def test_hidden_skin_is_never_taken_from_the_background(face):
    turned = replace(face, pose=replace(face.pose, rotation=rotation_from_angles(60, 0, 0)))
    green = np.zeros_like(face.image) + np.array([0, 255, 0], np.uint8)
    texture = replace(turned, image=draw_mesh(green, turned.vertices, face.triangles)).texture.astype(int)
    assert (texture[..., 1] - texture[..., 0]).max() < 25


def test_it_shows_itself_without_a_network(face, monkeypatch):
    shown = []
    monkeypatch.setitem(sys.modules, "ipykernel", sys)
    monkeypatch.setattr("IPython.display.display_html", lambda page, raw: shown.append(page))
    face.show()
    assert "data:image/jpeg" in shown[0] and "<iframe srcdoc" in shown[0] and "src=&quot;http" not in shown[0]
    assert (face.overlay() != face.image).any(2).mean() > 0.1


def test_neutral_is_the_shape_without_its_expression(face):
    names = list(face.expression)
    opened = face.layout.morphs[names.index("jawOpen")]
    weights = face.weights + 0.5 * (np.array(names) == "jawOpen")
    np.testing.assert_allclose(
        replace(face, shape=face.shape + 0.5 * opened, weights=weights).neutral, face.neutral, atol=1e-3
    )
    assert face.identity.shape == (80,) and face.identity.std() > 0.1
