"""One scale of a model, with what every iteration on it needs worked out once."""

from collections.abc import Sequence
from functools import cached_property

import torch
from torch import Tensor

from facegan.aam.appearance import GAIN_AND_BIAS, Appearance
from facegan.aam.features import FEATURES
from facegan.aam.shapes import SIMILARITY, Placement, ShapeModel, as_complex, as_flat
from facegan.aam.windows import cut_windows, sample

_LARGEST_TABLE = 1600  # texture parameters times shape parameters
# How far a start is expected to be off: along x and y in the shape's own size, in scale, and in radians.
_START_SPREAD = (0.12, 0.12, 0.05, 0.05)


class Level:
    """`rigid` leaves only the similarity free, and only the mean texture with its gain and bias."""

    def __init__(self, shape: ShapeModel, appearance: Appearance, features: str, rigid: bool) -> None:
        self.shape, self.appearance, self.frame = shape, appearance, appearance.frame
        self._describe, basis = FEATURES[features], shape.basis()
        motions = self.frame.hanging @ basis.unflatten(1, (-1, 2))  # (4 + K, P, 2): each pixel's, per parameter
        self._pixels, self._pixel_modes = (self.frame.hanging @ shape.points).flatten(), motions[SIMILARITY:].flatten(1)
        free = SIMILARITY if rigid else None
        self.basis = basis[:free]
        self.moves_x, self.moves_y = motions[:free].permute(2, 0, 1)[:, :, None].contiguous()  # (n, 1, P)
        self._moves = motions[:free].mT.flatten(1).T
        self.textures = appearance.basis[: GAIN_AND_BIAS if rigid else None]
        self._similarity_lengths = shape.similarities().norm(dim=1)
        spread = torch.cat([basis.new_tensor(_START_SPREAD) * self._similarity_lengths, shape.spread])
        self.shape_precision = spread[:free] ** -2
        self.texture_precision = torch.cat([basis.new_zeros(GAIN_AND_BIAS), appearance.spread**-2])[
            : len(self.textures)
        ]

    def features(self, images: Sequence[Tensor], start: Placement) -> Tensor:
        """(B, C, S, S): those of the window round each start."""
        return self._describe(cut_windows(images, start.turn, start.shift, self.frame.size))

    def warp(self, features: Tensor, placement: Placement) -> Tensor:
        """A window's features (B, C, S, S) under a shape, brought into the reference frame: (B, C, P)."""
        pixels = as_complex(torch.addmm(self._pixels, placement.parameters, self._pixel_modes))
        return sample(features, torch.addcmul(placement.shift, placement.turn, pixels))

    def jacobian(self, slopes: Tensor) -> Tensor:
        """Slopes (B, C, 2, P) -> how the texture changes with each free parameter, (B, n, C·P)."""
        across, down = slopes[:, None].unbind(3)
        return (across * self.moves_x).addcmul_(down, self.moves_y).flatten(2)

    def slopes(self, textures: Tensor) -> Tensor:
        """(B, C·P) -> (B, C, 2, P)."""
        return self.frame.slopes(textures.unflatten(1, (-1, len(self.frame.cells))))

    def pull(self, slopes: Tensor, residual: Tensor) -> Tensor:
        """(B, n): the Jacobian of `slopes` times `residual` (B, C·P), without building that Jacobian."""
        return (slopes * residual.view(len(slopes), -1, 1, slopes.shape[3])).sum(1).flatten(1) @ self._moves

    def away(self, placement: Placement, usual: Tensor | None) -> Tensor:
        """(B, n): how far a placement in its window is from the window's own, and from `usual` parameters or 0."""
        similarity = as_flat(torch.cat([placement.shift, placement.turn - 1], dim=1)) * self._similarity_lengths
        modes = placement.parameters if usual is None else placement.parameters - usual
        return torch.cat([similarity, modes], dim=1)[:, : len(self.basis)]

    def compose_inverse(self, placement: Placement, step: Tensor) -> Placement:
        """The warp after the inverse of `step` (B, n): its displacements, negated, go through each triangle."""
        points = torch.view_as_real(self.shape.shapes(placement)).mT
        carried = ((points @ self.frame.stretch) * (step @ self.basis)[:, None]).unflatten(2, (-1, 2)).sum(3)
        return self.shape.place(torch.complex(*(points - carried).unbind(1)))

    def subtract(self, placement: Placement, step: Tensor) -> Placement:
        """The forward-additive update."""
        return self.shape.place(self.shape.shapes(placement) - placement.turn * as_complex(step @ self.basis))

    @cached_property
    def projected_out(self) -> tuple[Tensor, Tensor]:
        """The mean texture's Jacobian outside the texture basis, (n, C·P), and its Hessian."""
        jacobian = self.jacobian(self.slopes(self.textures[:1]))[0]
        jacobian = jacobian - jacobian @ self.textures.T @ self.textures
        return jacobian, jacobian @ jacobian.T

    @cached_property
    def jacobian_products(self) -> tuple[Tensor, Tensor] | None:
        """The Jacobian is linear in the texture parameters, so in a small model its products can be tabled.

        They are those with the textures, (m, n·m), and with itself outside them, (m·m, n·n).
        """
        m, n = len(self.textures), len(self.basis)
        if m * n > _LARGEST_TABLE or self.textures.requires_grad:
            return None
        jacobians = self.jacobian(self.slopes(self.textures)).flatten(0, 1)
        across = jacobians @ self.textures.T
        outside = (jacobians @ jacobians.T - across @ across.T).view(m, n, m, n)
        return across.view(m, -1), outside.transpose(1, 2).reshape(m * m, -1)

    @cached_property
    def triangle_grams(self) -> Tensor:
        """(F, m, m): each triangle's part of the textures' products with one another."""
        textures = self.textures.unflatten(1, (-1, len(self.frame.cells)))
        parts = (textures[..., self.frame.triangle == index].flatten(1) for index in range(self.frame.triangle_count))
        return torch.stack([part @ part.T for part in parts])
