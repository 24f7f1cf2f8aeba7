"""Gauss-Newton iterations at one pyramid level."""

from dataclasses import dataclass

import torch
from torch import Tensor

from facegan.aam.appearance import GAIN_AND_BIAS
from facegan.aam.level import Level
from facegan.aam.methods import METHODS, State
from facegan.aam.occlusion import MAPS, PARTITIONS, ResidualStatistics
from facegan.aam.shapes import ShapeInstance
from facegan.aam.windows import Images

_REWEIGHTINGS = 5
_PERSISTENCE = 0.8  # the share of an earlier shape that the prior keeps, so that a hidden part relaxes to the mean
_CONFIDENCE_SIGMAS = 3  # without a map, a pixel's confidence is a Gaussian this many RMS residuals wide


@dataclass(frozen=True)
class FitOptions:
    """The `Fitter` arguments of these names."""

    method: str = "simultaneous"
    prior: float = 30
    confidence: str | None = None
    per_triangle: bool = False


class LevelOptimizer:
    """Fits a batch at one level, within the window round each start.

    Args:
        level: the model at that level.
        options: how to fit.
        images: as `cut_windows` takes them.
        start: the B shapes to start from, in their images.
        partition: of the residual statistics, for the first iteration. Each iteration takes the next.
        texture: (B, m) parameters to start from. The prior then draws toward them and `start`, not toward the mean.
    """

    def __init__(
        self,
        level: Level,
        options: FitOptions,
        images: Images,
        start: ShapeInstance,
        partition: int,
        texture: Tensor | None = None,
    ) -> None:
        self.level, self.options, self.start, self.partition = level, options, start, partition
        self._features = level.features(images, start)
        prior_mean = None if texture is None else (_PERSISTENCE * start.parameters, texture)
        self._step = METHODS[options.method](level, self._features, options.prior, prior_mean, options.per_triangle)
        identity = torch.ones_like(start.scale_rotation), torch.zeros_like(start.translation)
        self.in_window = ShapeInstance(*identity, start.parameters)
        self.texture = self._gain_and_bias() if texture is None else texture
        self._history: list[tuple[ShapeInstance, Tensor, Tensor]] = []

    @property
    def in_image(self) -> ShapeInstance:
        """The current shapes, in their images' pixels."""
        (scale_rotation, translation, parameters), window = self.in_window, self.start
        centre = window.scale_rotation * translation + window.translation
        return ShapeInstance(window.scale_rotation * scale_rotation, centre, parameters)

    def evaluate(self) -> State:
        """The residual and the cost of the current shapes and textures. The cost is recorded."""
        model = self.texture @ self.level.textures
        residual = self.level.warp(self._features, self.in_window).flatten(1) - model
        if self.options.confidence is None:
            weights, cost = None, torch.linalg.vecdot(residual, residual) / residual.shape[1]
        else:
            weights = self._map(self.options.confidence, residual) + 1e-6
            cost = torch.linalg.vecdot(residual * weights, residual) / weights.sum(1)
        self._history.append((self.in_window, self.texture, cost))
        return State(self.in_window, self.texture, model, residual, weights, cost)

    def update(self, state: State) -> None:
        """Take one step from `state`."""
        self.in_window, self.texture = self._step(state)
        self.partition += 1

    def run(self, count: int) -> LevelOptimizer:
        """Take `count` steps. Returns itself."""
        for _ in range(count):
            self.update(self.evaluate())
        return self

    def costs(self) -> Tensor:
        """(B, I): at each evaluation, the share of the contrast that was left unexplained."""
        _, textures, costs = zip(*self._history, strict=True)
        squares, left = torch.stack(textures, dim=1).square(), torch.stack(costs, dim=1)
        return left / (left + (squares.sum(2) - squares[..., 1]) / self.level.textures.shape[1])

    def last_move(self) -> Tensor:
        """(B,): the mean distance between the last two shapes evaluated, as a share of the shape's size."""
        before, after = (self.level.shape.shapes(instance) for instance, *_ in self._history[-2:])
        return (after - before).abs().mean(1)

    def pixel_confidence(self, state: State) -> Tensor:
        """(B, P) from 0 to 1. With no map, it is how small a pixel's residual is beside the fit's own mean."""
        if state.weights is None:
            seen = torch.exp(-state.residual.square() / (2 * _CONFIDENCE_SIGMAS**2 * state.cost[:, None]))
        else:  # Q2 is a density, and Q5 the same scaled to 1
            seen = self._map("Q5", state.residual) if self.options.confidence == "Q2" else state.weights.clamp(max=1)
        return seen.unflatten(1, (-1, len(self.level.frame.cells))).mean(1)

    def _map(self, name: str, residual: Tensor) -> Tensor:
        assert self.level.appearance.residuals is not None
        statistics = ResidualStatistics(*self.level.appearance.residuals[min(self.partition, PARTITIONS - 1)])
        return MAPS[name](residual / self.texture[:, :1], statistics, self.level.frame)

    def _gain_and_bias(self) -> Tensor:
        """The first texture. Its modes are 0, or they would explain away the misalignment and any occluder."""
        basis, seen = self.level.textures[:GAIN_AND_BIAS], self.level.warp(self._features, self.in_window).flatten(1)
        light = seen @ basis.T
        # An occluder would bias a least-squares estimate until the face itself looked hidden, so this one is robust.
        for _ in range(_REWEIGHTINGS if self.options.confidence else 0):
            squares = (seen - light @ basis).square()
            typical = squares.kthvalue(squares.shape[1] // 3, dim=1, keepdim=True).values + 1e-12
            weighted = basis / (1 + squares / typical)[:, None]
            light = torch.linalg.solve_ex(weighted @ basis.T, torch.linalg.vecdot(weighted, seen[:, None])).result
        return torch.nn.functional.pad(light, (0, len(self.level.textures) - GAIN_AND_BIAS))
