import math
from itertools import pairwise

import pytest
import torch

from facegan.networks.locator import Located, Locator
from facegan.networks.referee import Referee


def test_the_locators_points_lie_on_the_peaks_of_its_heat_maps():
    locator = Locator([4, 4, 4, 4], 8, 60).eval()
    peaks = torch.zeros(1, 74, 5, 9)
    peaks[0, 0, 0, 8] = peaks[0, 1, 4, 2] = 50  # the other landmarks could be anywhere
    locator.heat.register_forward_hook(lambda *_: peaks)
    located = locator([torch.randn(1, 4, *size) for size in ((9, 17), (5, 9), (3, 5), (2, 3))])
    torch.testing.assert_close(located.points[0, :3, :2], torch.tensor([[0.5, -0.5], [-0.25, 0.5], [0, 0]]))
    torch.testing.assert_close(located.heat.exp().sum((2, 3)), torch.ones(1, 68))
    assert (located.log_error[0, 0] < located.log_error[0, 2] - 1).all()


def test_the_locators_depth_is_centred_and_its_expressions_are_within_range():
    locator = Locator([4, 4, 4, 4], 8, 60)
    torch.nn.init.normal_(locator.outputs.weight)
    located = locator([torch.randn(2, 4, side, side) for side in (17, 9, 5, 3)])
    assert located.points[..., 2].mean(1).abs().max() < 1e-6 < 0.1 < located.points[..., 2].std()
    assert located.expected[:, :8].min() < 0 <= located.expected[:, 8:].min() < located.expected[:, 8:].max() <= 1


def judge(given_mm, seen_mm):
    """The given landmarks lie at 0 and the seen ones at 0.1."""
    points, log_error = torch.full((1, 68, 3), 0.1), torch.full((1, 68, 2), math.log(seen_mm), requires_grad=True)
    located = Located(points, log_error, None, None, None)
    return Referee()(torch.zeros(1, 68, 2), torch.tensor([float(given_mm)]), located), log_error


@pytest.mark.parametrize(("given_mm", "seen_mm"), [(1, 1), (1, 3), (20, 2)])
def test_the_untrained_referee_takes_the_mean_by_inverse_variance(given_mm, seen_mm):
    share = seen_mm**-2 / (seen_mm**-2 + given_mm**-2)
    expected = torch.tensor([0.1 * share, 0.1 * share, 0.1]).expand(1, 68, 3)
    torch.testing.assert_close(judge(given_mm, seen_mm)[0].points, expected)


def test_surer_landmarks_weigh_more_in_the_fit_within_bounds():
    weights = [judge(error, error)[0].weights for error in (1e-6, 1, 5, 1e6)]
    assert all((surer > vaguer).all() for surer, vaguer in pairwise(weights))
    assert weights[0].max() <= 25 and weights[-1].min() > 0


def test_the_locator_cannot_win_the_referee_over_by_claiming_to_be_sure():
    verdict, log_error = judge(2, 2)
    sum(part.sum() for part in verdict).backward()
    assert log_error.grad is None
