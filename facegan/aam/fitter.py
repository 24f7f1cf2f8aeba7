"""Fits a model to images, from the coarsest scale to the finest."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor

from facegan.aam.descent import Descent, Rules
from facegan.aam.inputs import as_image, as_shapes
from facegan.aam.level import Level
from facegan.aam.methods import METHODS
from facegan.aam.model import AAM
from facegan.aam.occlusion import MAPS, PARTITIONS
from facegan.aam.result import FitResult
from facegan.aam.shapes import Placement
from facegan.errors import InputError, require_one_of, require_within
from facegan.io.images import ImageLike

_AT_REST = 0.01  # of the shape's size, in the last iteration
_LEAST_VISIBLE, _MOST_UNEXPLAINED = 0.2, 0.5
_CACHED_VALUES = 2**21
# A turn, a shift in the shape's own size, and standard deviations of the first mode, which in faces is the yaw.
_OTHER_STARTS = [
    (1, 0, 0),
    (1 + 0.2j, 0, 0),
    (1 - 0.2j, 0, 0),
    (1, 0, 1.5),
    (1, 0, -1.5),
    (1, 0.08j, 0),
    (1, -0.08j, 0),
]


class Fitter:
    def __init__(
        self,
        aam: AAM,
        method: str = "simultaneous",
        iterations: int | Sequence[int] | None = None,
        prior: float = 30,
        confidence: str | None = None,
        per_triangle: bool = False,
        first_partition: int = 0,
        search: bool = True,
    ) -> None:
        """`iterations` is for each scale, or one number for all. A `prior` of 0 gives the plain least-squares fit.

        `confidence` names a map that weights out occlusions, and needs `aam.learn_occlusions`. With `per_triangle`
        the Hessian takes its mean over each triangle. Its test starts at `first_partition`, and gets stricter.
        With `search`, the first scale is also fitted from starts round the given one, and the best goes on.
        """
        require_one_of("method", method, METHODS)
        require_within("prior", prior, 0)
        require_within("first_partition", first_partition, 0, PARTITIONS - 1)
        if iterations is None:  # a fine scale's iterations cost the most, and have the least left to do
            iterations = [8, *[6] * (len(aam.levels) - 2), 4] if len(aam.levels) > 1 else 20
        self.iterations = list(iterations) if isinstance(iterations, Iterable) else [iterations] * len(aam.levels)
        if len(self.iterations) != len(aam.levels) or min(self.iterations) < 0 or not sum(self.iterations):
            raise InputError(f"iterations={iterations} needs a count for each of the model's {len(aam.levels)} scales")
        if confidence is not None:
            require_one_of("confidence", confidence, MAPS)
            if method in ("project_out", "regulated"):
                raise InputError(f"method={method} has no Hessian of its own to weight, so it takes no confidence map")
            if aam.levels[0].residuals is None:
                raise InputError("a confidence map needs a model that has learnt occlusions")
        self.aam, self.rules = aam, Rules(method, prior, confidence, per_triangle)
        self.first_partition, self.search = first_partition, search
        self._prepared: tuple[object, list[Level]] = (None, [])

    def fit(self, image: ImageLike | Sequence[ImageLike], start: Any) -> FitResult:
        """One image and a start (N, 2); or starts (B, N, 2) with B images, or with one image for all.

        `start` can be an earlier result, as from the frame before. The fit then begins with its texture too, and the
        prior draws shape and texture mostly toward those, not toward the mean.
        """
        earlier = start if isinstance(start, FitResult) else None
        starts = as_shapes(earlier.shape if earlier else start, self.aam.mean_shape, len(self.aam.mean_shape))
        alone, starts = starts.dim() == 2, starts.reshape(-1, *starts.shape[-2:])
        textures = earlier.texture.reshape(len(starts), -1) if earlier else None
        several = isinstance(image, list | tuple) or getattr(image, "ndim", 0) == 4
        images = [as_image(each) for each in image] if several else [as_image(image)] * len(starts)
        if len(images) != len(starts):
            raise InputError(f"there are {len(images)} images, but {len(starts)} starts")
        # As many at a time as keep their Jacobians in a CPU's cache.
        levels = self.levels()
        step = (
            max(1, _CACHED_VALUES // (len(levels[-1].basis) * levels[-1].textures.shape[1]))
            if starts.is_cpu
            else len(starts)
        )
        groups = (slice(at, at + step) for at in range(0, len(starts), step))
        parts = [self._fit(levels, images[g], starts[g], None if textures is None else textures[g]) for g in groups]
        return parts[0][0] if alone and not several else FitResult.joined(parts)

    def levels(self) -> list[Level]:
        """Kept from fit to fit, unless the model has changed or needs its gradients."""
        aam, tensors = self.aam, [self.aam.shape.modes, *(level.basis for level in self.aam.levels)]
        key = [torch.is_inference_mode_enabled(), *((t.data_ptr(), t.is_inference() or t._version) for t in tensors)]
        key += [object() for tensor in tensors if tensor.requires_grad]
        if key != self._prepared[0]:
            rigid = self.rules.method == "rigid"
            self._prepared = key, [Level(aam.shape, level, aam.features, rigid) for level in aam.levels]
        return self._prepared[1]

    def _fit(self, levels: list[Level], images: Sequence[Tensor], starts: Tensor, earlier: Tensor | None) -> FitResult:
        shape, partition, descents = self.aam.shape, self.first_partition, list[Descent]()
        placement = shape.place(torch.view_as_complex(starts.contiguous()))
        widths = [len(level.appearance.basis) for level in levels]
        textures = list(
            (starts.new_zeros(len(starts), sum(widths)) if earlier is None else earlier).split(widths, dim=1)
        )
        for index, level in ((index, level) for index, level in enumerate(levels) if self.iterations[index]):
            count, used = self.iterations[index], len(level.textures)
            if self.search and earlier is None and not descents:
                placement = self._best_start(level, images, placement, count)
            texture = None if earlier is None else textures[index][:, :used]
            descent = Descent(level, self.rules, images, placement, partition, texture).run(count)
            placement, partition = descent.placement, descent.partition
            textures[index] = torch.cat([descent.texture, textures[index][:, used:]], dim=1)
            descents.append(descent)

        seen = descent.pixel_confidence(descent.measure())
        costs = torch.cat([descent.costs() for descent in descents], dim=1)
        visible, diverged = seen.mean(1), shape.diverged(placement.parameters)
        explains = (visible > _LEAST_VISIBLE) & (costs[:, -1] < _MOST_UNEXPLAINED) & (descent.texture[:, 0] > 0)
        return FitResult(
            torch.view_as_real(shape.shapes(placement)),
            placement.parameters / shape.spread,
            torch.cat(textures, dim=1),
            costs,
            level.frame.as_picture(seen),
            level.frame.at_points(seen),
            visible,
            diverged,
            ~diverged & (descent.last_move() < _AT_REST) & explains,
        )

    def _best_start(self, level: Level, images: Sequence[Tensor], start: Placement, count: int) -> Placement:
        """Fits from `start`, and from it turned, shifted and changed along the first mode, and keeps the best."""
        turns, shifts, sigmas = start.turn.new_tensor(_OTHER_STARTS).T[..., None]
        spread = self.aam.shape.spread
        turn, shift, parameters = (part[:, None] for part in start)
        first_mode = spread * (torch.arange(len(spread), device=spread.device) == 0)
        varied = (turn * turns, shift + turn * shifts, parameters + sigmas.real * first_mode)
        repeated, tries = (
            [image for image in images for _ in turns],
            Placement(*(part.flatten(0, 1) for part in varied)),
        )
        descent = Descent(level, self.rules, repeated, tries, self.first_partition).run(count)
        scores = descent.costs()[:, -1].nan_to_num(torch.inf).view(len(images), -1)
        best = scores.argmin(1) + torch.arange(len(images), device=scores.device) * len(turns)
        return Placement(*(part[best] for part in descent.placement))
