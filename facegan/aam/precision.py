"""Error measured against how well annotators agree."""

import torch
from torch import Tensor

from facegan.errors import InputError


def precision(shape: Tensor, annotations: Tensor, floor: float = 0.25) -> Tensor:
    """The mean Mahalanobis distance of `shape` (..., N, 2) from repeated `annotations` (R, N, 2) of one image.

    A point that annotators let slide along an edge costs little along it. `floor` is the least spread, in pixels.
    """
    if annotations.dim() != 3 or len(annotations) < 3 or annotations.shape[1:] != shape.shape[-2:]:
        raise InputError(
            f"annotations must be three or more of {tuple(shape.shape[-2:])}, not {tuple(annotations.shape)}"
        )
    centre = annotations.mean(0)
    scatter = (annotations - centre).transpose(0, 1)
    covariance = scatter.mT @ scatter / (len(annotations) - 1) + floor**2 * torch.eye(2).to(shape)
    whitened = torch.linalg.solve_triangular(
        torch.linalg.cholesky(covariance), (shape - centre)[..., None], upper=False
    )
    return whitened.norm(dim=(-2, -1)).mean(-1)
