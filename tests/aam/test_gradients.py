import copy

import pytest
import torch

from facegan.aam import AAM, Fitter
from facegan.aam.methods import METHODS

SETTINGS = [
    *(("grey", {"method": name, "search": False}) for name in METHODS),
    ("gradient", {}),
    ("colour", {"confidence": "blobs", "search": False}),
    ("grey", {"confidence": "Q5", "per_triangle": True, "search": False}),
]


@pytest.mark.parametrize(("features", "settings"), SETTINGS)
def test_gradcheck_to_the_image_the_start_and_the_model(known, unseen, features, settings):
    aam = AAM.build(*known, features, [10, 14], shape_modes=3, texture_modes=3)
    if "confidence" in settings:
        aam.learn_occlusions(known.images[:2], known.shapes[:2])
    fitter = Fitter(aam.double().requires_grad_(), iterations=2, **settings)
    image, start = (torch.tensor(part, requires_grad=True) for part in (unseen.images[0] / 255, unseen.starts(aam)[0]))
    inputs = [image, start, *aam.parameters()]

    def fit(*_):
        return fitter.fit(image, start).shape

    assert torch.autograd.gradcheck(fit, inputs, eps=1e-7, atol=1e-7, fast_mode=True)
    assert all(gradient.abs().max() > 1e-6 for gradient in torch.autograd.grad(fit().square().sum(), inputs))


def test_a_colour_mix_is_learnt_through_the_fitter(grey, unseen):
    """One channel holds the face, and two hold other pictures. Only the fitted landmarks say which."""
    faces = torch.stack([torch.tensor(image).float().mean(2) / 255 for image in unseen.images])
    images = torch.stack([faces.flip(0).roll(5, 1), faces, faces.roll(6, 2)], dim=3)
    logits = torch.zeros(3, requires_grad=True)
    fitter, optimiser = Fitter(grey, iterations=3, search=False), torch.optim.Adam([logits], lr=0.3)
    truth = torch.tensor(unseen.shapes)

    def error(part):
        shapes = fitter.fit(list(images[part] @ logits.softmax(0)), truth[part] + 1).shape
        return (shapes - truth[part]).norm(dim=2).mean()

    before = error(slice(1, None, 2)).item()
    for _ in range(12):
        optimiser.zero_grad()
        error(slice(0, None, 2)).backward()
        optimiser.step()
    assert logits.softmax(0)[1] > 0.9 and error(slice(1, None, 2)) < before / 3


def test_a_fitter_follows_a_model_that_is_being_trained(grey, unseen):
    aam = copy.deepcopy(grey).requires_grad_()
    fitter, optimiser = Fitter(aam, iterations=2, search=False), torch.optim.Adam(aam.parameters(), lr=1e-4)
    truth, errors = torch.tensor(unseen.shapes), []
    with torch.inference_mode():
        fitter.fit(unseen.images, truth)
    for _ in range(6):
        optimiser.zero_grad()
        (error := (fitter.fit(unseen.images, truth + 1).shape - truth).norm(dim=2).mean()).backward()
        optimiser.step()
        errors.append(error.item())
    assert errors[-1] < 0.9 * errors[0]
