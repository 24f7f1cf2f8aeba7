import numpy as np
import pytest
import torch
from scipy.optimize import lsq_linear

from facegan.facemodel import fitting
from facegan.facemodel.fitting import fit_landmarks


@pytest.fixture(scope="module")
def truth(samples):
    vertices = torch.tensor(np.stack([sample.vertices / sample.pixels_per_mm for sample in samples]))
    return vertices - vertices[:, :68].mean(1, keepdim=True) * torch.tensor([0, 0, 1])


def test_more_information_gives_a_closer_face(face_model, truth):
    def error(landmarks, rigid=False):
        fit = fit_landmarks(face_model, landmarks, rigid)
        return (fit.pose.apply(face_model(fit.coefficients)) - truth).norm(dim=-1).mean()

    assert error(truth[:, :68]) < error(truth[:, :68, :2]) < 2.2 < 3 < error(truth[:, :68, :2], rigid=True) < 7


def test_the_coefficients_solve_the_bounded_problem(face_model, truth):
    fit = fit_landmarks(face_model, truth[:, :68])
    basis = face_model.landmark_basis - face_model.landmark_basis.mean(1, keepdim=True)
    identities = len(basis) - 52
    prior = np.diag(fitting.LANDMARK_NOISE_MM / face_model.spread.numpy())
    bounds = [-np.inf] * identities + [0] * 52, [np.inf] * identities + [1] * 52
    for seen, ours in zip(fit.pose.invert(truth[:, :68]) - face_model.landmark_mean, fit.coefficients, strict=True):
        target = np.concatenate([(seen - seen.mean(0)).flatten(), np.zeros(len(basis))])
        exact = lsq_linear(np.concatenate([basis.flatten(1).T, prior]), target, bounds, method="bvls").x
        np.testing.assert_allclose(ours, exact, atol=0.02)


@pytest.mark.parametrize("bad", [torch.nan, 5.0])
def test_hopeless_landmarks_give_nan_and_spare_the_rest_of_the_batch(face_model, truth, bad):
    landmarks = truth[:2, :68, :2].clone()
    landmarks[0] = bad
    scale = fit_landmarks(face_model, landmarks).pose.scale
    assert scale[0].isnan() and scale[1] == pytest.approx(1, abs=0.1)
