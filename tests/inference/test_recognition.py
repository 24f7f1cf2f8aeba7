import numpy as np
import pytest
from skimage import data

from facegan.inference.recognition import recognised_faces
from facegan.landmarks.protocol import Detection
from facegan.metrics import nme


@pytest.fixture(scope="module")
def points(reconstructor, portrait):
    return reconstructor(portrait)[0].landmarks[:, :2]


@pytest.fixture
def runs(reconstructor, monkeypatch):
    """How many faces went through the whole network, for each call."""
    counts, engine = [], type(reconstructor.estimator.engine)
    run = engine.__call__
    monkeypatch.setattr(engine, "__call__", lambda self, *inputs: counts.append(len(inputs[0])) or run(self, *inputs))
    return counts


def test_a_rough_detection_goes_through_the_whole_network_once(reconstructor, portrait, points, runs):
    (face,) = recognised_faces(reconstructor.estimator, [(portrait, Detection(points + 3, 7, confirmed=False))])
    assert runs == [1] and nme(face.landmarks[:, :2], points) < 3


def test_a_badly_cropped_face_is_found_again_and_a_wall_is_not(reconstructor, portrait, points, runs):
    rough = Detection(points.mean(0) + 0.62 * (points - points.mean(0)), 7, confirmed=False)
    assert reconstructor.estimator.locate([(portrait, rough)])[0].error_mm > 8.5
    wall, face = recognised_faces(reconstructor.estimator, [(np.dstack([data.brick()] * 3), rough), (portrait, rough)])
    assert wall is None and runs == [1] and nme(face.landmarks[:, :2], points) < 4


@pytest.mark.real_data
@pytest.mark.parametrize("number", [48, 474, 507, 962])
def test_a_hard_profile_is_found(reconstructor, real_data, number):
    photo = sorted(real_data.glob("aflw2000-3d/*.jpg"))[number]
    assert [abs(face.pose.yaw) > 45 for face in reconstructor(photo)] == [True]
