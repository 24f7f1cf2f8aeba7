"""The meshes that the generator starts from, in the head frame, in millimetres."""

import numpy as np
import torch
from scipy.spatial import Delaunay
from torch import Tensor, nn

from facegan.facemodel.face import LEVELS, FaceModel
from facegan.geometry.graph import MeshGraph
from facegan.geometry.topology import subdivision_levels


class Template(nn.Module):
    """Four nested levels. A level's vertices are the first ones of the next."""

    corresponds: bool  # whether vertex i is the same place on every face, and the first 68 the landmarks
    rest: Tensor  # (V, 3) the finest level, before it has seen a face

    def __init__(self, coarse_triangles: np.ndarray) -> None:
        super().__init__()
        self.graphs = nn.ModuleList(map(MeshGraph, subdivision_levels(coarse_triangles, LEVELS)))

    def graph(self, level: int) -> MeshGraph:
        return self.graphs[min(level, LEVELS - 1)]  # type: ignore[return-value]

    def subdivide(self, values: Tensor, level: int, to_level: int) -> Tensor:
        """Carry per-vertex values (B, V, C) to a finer level by midpoints."""
        for coarser in range(level, min(to_level, LEVELS - 1)):
            values = self.graph(coarser).midpoints.batch_first(values)
        return values

    def start(self, model: FaceModel, coefficients: Tensor, level: int = LEVELS) -> Tensor:
        """The landmark fit's coefficients (B, K) -> a level before any offset, (B, V, 3)."""
        return self.rest[: self.graph(level).vertex_count].expand(coefficients.shape[0], -1, -1)


class AverageFace(Template):
    """The face template, posed by the landmarks but not fitted: all shape and expression must be learnt."""

    corresponds = True

    def __init__(self, model: FaceModel) -> None:
        super().__init__(model.triangle_levels[0])
        self.register_buffer("rest", model.average(), persistent=False)


class FaceTemplate(AverageFace):
    """The face model, fitted to the landmarks."""

    def start(self, model: FaceModel, coefficients: Tensor, level: int = LEVELS) -> Tensor:
        return model(coefficients, self.graph(level).vertex_count)


class HalfSphere(Template):
    """The thesis's 210 triangles, as a disc of 120 vertices. It takes only the pose from the landmarks."""

    corresponds = False
    RINGS = (1, 6, 13, 19, 25, 28, 28)  # vertices on each, from the pole to the rim
    CENTRE, RADIUS = (0.0, 30.0, 45.0), 82.0

    def __init__(self, model: FaceModel) -> None:
        polar = np.repeat(np.linspace(0, np.pi / 2, len(self.RINGS)), self.RINGS)
        azimuth = np.concatenate([(np.arange(n) + ring % 2 / 2) / n for ring, n in enumerate(self.RINGS)])
        around = np.column_stack([np.sin(2 * np.pi * azimuth), np.cos(2 * np.pi * azimuth)])
        # The stereographic projection keeps Delaunay triangles well shaped on the sphere.
        super().__init__(Delaunay(np.tan(polar / 2)[:, None] * around).simplices[:, [0, 2, 1]])
        coarse = np.column_stack([np.sin(polar)[:, None] * around, -np.cos(polar)]) * self.RADIUS + self.CENTRE
        rest = self.subdivide(torch.tensor(coarse[None], dtype=torch.float32), 0, LEVELS)[0]
        self.register_buffer("rest", rest, persistent=False)


TEMPLATES: dict[str, type[AverageFace | HalfSphere]] = {
    "face": FaceTemplate,
    "average_face": AverageFace,
    "half_sphere": HalfSphere,
}
