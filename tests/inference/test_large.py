"""The shipped model that has a dense stage: its camera, its mask, and fusing."""

import warnings
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

import facegan
from facegan.errors import InputError, InputWarning
from facegan.geometry.aimed_camera import AimedCamera
from facegan.geometry.pose import Pose, rotation_from_angles
from facegan.networks.generator import Generator


@pytest.fixture(scope="module")
def large():
    return facegan.Reconstructor.from_pretrained("large", "cpu")


def test_an_aimed_camera_s_pose_projects_to_the_same_pixels_as_its_homography():
    camera = AimedCamera(500, np.array([399.5, 299.5]), np.array([700.0, 120]))
    aimed = Pose(rotation_from_angles(30, 10, -5), 1.25, np.array([410.0, 280, 0]), 1.25 / 500, camera.principal_point)
    points = np.random.default_rng(0).normal(0, 50, (40, 3))
    in_photo = camera.real_pose(aimed, points).apply(points)
    np.testing.assert_allclose(camera.from_photo(in_photo[:, :2]), aimed.apply(points)[:, :2], atol=1e-2)
    np.testing.assert_allclose(camera.from_photo(camera.target[None])[0], camera.principal_point, atol=1e-6)
    assert in_photo[:, 2].mean() == pytest.approx(0, abs=1e-3)


def test_the_compiled_graph_gives_torch_s_face(large, portrait):
    (own,) = facegan.Reconstructor.from_pretrained("large", "cpu", compiled=False)(portrait, focal_px=900)
    np.testing.assert_allclose(large(portrait, focal_px=900)[0].vertices, own.vertices, atol=0.1)


def test_a_face_at_the_edge_of_a_wide_photo_keeps_its_shape_if_the_focal_length_is_known(large, portrait):
    centred = cv2.copyMakeBorder(portrait, 172, 172, 372, 372, cv2.BORDER_REPLICATE)
    turn = AimedCamera(450, np.array([499.5, 299.5]), np.array([830.0, 300]))
    aside = cv2.warpPerspective(centred, turn.to_photo, (1000, 600), borderMode=cv2.BORDER_REPLICATE)
    truth, known, unknown = (large(*photo)[0] for photo in ((centred, None, 450), (aside, None, 450), (aside,)))
    errors = [np.linalg.norm(face.shape - truth.shape, axis=1).mean() for face in (known, unknown)]
    assert errors[0] < 0.5 * errors[1]
    np.testing.assert_allclose(known.pose.rotation, turn.rotation @ truth.pose.rotation, atol=0.04)
    np.testing.assert_allclose(turn.from_photo(known.landmarks[:, :2]), truth.landmarks[:, :2], atol=2)
    assert known.pose.scale / known.pose.inverse_distance == pytest.approx(450)


def test_the_focal_length_comes_from_the_user_then_from_exif(large, portrait, cli):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = 52
    Image.fromarray(cv2.copyMakeBorder(portrait, 22, 22, 72, 72, cv2.BORDER_REPLICATE)).save("a.jpg", exif=exif)
    for given, expected in ((None, 601), (2000, 2000)):
        pose = large("a.jpg", focal_px=given)[0].pose
        assert pose.scale / pose.inverse_distance == pytest.approx(expected, abs=1)
    assert (
        cli("reconstruct", "a.jpg", "--checkpoint", "large", "--focal-px", "777", "--parameters", "-o", "out")[0] == 0
    )
    assert "777" in next(Path("out").glob("a*.json")).read_text()
    with pytest.raises(InputError, match="focal_px=26"):
        large(portrait, focal_px=26)


def test_an_orthographic_model_refuses_a_focal_length(portrait):
    with pytest.raises(InputError, match="orthographic"):
        facegan.Reconstructor(Generator(), "cpu")(portrait, focal_px=900)


def test_the_mask_leaves_out_what_covers_the_face(large, portrait):
    (clear,) = large(portrait)
    x, y = clear.landmarks[[4, 48], :2].mean(0).round().astype(int).tolist()
    (covered,) = large(cv2.line(portrait.copy(), (x + 4, y), (x - 60, y + 70), (40, 70, 160), 22))
    nose = tuple(clear.landmarks[29, 1::-1].round().astype(int))
    assert clear.mask()[y, x] and not covered.mask()[y, x] and covered.mask()[nose]


@pytest.mark.real_data
def test_fusing_follows_the_profile_and_names_a_stranger(large, real_data, cli):
    front, profile, smile, other = (
        real_data / "london" / f"{name}.jpg" for name in ("001_front", "001_right_profile", "001_smile", "005_front")
    )
    with warnings.catch_warnings(action="error", category=InputWarning):
        fused = large.fuse([front, profile])
    midline = abs(fused.layout.rest[:, 0]) < 1
    from_front, from_profile = (np.std((fused.shape - view.neutral)[midline, 2]) for view in fused.views)
    assert from_profile < from_front
    with pytest.warns(InputWarning, match="005_front"):
        large.fuse([front, other, smile])
    assert "005_front" in cli("reconstruct", front, other, smile, "--checkpoint", "large", "--fuse", "-o", "out")[2]
