import sys
import zipfile

import numpy as np
import pytest
import torch

from facegan.errors import InputError
from facegan.landmarks import model_files
from facegan.landmarks.fan import FanLandmarker
from facegan.landmarks.hands import HandFinder
from facegan.landmarks.mediapipe import MediaPipeLandmarker
from facegan.landmarks.mesh import MeshModel
from facegan.landmarks.protocol import Detection
from facegan.metrics import nme
from facegan.video.identities import Identities


def test_mediapipes_points_are_mapped_onto_ours(samples):
    landmarker, frontal = MediaPipeLandmarker(), [sample for sample in samples if abs(sample.yaw) < 30]
    found = [(landmarker.find(sample.image), sample.landmarks[:, :2]) for sample in frontal]
    assert np.median([nme(own[0].points, truth) if own else 99 for own, truth in found]) < 4


def test_a_face_is_not_taken_for_a_hand(portrait):
    finder = HandFinder()
    assert finder.near(portrait, np.array([128, 120]), 90) == []
    assert not any(finder.at(portrait, np.array([x, y]), 90) for x in (100, 128, 156) for y in (100, 140, 170))


def test_without_a_network_the_error_says_what_to_fetch_and_where_to_put_it(tmp_path, monkeypatch):
    monkeypatch.setenv("FACEGAN_MEDIAPIPE", str(tmp_path))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    with pytest.raises(InputError, match=f"pip download .*mediapipe==0.10.21.* put the wheel in {tmp_path}"):
        model_files.model_file(model_files.MESH)


def test_another_wheel_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("FACEGAN_MEDIAPIPE", str(tmp_path))
    zipfile.ZipFile(tmp_path / "mediapipe-0.10.21.whl", "w").close()
    with pytest.raises(InputError, match="SHA-256"):
        model_files.model_file(model_files.MESH)


def test_fan_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "face_alignment", None)
    with pytest.raises(InputError, match="pip install --no-deps face-alignment"):
        FanLandmarker()


def test_people_keep_their_numbers_when_they_come_back_in_each_others_places():
    def scene(*colours):
        return np.hstack([np.full((100, 100, 3), colour, np.uint8) for colour in colours])

    left, right = (Detection(np.array([[35, 35], [65, 65]]) + np.array([x, 0])) for x in (0, 100))
    identities, red, blue = Identities(), (200, 40, 40), (40, 40, 200)
    assert identities.assign(scene(red, blue), 0, [left, right]) == [0, 1]
    assert identities.assign(scene(blue, red), 5, [left, right]) == [1, 0]
    assert identities.assign(scene((40, 200, 40), red), 9, [left, right]) == [2, 0]


def test_fan_runs_the_real_package_with_untrained_weights(monkeypatch, portrait, tmp_path):
    api = pytest.importorskip("face_alignment.api")
    from face_alignment.detection.sfd import sfd_detector

    torch.save(api.FAN(4).state_dict(), tmp_path / "fan.pth")
    monkeypatch.setattr(api, "load_file_from_url", lambda url: tmp_path / "fan.pth")
    monkeypatch.setattr(sfd_detector, "load_state_dict_from_url", lambda url: sfd_detector.s3fd().state_dict())
    landmarker = FanLandmarker()
    for boxes in ([], [np.array([80, 70, 180, 180, 0.99])]):  # an untrained detector finds nothing of use
        monkeypatch.setattr(sfd_detector.SFDDetector, "detect_from_image", lambda *_, boxes=boxes: boxes)
        assert [found.points.shape for found in landmarker.find(portrait)] == [(68, 2)] * len(boxes)


def test_the_quick_way_gives_nearly_the_same_points_from_one_look(portrait, monkeypatch):
    landmarker, looks, look = MediaPipeLandmarker(), [], MeshModel.__call__
    (careful,) = landmarker.find(portrait)
    monkeypatch.setattr(MeshModel, "__call__", lambda *own, **named: looks.append(1) or look(*own, **named))
    (quick,) = landmarker.find_quickly(portrait)
    assert len(looks) == 1 and quick.confirmed and nme(quick.points, careful.points) < 2
