"""The fitters' steps. Each is made anew for one scale of one fit, and takes a `State` to the next shape and texture."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from facegan.aam.level import Level
from facegan.aam.shapes import Placement

_LIGHT_CHANGE = 0.05  # of the gain and the bias, from a held texture
_GROW, _SHRINK = 1.15, 0.5
_BLANK = 1e-12  # a black image has no cost and no slopes, and must not put NaN in its batch


class State(NamedTuple):
    placement: Placement
    texture: Tensor  # (B, m) the texture parameters; the first is the gain
    model: Tensor  # (B, C·P) the texture that they give
    residual: Tensor  # (B, C·P) the warped image less that
    weights: Tensor | None  # (B, C·P) the confidence map
    cost: Tensor  # (B,) the weighted mean of the squared residual


@dataclass
class Step:
    level: Level
    features: Tensor  # (B, C, S, S) the windows
    prior: (
        float  # how strongly a shape is held to the mean, and its place to the start; 0 is the plain least-squares fit
    )
    held: tuple[Tensor, Tensor] | None  # shape and texture parameters that take the mean's place
    per_triangle: bool

    def __call__(self, state: State) -> tuple[Placement, Tensor]:
        raise NotImplementedError

    def solve(self, state: State, hessian: Tensor, pull: Tensor) -> Tensor:
        """(B, n, n), (B, n) -> (B, n). The prior counts for more the worse the texture fits."""
        if self.prior:
            stiffness = (self.prior * state.cost + _BLANK)[:, None] * self.level.shape_precision
            away = self.level.away(state.placement, self.held[0] if self.held else None)
            hessian, pull = hessian + stiffness.diag_embed(), pull.addcmul(stiffness, away)
        return torch.linalg.solve_ex(hessian, pull).result

    def gauss_newton(self, state: State, jacobian: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The steps of shape (B, n) and texture (B, m), and the Hessian in which texture has been eliminated."""
        textures, weights, residual = self.level.textures, state.weights, state.residual
        weighted = jacobian
        if weights is not None:
            residual = residual * weights
            weights, gram = self._weights_and_gram(state, weights)
            weighted = jacobian * weights[:, None]
        across, along = weighted @ textures.T, (residual @ textures.T)[..., None]
        absorbed, texture_step = across.mT, along
        if weights is not None:
            # Hidden pixels leave some modes undetermined, so each is held to its own spread.
            precision = self.level.texture_precision.clamp(min=_LIGHT_CHANGE**-2 if self.held else 0)
            stiffness = (state.cost / state.texture[:, 0] ** 2)[:, None] * precision * max(self.prior, 1)
            along = along - (stiffness * (state.texture - self.held[1] if self.held else state.texture))[..., None]
            solved = torch.linalg.solve_ex(gram + stiffness.diag_embed(), torch.cat([across.mT, along], dim=2)).result
            absorbed, texture_step = solved[..., :-1], solved[..., -1:]
        hessian = torch.baddbmm(weighted @ jacobian.mT, across, absorbed, alpha=-1)
        pull = torch.baddbmm(residual[:, None] @ jacobian.mT, texture_step.mT, across.mT, alpha=-1)[:, 0]
        step = self.solve(state, hessian, pull)
        return step, torch.baddbmm(texture_step, absorbed, step[..., None], alpha=-1)[..., 0], hessian

    def model_jacobian(self, state: State) -> Tensor:
        return self.level.jacobian(self.level.slopes(state.model))

    def _weights_and_gram(self, state: State, weights: Tensor) -> tuple[Tensor, Tensor]:
        """The weights for the Hessian, and the textures' products under them, (B, m, m)."""
        level, channels = self.level, self.features.shape[1]
        if not self.per_triangle:
            return weights, (level.textures * weights[:, None]) @ level.textures.T
        triangle = level.frame.triangle.repeat(channels)
        means = weights.new_zeros(len(weights), level.frame.triangle_count)
        means = means.scatter_reduce(1, triangle.expand_as(weights), weights, "mean", include_self=False)
        return means[:, triangle], torch.tensordot(means, level.triangle_grams, 1)


class Simultaneous(Step):
    def __call__(self, state: State) -> tuple[Placement, Tensor]:
        if state.weights is None and self.level.jacobian_products:
            step, texture_step = self._by_table(state, *self.level.jacobian_products)
        else:
            step, texture_step, _ = self.gauss_newton(state, self.model_jacobian(state))
        return self.level.compose_inverse(state.placement, step), state.texture + texture_step

    def _by_table(self, state: State, with_textures: Tensor, with_itself: Tensor) -> tuple[Tensor, Tensor]:
        """`gauss_newton`'s steps, at a cost that hardly grows with the pixels."""
        level, texture, size = self.level, state.texture, (len(state.texture), len(self.level.basis), -1)
        across = (texture @ with_textures).view(size)
        hessian = ((texture[:, None] * texture[..., None]).flatten(1) @ with_itself).view(size)
        along = state.residual @ level.textures.T
        pull = level.pull(level.slopes(state.model), state.residual) - torch.linalg.vecdot(across, along[:, None])
        step = self.solve(state, hessian, pull)
        return step, along - (step[:, None] @ across)[:, 0]


class Rigid(Simultaneous):
    """On a `Level` that frees only the similarity. Composing through bent triangles would bend the shape further."""

    def __call__(self, state: State) -> tuple[Placement, Tensor]:
        placement, texture = super().__call__(state)
        return placement._replace(parameters=state.placement.parameters), texture


class LucasKanade(Step):
    """Forward additive: it takes the image's slopes, turned into the shape's frame, instead of the model's."""

    def __call__(self, state: State) -> tuple[Placement, Tensor]:
        down, across = torch.gradient(self.features, spacing=1 / self.level.frame.size, dim=(2, 3))
        sampled = self.level.warp(torch.cat([across, down], dim=1), state.placement)
        slopes = torch.view_as_real(torch.complex(*sampled.chunk(2, dim=1)) * state.placement.turn.conj()[..., None])
        step, texture_step, _ = self.gauss_newton(state, self.level.jacobian(slopes.mT))
        return self.level.subtract(state.placement, step), state.texture + texture_step


class ProjectOut(Step):
    """Its Jacobian is the mean texture's, worked out once, and so must be scaled by the image's gain."""

    def __call__(self, state: State) -> tuple[Placement, Tensor]:
        (jacobian, hessian), gain = self.level.projected_out, state.texture[:, :1]
        step = self.solve(state, hessian * gain[..., None] ** 2, state.residual @ jacobian.T * gain)
        return self.level.compose_inverse(state.placement, step), state.texture + state.residual @ self.level.textures.T


class Regulated(Step):
    """After one simultaneous step, each parameter follows its own gradient at a rate that grows until it turns."""

    curvatures: Tensor | None = None  # (B, n): the inverse of each rate
    last: Tensor

    def __call__(self, state: State) -> tuple[Placement, Tensor]:
        if self.curvatures is None:
            step, texture_step, hessian = self.gauss_newton(state, self.model_jacobian(state))
            self.curvatures = hessian.diagonal(dim1=1, dim2=2) * 2
        else:
            texture_step = state.residual @ self.level.textures.T
            pull = self.level.pull(self.level.slopes(state.model), state.residual - texture_step @ self.level.textures)
            step = self.solve(state, self.curvatures.diag_embed(), pull)
            change = torch.where(step * self.last > 0, _GROW, _SHRINK)
            step, self.curvatures = step * change, self.curvatures / change
        self.last = step
        return self.level.compose_inverse(state.placement, step), state.texture + texture_step


METHODS: dict[str, type[Step]] = {
    "simultaneous": Simultaneous,
    "lucas_kanade": LucasKanade,
    "project_out": ProjectOut,
    "regulated": Regulated,
    "rigid": Rigid,
}
