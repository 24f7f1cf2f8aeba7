from dataclasses import replace

import numpy as np
import pytest

from facegan.evaluation.protocol import Prediction, Truth, landmark_scores
from facegan.evaluation.report import summarise
from facegan.geometry.pose import rotation_from_angles
from facegan.geometry.topology import subdivide, unique_edges


@pytest.fixture(scope="module")
def triangles(face_model):
    return face_model.triangle_levels[-1]


@pytest.fixture(scope="module")
def truth(samples, face_model, triangles):
    face = face_model.average().numpy() * 2 + 200
    return Truth(replace(samples[0], vertices=face, landmarks=face[:68], pixels_per_mm=2), triangles)


def score(truth, vertices, triangles):
    return truth.score(Prediction(vertices, triangles, vertices[:68]))


@pytest.mark.parametrize("has_landmarks", [True, False])
def test_a_depth_offset_costs_nothing(truth, triangles, has_landmarks):
    moved = truth.sample.vertices + np.array([0, 0, 300])
    scores, floor = (truth.score(Prediction(moved, triangles, moved[:68] if has_landmarks else None)), truth.floor())
    assert scores["posed_surface_mm"] < 0.01
    assert scores["posed_cd"] == pytest.approx(floor["posed_cd"], rel=0.03)
    assert scores["posed_emd"] == pytest.approx(floor["posed_emd"], rel=0.15)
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
    assert score(Truth(larger, triangles), other * 3, triangles) == pytest.approx(scores, rel=1e-2)

    finer = score(truth, np.concatenate([other, other[unique_edges(triangles)].mean(1)]), subdivide(triangles))
    for name in ("posed_cd", "aligned_cd", "aligned_surface_mm"):
        assert finer[name] == pytest.approx(scores[name], rel=0.03)


def test_surface_beyond_the_truth_is_not_counted_but_a_missing_part_is(truth, triangles):
    face = truth.sample.vertices
    upper = triangles[(face[triangles, 1] < face[51, 1]).all(1)]
    floor = truth.floor()["posed_cd"]
    upper_truth = Truth(truth.sample, upper)
    assert score(upper_truth, face, triangles)["posed_cd"] == pytest.approx(upper_truth.floor()["posed_cd"], rel=0.05)
    assert score(truth, face, upper)["posed_cd"] > 3 * floor


@pytest.mark.parametrize("shift", [np.nan, 5000])
def test_a_prediction_that_misses_the_face_is_counted_as_failed(truth, triangles, shift):
    scores = score(truth, truth.sample.vertices + np.array([shift, 0, 0]), triangles)
    summary = summarise([{"system": "model", "name": "a", "yaw": 0, "found": True, **scores}])["model"]
    assert summary["failed"] == ["a"] and summary["posed"]["cd"] is None


def test_nme_is_the_mean_of_the_yaw_bins(truth):
    rows = [
        {"system": "model", "name": "a", "yaw": yaw, "found": True, "nme_2d": nme, **truth.floor()}
        for yaw, nme in ((0, 1), (-30, 3), (60, 5), (-100, 11))
    ]
    assert summarise(rows)["model"]["nme_2d"] == {"0-30": 2, "30-60": 5, "60+": 11, "mean": 6}
