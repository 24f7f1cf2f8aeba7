"""The Active Appearance Model: a shape model, and a texture model at each of several scales."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from facegan.aam.appearance import Appearance
from facegan.aam.features import FEATURES
from facegan.aam.inputs import as_image, as_shapes
from facegan.aam.level import Level
from facegan.aam.reference import ReferenceFrame, triangulate
from facegan.aam.residuals import residual_statistics
from facegan.aam.shapes import ShapeModel
from facegan.aam.windows import cut_windows, sample
from facegan.errors import InputError, require_one_of, require_within
from facegan.facemodel.landmarks import LANDMARK_COUNT, LEFT_EYE, RIGHT_EYE
from facegan.io.images import ImageLike
from facegan.io.stored import StoredFormat

_FORMAT = StoredFormat("AAM", 1)
SIZES = (16, 32, 56)


class AAM(nn.Module):
    """Make one with `build` or `load`. `requires_grad_()` lets a fit's gradients reach its bases."""

    triangles: Tensor  # (F, 3)

    def __init__(self, shape: ShapeModel, triangles: Tensor, features: str, levels: Sequence[Appearance]) -> None:
        super().__init__()
        require_one_of("features", features, FEATURES)
        self.shape, self.features = shape, features
        self.levels: Any = nn.ModuleList(levels)  # the coarsest first
        self.register_buffer("triangles", triangles)

    @classmethod
    def build(
        cls,
        images: Sequence[ImageLike],
        shapes: Any,
        features: str = "gradient",
        sizes: Sequence[int] = SIZES,
        shape_modes: float = 0.99,
        texture_modes: float = 0.95,
    ) -> AAM:
        """Build a model from annotated images.

        Args:
            images: paths, PIL images, arrays or tensors. Paths are read one at a time.
            shapes: (N, 2) for each image, in pixels, in any one landmark scheme.
            features: gradient, grey or colour.
            sizes: the mean shape's longer side at each scale, in pixels.
            shape_modes: a count, or as a float the share of the variance to keep.
            texture_modes: the same, for each scale.

        Returns:
            The model, on the CPU.
        """
        require_one_of("features", features, FEATURES)
        require_within("the number of sizes", len(sizes), 1, 8)
        for size in sizes:
            require_within("sizes", size, 8, 256)
        points = as_shapes(shapes, torch.empty(0)).detach()
        if points.dim() != 3 or len(points) != len(images):
            raise InputError(f"there are {len(images)} images, but the shapes are {tuple(points.shape)}")
        shape = ShapeModel.build(points, shape_modes)
        triangles = triangulate(shape.points)
        frames = [ReferenceFrame(shape.points, triangles, size) for size in sorted(sizes)]
        textures: list[list[Tensor]] = [[] for _ in frames]
        for image, own in zip(images, torch.view_as_complex(points.contiguous())[:, None], strict=True):
            planes, (scale_rotation, translation, _) = as_image(image).detach().cpu(), shape.project(own)
            for frame, taken in zip(frames, textures, strict=True):
                window = FEATURES[features](cut_windows([planes], scale_rotation, translation, frame.size))
                pixels = torch.view_as_complex(
                    frame.barycentric @ torch.view_as_real((own - translation) / scale_rotation)
                )
                taken.append(sample(window, pixels).flatten())
        levels = [Appearance.build(f, torch.stack(t), texture_modes) for f, t in zip(frames, textures, strict=True)]
        return cls(shape, triangles, features, levels)

    @property
    def mean_shape(self) -> Tensor:
        """(N, 2), about its centroid, with a longer side of 1."""
        return self.shape.points

    def shape_in_box(self, low: Any, high: Any) -> Tensor:
        """(N, 2): the mean shape in the box between two corners, at the box's mean side: a start for a fit."""
        mean = self.mean_shape
        low, high = (torch.as_tensor(corner, dtype=mean.dtype, device=mean.device) for corner in (low, high))
        scale = (high - low).sum() / (mean.amax(0) - mean.amin(0)).sum()
        return (mean - (mean.amax(0) + mean.amin(0)) / 2) * scale + (low + high) / 2

    def shape_at_landmarks(self, points: Any) -> Tensor:
        """(N, 2): a start from a landmarker's (68, 2). A model of 68 points takes them; another, their tilted box."""
        points = as_shapes(points, self.mean_shape, LANDMARK_COUNT)
        if len(self.mean_shape) == LANDMARK_COUNT:
            return points
        x, y = nn.functional.normalize(points[LEFT_EYE].mean(0) - points[RIGHT_EYE].mean(0), dim=0)
        axes = torch.stack([x, y, -y, x]).view(2, 2)
        return self.shape_in_box(*(points @ axes.T).aminmax(dim=0)) @ axes

    def learn_occlusions(self, images: Sequence[ImageLike], shapes: Any, seed: int = 0) -> AAM:
        """Learn the residuals of unoccluded faces, which a `Fitter` with a confidence map needs.

        Args:
            images: unoccluded faces, ideally not those that the model was built from.
            shapes: (N, 2) for each image.
            seed: for the perturbed starts.

        Returns:
            The model itself.
        """
        points = as_shapes(shapes, self.mean_shape, len(self.mean_shape))
        if points.dim() != 3 or len(images) != len(points):
            raise InputError(f"there are {len(images)} images, but the shapes are {tuple(points.shape)}")
        random = torch.Generator().manual_seed(seed)
        for appearance in self.levels:
            level = Level(self.shape, appearance, self.features, rigid=False)
            appearance.residuals = residual_statistics(level, images, points, random)
        return self

    def save(self, path: str | Path) -> None:
        """Write the model as one safetensors file, atomically."""
        arrays = {name: values.cpu().numpy() for name, values in self.state_dict().items()}
        header = {"features": self.features, "sizes": [level.frame.size for level in self.levels]}
        _FORMAT.write(Path(path).expanduser(), arrays, header)

    @classmethod
    def load(cls, path: str | Path) -> AAM:
        """Read a file that `save` wrote. The model is on the CPU."""
        arrays, header = _FORMAT.read(Path(path).expanduser())
        try:
            stored = {name: torch.from_numpy(array) for name, array in arrays.items()}
            shape = ShapeModel(*(stored[f"shape.{name}"] for name in ("points", "modes", "spread")))
            levels = [
                Appearance(
                    ReferenceFrame(shape.points, stored["triangles"], size),
                    stored[f"levels.{index}.basis"],
                    stored[f"levels.{index}.spread"],
                    stored.get(f"levels.{index}.residuals"),
                )
                for index, size in enumerate(header["sizes"])
            ]
            if any(level.basis.shape[1] % len(level.frame.cells) for level in levels):
                raise TypeError("its textures don't fill their frames")
            return cls(shape, stored["triangles"], header["features"], levels).to(shape.points.dtype)
        except (KeyError, TypeError, RuntimeError, IndexError) as error:
            raise InputError(f"{path} doesn't hold the AAM that its header describes: {error}") from error
