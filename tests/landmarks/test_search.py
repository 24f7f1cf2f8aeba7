from itertools import islice

import cv2
import numpy as np
import pytest

from benchmarks.bystanders import Portrait, aflw_portraits, paste_face
from facegan.io.video import Frame, Video
from facegan.landmarks.mediapipe import MediaPipeLandmarker
from facegan.landmarks.pyramid import Pyramid
from facegan.landmarks.search import LIKELY_SCORE, FaceSearch
from facegan.landmarks.tiling import tiles
from facegan.landmarks.yunet import YuNet
from facegan.video.incremental_search import IncrementalSearch


@pytest.fixture(scope="module")
def scene_of(reconstructor, portrait):
    """Each face is its x, y, side and angle."""
    person = Portrait(portrait, reconstructor(portrait)[0].landmarks[:, :2], 0)

    def make(height, width, *faces):
        scene = np.full((height, width, 3), 150, np.uint8)
        for x, y, side, angle in faces:
            paste_face(scene, person, np.array([x, y]), side, angle)
        return scene

    return make


def test_the_rebuilt_network_gives_what_its_authors_library_does(portrait):
    """The figures are `yuface.detect`'s, which truncates them to whole numbers."""
    box = max(YuNet().detect(portrait, 0.5), key=lambda box: box.score)
    np.testing.assert_allclose([*box.centre, box.side, 100 * box.score], [126.0, 118.5, 111, 93], atol=1.5)


def test_every_face_of_a_large_photo_is_found_at_any_angle(reconstructor, scene_of):
    faces = [(150 + 300 * n, 150 + 450 * (n % 5), 90, 0.7 * n) for n in range(13)]
    found = np.array([face.landmarks[30, :2] for face in reconstructor(scene_of(2200, 4000, *faces))])
    assert len(found) == 13 and np.linalg.norm(found[found[:, 0].argsort()] - np.array(faces)[:, :2], axis=1).max() < 25


def test_a_sideways_face_is_found_beside_an_upright_one(reconstructor, scene_of):
    faces = reconstructor(scene_of(300, 500, (140, 150, 120, 0), (390, 150, 70, np.pi / 2)))
    assert [face.pose.roll for face in faces] == pytest.approx([0, 90], abs=12)


def searched(scenes):
    """The boxes in each scene, and the share of it that the finest level was asked to search."""
    search, shares = FaceSearch(20, thorough=True), []
    propose, incremental = search.propose, IncrementalSearch(search)

    def measured(pyramid, wanted, rarity):
        shares.append(wanted[20].mean() if 20 in wanted else 0)
        return propose(pyramid, wanted, rarity)

    search.propose = measured
    return [incremental(Frame(number, number / 30, scene)) for number, scene in enumerate(scenes)], shares


def test_only_what_changed_is_searched_again_and_nothing_is_missed(scene_of):
    still, newcomer = (60, 60, 30, 0), (330, 230, 22, 2)
    boxes, shares = searched(scene_of(300, 400, *faces) for faces in ([still], [still], [still, newcomer], [still]))
    assert [sum(box.is_sure for box in own) for own in boxes] == [1, 1, 2, 1]
    assert shares[1] == 0 < shares[0] < 0.1 and max(shares[2:]) < 0.05  # a blank wall is never searched


def test_what_only_moves_is_searched_each_second_and_a_face_in_one_frame_of_it_is_found(reconstructor, portrait):
    person = Portrait(portrait, reconstructor(portrait)[0].landmarks[:, :2], 0)
    pattern = cv2.resize(np.random.default_rng(0).integers(40, 220, (24, 36, 3), np.uint8), (360, 240))
    scenes = [pattern[:, 2 * number :][:, :280].copy() for number in range(29)]
    paste_face(scenes[8], person, np.array([140, 120]), 20, 1)
    boxes, shares = searched(scenes)
    assert max(shares[1:8]) < 0.1 and max(shares[27:]) > 0.8
    assert any(box.is_sure and abs(box.centre - [140, 120]).max() < 8 for box in boxes[8])


@pytest.mark.parametrize("across", [150, 235], ids=["on the torso", "beside it"])
def test_a_small_face_is_found_in_its_first_frame_where_a_signers_body_is(scene_of, across):
    signer = (150, 60, 60, 0)
    boxes, _ = searched(scene_of(280, 300, *faces) for faces in ([signer], [signer], [signer, (across, 210, 22, 1)]))
    assert [sum(box.score > 0.8 for box in own) for own in boxes] == [1, 1, 2]


def test_what_comes_from_nowhere_on_a_signer_gets_the_whole_search(scene_of):
    """A faint grey face, which the quick search of a torso gives up on."""
    before, now = scene_of(280, 300, (150, 60, 60, 0)), scene_of(280, 300, (150, 60, 60, 0), (150, 210, 20, 0.8))
    now[170:] = cv2.GaussianBlur(now[170:], (0, 0), 1.2).mean(2, keepdims=True) * 0.6
    before[170:] = 90
    boxes, _ = searched([before, before, now])
    assert any(box.score >= LIKELY_SCORE and abs(box.centre - [150, 210]).max() < 10 for box in boxes[2])


def test_a_face_that_fades_in_is_found(scene_of):
    face = scene_of(96, 96, (48, 48, 30, 0))
    boxes, _ = searched((150 + (face - 150.0) * share).astype(np.uint8) for share in np.linspace(0, 1, 40))
    assert not boxes[0] and all(own and own[0].is_sure for own in boxes[20:])


@pytest.mark.parametrize("size", [(1, 1), (3, 200), (37, 53)])
def test_frames_of_any_size_are_searched(size):
    random = np.random.default_rng(0)
    boxes, _ = searched(random.integers(0, 256, (*size, 3), np.uint8) for _ in range(3))
    assert not any(box.is_sure for own in boxes for box in own)


@pytest.mark.parametrize("angle", [0, np.pi / 4])
def test_tiles_hold_every_wanted_place_with_its_margin(angle):
    random = np.random.default_rng(1)
    wanted = (random.random((150, 250)) < 0.002).view(np.uint8)
    wanted[20:130, 30:220] |= random.random((110, 190)) < 0.3
    places, held = np.argwhere(wanted)[:, ::-1] * 4 + 1.5, 0
    for picture, to_image in tiles(Pyramid(np.zeros((600, 1000, 3), np.uint8)), 0.8, angle, 20, wanted):
        in_tile = np.linalg.solve(to_image[:, :2], (places - to_image[:, 2]).T).T
        held |= ((in_tile > 16) & (in_tile < np.subtract(picture.shape[1::-1], 16))).all(1)
    assert held[((places > 25) & (places < [975, 575])).all(1)].all()


@pytest.mark.real_data
def test_small_profiles_in_deep_shadow_are_found(real_data):
    """Judged by the share, since little is left of some."""
    profiles = (one for one in aflw_portraits(real_data / "aflw2000-3d", slice(0, None, 2)) if abs(one.yaw) > 60)
    search, found = FaceSearch(20, thorough=True), []
    for number, one in enumerate(islice(profiles, 20)):
        dark = (one.image / 255.0).mean(2, keepdims=True).repeat(3, 2) ** 1.8
        dark = (70 * dark / np.quantile(dark[170:350, 140:310], 0.98)).clip(0, 120).astype(np.uint8)
        scene = np.full((120, 120, 3), (200, 190, 140), np.uint8)
        paste_face(scene, one._replace(image=dark), np.array([60, 60]), 20, number)
        found.append(any(box.score >= LIKELY_SCORE and abs(box.centre - 60).max() < 12 for box in search(scene)))
    assert sum(found) >= 18


@pytest.mark.real_data
def test_a_face_that_is_small_in_the_picture_gets_sure_and_steady_landmarks(real_data):
    landmarker, frames = MediaPipeLandmarker(), Video(real_data / "video" / "asl" / "milk.mkv", end=0.45)
    found = [max(landmarker.find(frame.image), key=lambda one: one.side) for frame in frames]
    jitter = np.linalg.norm(np.diff([one.points for one in found], 2, axis=0), axis=2).mean() / found[0].side
    assert max(one.error_mm for one in found) < 3 and jitter < 0.01
