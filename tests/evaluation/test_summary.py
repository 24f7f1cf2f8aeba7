import numpy as np
import pytest

from facegan.evaluation.summary import summarise


def rows(errors, system="model", yaws=0, views=1):
    return [
        {"system": system, "name": f"{at}/{view}", "subject": str(at), "yaw": yaw, "found": error < 25, "nme_2d": error}
        for at, (error, yaw) in enumerate(np.broadcast(errors, yaws))
        for view in range(views)
    ]


def width(entry):
    return np.ptp(entry["intervals"]["nme_2d"]["mean"])


def test_nme_is_the_mean_of_the_yaw_bins_over_the_faces_found():
    summary = summarise(rows([1, 3, 5, 11, 90], yaws=[0, -30, 60, -100, 70]))["model"]
    assert summary["nme_2d"] == {"0-30": 2, "30-60": 5, "60+": 11, "mean": 6}
    assert summary["found"]["60+"] == 0.5 and summary["failed"] == ["4/0"]


def test_the_interval_is_that_of_a_mean_and_more_views_of_the_same_people_do_not_narrow_it():
    errors = np.random.default_rng(0).normal(10, 2, 100)
    for views in (1, 15):
        assert width(summarise(rows(errors, views=views))["model"]) == pytest.approx(3.92 * errors.std() / 10, rel=0.1)


def test_differences_are_paired_on_the_faces_that_both_found():
    random = np.random.default_rng(0)
    ours = random.normal(10, 2, 100)
    theirs = ours + random.normal(0.1, 0.01, 100)
    theirs[ours.argmax()] = ours[ours.argmin()] = 99
    difference = summarise(rows(ours) + rows(theirs, "other"))["other"]["minus_model"]
    assert difference["nme_2d"]["mean"] == pytest.approx(0.1, abs=0.005) and width(difference) < 0.005
