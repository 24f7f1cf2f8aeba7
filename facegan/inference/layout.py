"""What all the faces from one generator share."""

from functools import cached_property

import numpy as np
import torch

from facegan.facemodel.face import EXPRESSION_COUNT, LEVELS
from facegan.facemodel.head import load_head_model
from facegan.networks.generator import Generator

_CENTRE_MM = np.array([0, 35, 60])  # inside the head: the texture is the face as seen from there


class Layout:
    def __init__(self, generator: Generator) -> None:
        self._template, self._model = generator.template, generator.face_model
        self.triangles = generator.triangles.cpu().numpy()
        self.expression_names = load_head_model().expression_names
        self.has_landmarks = self._template.corresponds  # as its first 68 vertices

    @cached_property
    def uv(self) -> np.ndarray:
        """(V, 2) from 0 to 1, rightward and downward, and symmetric.

        The coarsest level is laid flat and then subdivided, since the finest would overlap under the nose and lips.
        """
        coarse = self._template.rest[: self._template.graph(0).vertex_count]
        if self.has_landmarks:
            coarse = coarse + 0.15 * coarse.new_tensor(self.morphs["jawOpen"][: len(coarse)])
        rays = coarse.cpu().numpy() - _CENTRE_MM
        sideways = np.linalg.norm(rays[:, :2], axis=1, keepdims=True).clip(1e-6)
        flat = rays[:, :2] / sideways * np.sin(0.75 * np.arctan2(sideways, -rays[:, 2:]))  # the middle gets most
        flat[:, 1] -= (flat[:, 1].min() + flat[:, 1].max()) / 2
        flat = 0.5 + 0.49 * flat / abs(flat).max(0)
        return self._template.subdivide(coarse.new_tensor(flat[None]), 0, LEVELS)[0].cpu().numpy()

    @cached_property
    def morphs(self) -> dict[str, np.ndarray]:
        """Each expression's offsets (V, 3) on the face template, at full strength."""
        each = torch.eye(len(self._model.basis), device=self._model.basis.device)[-EXPRESSION_COUNT:]
        return dict(zip(self.expression_names, (self._model(each) - self._model.average()).cpu().numpy(), strict=True))
