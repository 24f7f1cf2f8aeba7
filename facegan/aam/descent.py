"""One fit's way down on one scale."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from facegan.aam.appearance import GAIN_AND_BIAS
from facegan.aam.level import Level
from facegan.aam.methods import METHODS, State
from facegan.aam.occlusion import MAPS, PARTITIONS, Usual
from facegan.aam.shapes import Placement

_REWEIGHTINGS = 5
_PERSISTENCE = 0.8  # of an earlier shape: what stays hidden then relaxes to the mean, and does not wander


@dataclass(frozen=True)
class Rules:
    method: str
    prior: float
    confidence: str | None
    per_triangle: bool


class Descent:
    """It works within the window round `start`. A `texture` to start with is also what the prior holds to."""

    def __init__(
        self,
        level: Level,
        rules: Rules,
        images: Sequence[Tensor],
        start: Placement,
        partition: int,
        texture: Tensor | None = None,
    ) -> None:
        self.level, self.rules, self.start, self.partition = level, rules, start, partition
        self._features = level.features(images, start)
        held = None if texture is None else (_PERSISTENCE * start.parameters, texture)
        self._step = METHODS[rules.method](level, self._features, rules.prior, held, rules.per_triangle)
        self.local = Placement(torch.ones_like(start.turn), torch.zeros_like(start.shift), start.parameters)
        self.texture = self._gain_and_bias() if texture is None else texture
        self._measured: list[tuple[Placement, Tensor, Tensor]] = []

    @property
    def placement(self) -> Placement:
        """In the image."""
        turn, shift, parameters = self.local
        return Placement(self.start.turn * turn, self.start.turn * shift + self.start.shift, parameters)

    def measure(self) -> State:
        model = self.texture @ self.level.textures
        residual = self.level.warp(self._features, self.local).flatten(1) - model
        if self.rules.confidence is None:
            weights, cost = None, torch.linalg.vecdot(residual, residual) / residual.shape[1]
        else:
            weights = self._map(self.rules.confidence, residual) + 1e-6
            cost = torch.linalg.vecdot(residual * weights, residual) / weights.sum(1)
        self._measured.append((self.local, self.texture, cost))
        return State(self.local, self.texture, model, residual, weights, cost)

    def advance(self, state: State) -> None:
        self.local, self.texture = self._step(state)
        self.partition += 1

    def run(self, count: int) -> "Descent":
        for _ in range(count):
            self.advance(self.measure())
        return self

    def costs(self) -> Tensor:
        """(B, I): at each measurement, the share of the contrast that was left unexplained."""
        _, textures, costs = zip(*self._measured, strict=True)
        squares, left = torch.stack(textures, dim=1).square(), torch.stack(costs, dim=1)
        return left / (left + (squares.sum(2) - squares[..., 1]) / self.level.textures.shape[1])

    def last_move(self) -> Tensor:
        """(B,): the mean distance between the last two shapes measured, in the shape's own size."""
        before, after = (self.level.shape.shapes(placement) for placement, *_ in self._measured[-2:])
        return (after - before).abs().mean(1)

    def pixel_confidence(self, state: State) -> Tensor:
        """(B, P) from 0 to 1. With no map, it is how small a pixel's residual is beside the fit's own mean."""
        if state.weights is None:
            seen = torch.exp(-state.residual.square() / (18 * state.cost[:, None]))
        else:  # Q2 is a density, and Q5 the same scaled to 1
            seen = self._map("Q5", state.residual) if self.rules.confidence == "Q2" else state.weights.clamp(max=1)
        return seen.unflatten(1, (-1, len(self.level.frame.cells))).mean(1)

    def _map(self, name: str, residual: Tensor) -> Tensor:
        assert self.level.appearance.residuals is not None
        usual = Usual(*self.level.appearance.residuals[min(self.partition, PARTITIONS - 1)])
        return MAPS[name](residual / self.texture[:, :1], usual, self.level.frame)

    def _gain_and_bias(self) -> Tensor:
        """The modes start at 0: they would explain away the misalignment, and anything in front of the face."""
        plain, seen = self.level.textures[:GAIN_AND_BIAS], self.level.warp(self._features, self.local).flatten(1)
        light = seen @ plain.T
        # An occluder would drag these along until the face itself looked hidden, so they go by the best-fitting pixels.
        for _ in range(_REWEIGHTINGS if self.rules.confidence else 0):
            squares = (seen - light @ plain).square()
            usual = squares.kthvalue(squares.shape[1] // 3, dim=1, keepdim=True).values + 1e-12
            weighted = plain / (1 + squares / usual)[:, None]
            light = torch.linalg.solve_ex(weighted @ plain.T, torch.linalg.vecdot(weighted, seen[:, None])).result
        return torch.nn.functional.pad(light, (0, len(self.level.textures) - GAIN_AND_BIAS))
