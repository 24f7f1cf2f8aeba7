"""The shape model. Points are complex numbers, x + iy, so that a similarity is one product and one sum."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from facegan.aam.components import principal_components

SIMILARITY = 4  # vectors at the start of the basis
_MAX_MODES = 40
_MIN_SPREAD = 0.002  # of the shape's size. A mode that moves the points less than this is no sign of divergence
_MAX_MEAN_SIGMAS = 2.5
_MAX_SIGMAS = 7


class ShapeInstance(NamedTuple):
    """A shape as scale_rotation · (mean + parameters · modes) + translation."""

    scale_rotation: Tensor  # (B, 1) complex: its modulus is the scale, and its argument the angle
    translation: Tensor  # (B, 1) complex
    parameters: Tensor  # (B, K)


class ShapeModel(nn.Module):
    """In units of the mean shape's longer side, about its centroid."""

    points: Tensor  # (N, 2) the mean shape
    spread: Tensor  # (K,) the modes' standard deviations

    def __init__(self, points: Tensor, modes: Tensor, spread: Tensor) -> None:
        """`modes` (K, 2N) are orthonormal, and orthogonal to every similarity of the mean."""
        super().__init__()
        self.register_buffer("points", points)
        self.register_buffer("spread", spread)
        self.modes = nn.Parameter(modes, requires_grad=False)

    @classmethod
    def build(cls, shapes: Tensor, keep: float) -> ShapeModel:
        """`shapes` (B, N, 2): generalised Procrustes analysis, then principal components in the tangent space."""
        centred = torch.view_as_complex(shapes.double().contiguous())
        centred = centred - centred.mean(1, keepdim=True)
        units = centred / centred.norm(dim=1, keepdim=True)
        mean = torch.linalg.eigh(units.T @ units.conj())[1][:, -1]  # the Procrustes mean, in closed form
        tilt = (units @ mean.conj()).sum()
        mean = mean * tilt / tilt.abs()  # as upright as the shapes are on average
        mean = mean / torch.maximum(mean.real.max() - mean.real.min(), mean.imag.max() - mean.imag.min())
        aligned = centred / (centred @ mean.conj() / mean.norm() ** 2)[:, None]
        modes, spread = principal_components(as_flat(aligned - mean), keep, "shape_modes", _MAX_MODES)
        return cls(torch.view_as_real(mean).float(), modes.float(), spread.float())

    def similarities(self) -> Tensor:
        """(4, 2N): shifts in x and y, the mean, and the mean turned 90°."""
        mean = torch.view_as_complex(self.points)
        ones = torch.ones_like(mean)
        return as_flat(torch.stack([ones, 1j * ones, mean, 1j * mean]))

    def basis(self) -> Tensor:
        """(4 + K, 2N), orthonormal: the similarities, then the modes."""
        return torch.cat([nn.functional.normalize(self.similarities()), self.modes])

    def project(self, shapes: Tensor) -> ShapeInstance:
        """Project `shapes` (B, N) complex onto the model: the nearest shapes that it can make."""
        mean, translation = torch.view_as_complex(self.points), shapes.mean(1, keepdim=True)
        scale_rotation = torch.linalg.vecdot(mean, shapes)[:, None] / self.points.square().sum()
        return ShapeInstance(
            scale_rotation, translation, as_flat((shapes - translation) / scale_rotation) @ self.modes.T
        )

    def shapes(self, instance: ShapeInstance) -> Tensor:
        """The points of `instance`, (B, N) complex."""
        local = as_complex(torch.addmm(self.points.flatten(), instance.parameters, self.modes))
        return torch.addcmul(instance.translation, instance.scale_rotation, local)

    def diverged(self, parameters: Tensor) -> Tensor:
        """(B, K) -> (B,): whether a shape is too unlike any that the model was built from."""
        spread = self.spread.clamp(min=_MIN_SPREAD * len(self.points) ** 0.5)
        sigmas = nn.functional.pad((parameters / spread).abs(), (0, 1))
        return ~((sigmas.sum(1) <= _MAX_MEAN_SIGMAS * len(self.spread)) & (sigmas.amax(1) <= _MAX_SIGMAS))


def as_flat(points: Tensor) -> Tensor:
    """(..., N) complex -> (..., 2N), x and y in turn."""
    return torch.view_as_real(points).flatten(-2)


def as_complex(flat: Tensor) -> Tensor:
    """(..., 2N), x and y in turn -> (..., N) complex."""
    return torch.view_as_complex(flat.unflatten(-1, (-1, 2)))
