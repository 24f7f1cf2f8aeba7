import numpy as np
import pytest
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
