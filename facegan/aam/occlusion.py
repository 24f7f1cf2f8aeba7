"""Confidence maps: how likely each residual is to come from the face, and not from something in front of it.

Each takes residuals (B, C·P) at a gain of 1, and the least, greatest and standard deviation of unoccluded ones.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from facegan.aam.reference import ReferenceFrame

PARTITIONS = 15
_PATCH_SIGMAS, _PIXEL_SIGMAS = 2.5, 4  # at which a patch, and a single pixel, is half believed


class Usual(NamedTuple):
    least: Tensor  # (C·P,)
    greatest: Tensor
    sigma: Tensor


def _bell(residual: Tensor, usual: Usual) -> Tensor:
    return torch.exp((-((residual / usual.sigma) ** 2) / 2).clamp(min=-30))


def _blobs(residual: Tensor, usual: Usual, frame: ReferenceFrame) -> Tensor:
    """A hand is one piece, and much of it is as bright as the skin under it, so pixels are judged in patches."""
    squares = (residual / usual.sigma).square().unflatten(1, (-1, len(frame.cells))).mean(1)
    # Blur or a change of light raises every residual, which the lower quartile shows while the face is half hidden.
    level = (squares.kthvalue(squares.shape[1] // 4, dim=1, keepdim=True).values / 0.25).clamp(1, 2)
    surprise = frame.local_mean((squares / level).clamp(max=_PIXEL_SIGMAS**2))
    seen = 1 / (1 + (surprise / _PATCH_SIGMAS**2) ** 4) / (1 + (squares / level / _PIXEL_SIGMAS**2) ** 2)
    return seen.repeat(1, residual.shape[1] // len(frame.cells))


MAPS: dict[str, Callable[[Tensor, Usual, ReferenceFrame], Tensor]] = {
    "Q1": lambda residual, usual, _: ((usual.least <= residual) & (residual <= usual.greatest)).to(residual),
    "Q2": lambda residual, usual, _: _bell(residual, usual) / (usual.sigma * math.sqrt(2 * math.pi)),
    "Q3": lambda residual, usual, _: (residual.abs() <= 3 * usual.sigma).to(residual),
    "Q4": lambda residual, usual, _: (residual.abs() <= 4 * usual.sigma).to(residual),
    "Q5": lambda residual, usual, _: _bell(residual, usual),
    "blobs": _blobs,
}
