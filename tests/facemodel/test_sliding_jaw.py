import numpy as np
import pytest

from facegan.geometry.pose import rotation_from_angles
from facegan.io.landmark_files import read_landmarks


@pytest.mark.parametrize("yaw", [-40, 30])
def test_a_sliding_jaw_is_put_back_and_a_fixed_one_is_left(face_model, yaw):
    jaw = face_model.sliding_jaw
    fit = jaw.posed(rotation_from_angles(yaw, 5, 10), 1, np.zeros(2))
    fixed, sliding = jaw.landmarks(fit), jaw.on_silhouette(fit)
    before, after = (np.linalg.norm(points - fixed, axis=1)[:17].mean() for points in (sliding, jaw.fixed(sliding)))
    assert before > 3 and after < before / 3
    np.testing.assert_array_equal(jaw.fixed(fixed), fixed)


@pytest.mark.real_data
def test_real_annotations_of_both_kinds_are_told_apart(face_model, real_data):
    def share_moved(paths):
        annotations = [read_landmarks(path, (999, 999))[:, :2] for path in paths[:40]]
        return np.mean([(face_model.sliding_jaw.fixed(points) != points).any() for points in annotations])

    assert share_moved(sorted(real_data.glob("lfpw/*/*.pts"))) > 0.8
    assert share_moved(sorted(real_data.glob("aflw2000-3d/*.mat"))) < 0.05
