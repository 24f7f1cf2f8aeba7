import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from facegan.geometry.alignment import Similarity, fit_similarity, small_rotation
from facegan.geometry.pose import rotation_from_angles
from facegan.geometry.registration import register
from facegan.geometry.surface import Surface


@given(st.integers(0, 1000), st.floats(0.1, 10))
def test_a_similarity_is_recovered_and_undone(seed, scale):
    points = torch.tensor(np.random.default_rng(seed).normal(size=(10, 3)))
    true = Similarity(torch.tensor(Rotation.random(rng=seed).as_matrix()), torch.tensor(scale).double(), points[0] * 5)
    torch.testing.assert_close(tuple(fit_similarity(points, true.apply(points))), tuple(true))
    torch.testing.assert_close(true.invert(true.apply(points)), points)


def test_a_mirror_image_is_not_fitted_by_a_mirror():
    points = torch.randn(10, 3)
    assert torch.det(fit_similarity(points, -points).rotation) == pytest.approx(1, abs=1e-5)


def test_small_rotations_turn_the_right_way():
    turn = np.array([0.01, -0.02, 0.015])
    np.testing.assert_allclose(small_rotation(torch.tensor(turn)), Rotation.from_rotvec(turn).as_matrix(), atol=1e-5)


def test_icp_undoes_a_similarity(face_model):
    face, triangles = face_model.average().double().numpy(), face_model.triangle_levels[-1]
    targets = Surface(face, triangles).sample(2000, np.random.default_rng(0))
    moved = 1.06 * face @ rotation_from_angles(5, -4, 3).T + [2, -3, 4]
    motion = register(Surface(moved, triangles), targets, targets)
    np.testing.assert_allclose(motion.apply(moved), face, atol=0.02)
