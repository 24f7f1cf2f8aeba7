"""Tells generated meshes from true ones on the same topology."""

from typing import Any

import torch
from torch import Tensor, nn

from facegan.geometry.graph import MeshGraph
from facegan.networks.block import FACE_RADIUS_MM
from facegan.networks.graph_conv import MeshConv, meshes_at_a_time
from facegan.networks.superposition import superpose


class Discriminator(nn.Module):
    """Densely connected graph convolutions, the mean over the vertices, and one logit."""

    rest: Tensor  # (V, 3)

    def __init__(self, graph: MeshGraph, rest: Tensor, width: int = 16, layers: int = 6) -> None:
        super().__init__()
        self.graph = graph
        self.register_buffer("rest", rest[: graph.vertex_count].clone(), persistent=False)
        self.convolutions: Any = nn.ModuleList(MeshConv(index * width or 6, width) for index in range(layers))
        self.logit = nn.Linear(layers * width, 1)

    def forward(self, vertices: Tensor) -> Tensor:
        """(B, V, 3), in any pose and at any scale -> (B,), positive for true."""
        groups = self.describe(vertices).split(meshes_at_a_time(vertices, len(self.rest) * self.logit.in_features))
        return self.logit(torch.cat([self._mean_features(group) for group in groups]))[:, 0]

    def describe(self, vertices: Tensor) -> Tensor:
        """(B, V, 6): position, and the Laplacian, which is too small a part of position to be found in it."""
        aligned = superpose(vertices, self.rest)
        return torch.cat([aligned / FACE_RADIUS_MM, self.graph.laplacian(aligned)], dim=-1)

    def _mean_features(self, described: Tensor) -> Tensor:
        """(B, V, 6) -> (B, layers · width)."""
        first, *others = self.convolutions
        features = [first.on_mesh(described.transpose(0, 1).flatten(0, 1), self.graph)]
        for convolution in others:
            features.append(convolution.on_mesh(torch.cat(features, dim=1), self.graph))
        sums = [part.view(len(self.rest), -1).sum(0).view(len(described), -1) for part in features]
        return torch.cat(sums, dim=1) / len(self.rest)
