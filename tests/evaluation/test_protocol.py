from dataclasses import replace

import numpy as np
import pytest

from facegan.evaluation.protocol import Prediction, Truth, landmark_scores
from facegan.evaluation.summary import summarise
from facegan.geometry.pose import rotation_from_angles
from facegan.geometry.topology import subdivide, unique_edges


@pytest.fixture(scope="module")
def triangles(face_model):
    return face_model.triangle_levels[-1]


@pytest.fixture(scope="module")
def truth(samples, face_model):
    face = face_model.average().numpy() * 2 + 200
    return Truth(replace(samples[0], vertices=face, landmarks=face[:68], pixels_per_mm=2))


def score(truth, vertices, triangles):
    return truth.score(Prediction(vertices, triangles, vertices[:68]))


@pytest.mark.parametrize("has_landmarks", [True, False])
def test_a_depth_offset_costs_nothing(truth, triangles, has_landmarks):
    moved = truth.sample.vertices + np.array([0, 0, 300])
    scores, floor = (truth.score(Prediction(moved, triangles, moved[:68] if has_landmarks else None)), truth.floor())
    assert scores["posed_surface_mm"] < 0.01
    assert scores["posed_cd"] == pytest.approx(floor["posed_cd"], rel=0.03)
    assert scores["posed_emd"] == pytest.approx(floor["posed_emd"], rel=0.03)
    assert landmark_scores(moved[:68], truth.sample.landmarks)["nme_3d"] == pytest.approx(0, abs=1e-4)


def test_a_wrong_pose_counts_as_posed_but_not_aligned(truth, triangles):
    centre = truth.sample.vertices.mean(0)
    scores = score(truth, 1.1 * (truth.sample.vertices - centre) @ rotation_from_angles(10, 5, 0).T + centre, triangles)
    assert scores["posed_surface_mm"] > 2 and scores["posed_cd"] > 2 * scores["aligned_cd"]
    assert scores["aligned_surface_mm"] < 0.01


def test_scores_do_not_depend_on_the_photos_size_or_the_tessellation(truth, triangles, face_model):
    other = truth.sample.vertices + 4 * face_model.average().numpy()[:, [1, 2, 0]] ** 2 / 100**2 * 3
    scores = score(truth, other, triangles)
    assert scores["aligned_surface_mm"] > 0.3

    sample = truth.sample
    larger = replace(sample, vertices=sample.vertices * 3, landmarks=sample.landmarks * 3, pixels_per_mm=6)
    assert score(Truth(larger), other * 3, triangles) == pytest.approx(scores, rel=1e-2)

    finer = score(truth, np.concatenate([other, other[unique_edges(triangles)].mean(1)]), subdivide(triangles))
    assert finer == pytest.approx(scores, rel=0.03)


def test_surface_beyond_the_truth_is_not_counted_but_a_missing_part_is(truth, triangles):
    face = truth.sample.vertices
    upper = triangles[(face[triangles, 1] < face[51, 1]).all(1)]
    floor = truth.floor()["posed_cd"]
    upper_truth = Truth(replace(truth.sample, triangles=upper))
    assert score(upper_truth, face, triangles)["posed_cd"] == pytest.approx(upper_truth.floor()["posed_cd"], rel=0.05)
    assert score(truth, face, upper)["posed_cd"] > 3 * floor


@pytest.mark.parametrize("shift", [np.nan, 5000])
def test_a_prediction_that_misses_the_face_is_counted_as_failed(truth, triangles, shift):
    scores = score(truth, truth.sample.vertices + np.array([shift, 0, 0]), triangles)
    summary = summarise([{"system": "model", "name": "a", "subject": "a", "yaw": 0, "found": True, **scores}])["model"]
    assert summary["failed"] == ["a"] and summary["posed"]["cd"] is None


def test_a_known_gap_is_measured_in_millimetres(samples):
    """A plane, and the same with a ridge 4 mm high and 20 mm wide."""
    x, y = np.meshgrid([-60, -10.001, -10, 10, 10.001, 60], [-60, 60], indexing="ij")
    strips = np.concatenate([np.array([[0, 1, 2], [1, 3, 2]]) + first for first in range(0, 10, 2)])
    plane = 2 * np.column_stack([x.ravel(), y.ravel(), np.zeros(12)])
    ridged = plane - np.outer(abs(x.ravel()) == 10, [0, 0, 8])
    sample = replace(samples[0], vertices=ridged, triangles=strips[[0, 1, 4, 5, 8, 9]], landmarks=np.zeros((68, 3)))
    scores = Truth(replace(sample, pixels_per_mm=2)).score(Prediction(plane, strips, None), ("posed",))
    # The best depth leaves a sixth of the surface 4·5/6 mm off, and the rest 4/6 mm.
    assert scores["posed_surface_mm"] == pytest.approx(4 * 2 * 5 / 36, rel=0.03)
    assert scores["posed_surface_rms_mm"] == pytest.approx(4 * np.sqrt(5) / 6, rel=0.03)


def test_pose_error_is_the_angle_between_the_faces(truth):
    true = truth.sample.landmarks
    assert landmark_scores(2 * true @ rotation_from_angles(0, 7, 0).T, true)["pose_degrees"] == pytest.approx(7)
    assert landmark_scores(true, true[:, :2]) == {"nme_2d": 0}
