import numpy as np
import pytest
import trimesh
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from facegan import metrics

A, B = np.random.default_rng(0).normal(size=(2, 300, 3))


def test_chamfer_against_all_distances():
    there, back = cdist(A, B[:99]).min(1), cdist(A, B[:99]).min(0)
    expected = there.mean() + back.mean(), (there**2).mean() + (back**2).mean()
    assert metrics.chamfer_distances(A, B[:99]) == pytest.approx(expected)


def test_emd_is_the_exact_assignment():
    assert metrics.earth_movers_distance(A, B) == pytest.approx(cdist(A, B)[linear_sum_assignment(cdist(A, B))].mean())
    assert metrics.earth_movers_distance(A, A[::-1] + np.array([3, 4, 0])) == pytest.approx(5)


def test_nme_is_a_percentage_of_the_box_in_the_image():
    truth = np.array([[0, 0, 0], [40, 90, 500]])
    assert metrics.nme(truth + np.array([0, 0, 3]), truth) == pytest.approx(5)


def test_known_answers_for_a_copy_a_shift_and_a_scale():
    sphere = trimesh.creation.icosphere(2).vertices
    for other, gap in ((sphere[::-1], 0), (sphere + np.array([0.03, 0.04, 0]), 0.05), (1.1 * sphere, 0.1)):
        assert metrics.chamfer_distances(sphere, other) == pytest.approx((2 * gap, 2 * gap**2))
        assert metrics.earth_movers_distance(sphere, other) == pytest.approx(gap)


@pytest.mark.parametrize("points", [A[:1], A[:2], np.zeros((50, 3)), A.round(), A * 1e9, A * [1e6, 1e-6, 0]])
def test_emd_is_exact_with_ties_and_at_any_scale(points):
    distances = cdist(points, other := points[::-1] * 0.5)
    assert metrics.earth_movers_distance(points, other) == pytest.approx(
        distances[linear_sum_assignment(distances)].mean()
    )
