import numpy as np
import pytest
import torch

from facegan.facemodel.fitting import Fit
from facegan.facemodel.sliding_jaw import fix_jaw, on_silhouette
from facegan.geometry.alignment import Similarity
from facegan.geometry.pose import rotation_from_angles
from facegan.io.landmark_files import read_landmarks


@pytest.mark.parametrize("yaw", [-40, 30])
def test_a_sliding_jaw_is_put_back_and_a_fixed_one_is_left(face_model, yaw):
    rotation = torch.tensor(rotation_from_angles(yaw, 5, 10)[None], dtype=torch.float32)
    fit = Fit(Similarity(rotation, torch.ones(1), torch.zeros(1, 3)), torch.zeros(1, len(face_model.basis)))
    fixed, sliding = fit.pose.apply(face_model.landmarks(fit.coefficients))[..., :2], on_silhouette(face_model, fit)
    before, after = ((points - fixed)[:, :17].norm(dim=2).mean() for points in (sliding, fix_jaw(face_model, sliding)))
    assert before > 3 and after < before / 3
    np.testing.assert_array_equal(fix_jaw(face_model, fixed), fixed)


@pytest.mark.real_data
def test_real_annotations_of_both_kinds_are_told_apart(face_model, real_data):
    def share_moved(paths):
        points = torch.tensor(np.array([read_landmarks(path, (999, 999))[:, :2] for path in paths[:40]])).float()
        return (fix_jaw(face_model, points) != points).flatten(1).any(1).float().mean()

    assert share_moved(sorted(real_data.glob("lfpw/*/*.pts"))) > 0.8
    assert share_moved(sorted(real_data.glob("aflw2000-3d/*.mat"))) < 0.05
