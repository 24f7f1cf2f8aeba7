"""Learning how residuals look without occlusion, at each distance from the true shape."""

from collections.abc import Sequence

import torch
from torch import Tensor

from facegan.aam.descent import Descent
from facegan.aam.fitter import Fitter
from facegan.aam.inputs import as_image
from facegan.aam.model import AAM
from facegan.aam.occlusion import PARTITIONS
from facegan.errors import InputError
from facegan.io.images import ImageLike

# The thesis's variances of 5 to 30 square pixels, on faces 200 pixels wide.
_NOISE = torch.linspace(5, 30, 10).sqrt() / 200
_MOST_IMAGES = 20


@torch.no_grad()
def learn_residuals(aam: AAM, images: Sequence[ImageLike], shapes: Tensor, seed: int) -> None:
    """Fits from shaken shapes, and splits the residuals into equal partitions, from the farthest to the nearest."""
    if shapes.dim() != 3 or len(images) != len(shapes):
        raise InputError(f"there are {len(images)} images, but the shapes are {tuple(shapes.shape)}")
    fitter, random = Fitter(aam), torch.Generator().manual_seed(seed)
    chosen = torch.linspace(0, len(images) - 1, min(len(images), _MOST_IMAGES)).round().long().tolist()
    for level in fitter.levels():
        residuals, distances = [], []
        for index in chosen:
            truth = torch.view_as_complex(shapes[index].contiguous())
            noise = torch.randn(len(_NOISE), len(truth), 2, generator=random) * _NOISE[:, None, None]
            start = aam.shape.place(truth + torch.view_as_complex(noise.to(shapes)) * aam.shape.place(truth[None]).turn)
            descent = Descent(level, fitter.rules, [as_image(images[index])] * len(_NOISE), start, 0)
            for _ in range(PARTITIONS):
                descent.advance(state := descent.measure())
                residuals.append(state.residual / state.texture[:, :1])
                distances.append((aam.shape.shapes(state.placement) - (truth - start.shift) / start.turn).abs().mean(1))
        everything, order = torch.cat(residuals).nan_to_num(), torch.cat(distances).argsort(descending=True)
        parts = (everything[rows] for rows in order.chunk(PARTITIONS))
        level.appearance.residuals = torch.stack(
            [torch.stack([part.amin(0), part.amax(0), part.square().mean(0).sqrt().clamp(min=1e-6)]) for part in parts]
        )
