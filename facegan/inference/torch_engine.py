"""A generator run by torch."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from facegan.facemodel.face import EXPRESSION_COUNT, LEVELS
from facegan.facemodel.head import load_head_model
from facegan.inference.layout import Layout
from facegan.networks.checkpoint import Checkpoint
from facegan.networks.generator import Generator
from facegan.networks.hardware import choose_device
from facegan.networks.portable import Located, Portable, WithLocated, output_names

_CENTRE_MM = np.array([0, 35, 60])  # inside the head: the texture is the face as seen from there


class TorchEngine:
    def __init__(self, generator: Generator, device: str) -> None:
        self.device = str(choose_device("device", device))
        self.generator = generator.to(self.device).eval()
        self.image_size, self.can_see = generator.settings.image_size, bool(generator.settings.locator)
        self.has_encoder = bool(generator.settings.encoder)
        self.layout = _layout(self.generator)

    @classmethod
    def load(cls, checkpoint: str | Path, device: str) -> TorchEngine:
        return cls(Checkpoint.load(checkpoint).generator, device)

    def in_torch(self) -> Generator:
        return self.generator

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        outputs = zip(output_names(self.generator), self._run(Portable, inputs), strict=True)
        return [output.cpu().numpy() for name, output in outputs if name != "vertices"]

    def locate(self, *inputs: np.ndarray) -> list[np.ndarray]:
        return [output.cpu().numpy() for output in self._run(WithLocated, inputs)[-len(Located._fields) :]]

    @torch.inference_mode()
    def _run(self, function: type[Portable], inputs: Sequence[np.ndarray]) -> tuple[torch.Tensor, ...]:
        return function(self.generator)(*(torch.from_numpy(array).to(self.device) for array in inputs))


def _layout(generator: Generator) -> Layout:
    template, model, names = generator.template, generator.face_model, load_head_model().expression_names
    modes = model.modes().cpu().numpy()
    # The coarsest level is laid flat and then subdivided, since the finest would overlap under the nose and lips.
    coarse = template.rest[: template.graph(0).vertex_count].cpu().numpy()
    if template.corresponds:
        coarse = coarse + 0.15 * modes[names.index("jawOpen") - EXPRESSION_COUNT, : len(coarse)]
    flat = template.subdivide(template.rest.new_tensor(_laid_flat(coarse)[None]), 0, LEVELS)[0]
    tensors = (template.rest, generator.triangles, flat, model.average(), model.spread)
    rest, triangles, uv, mean, spread = (tensor.cpu().numpy() for tensor in tensors)
    return Layout(rest, triangles, uv, mean, modes, spread, names, template.corresponds, bool(generator.settings.dense))


def _laid_flat(vertices: np.ndarray) -> np.ndarray:
    """(V, 3) -> (V, 2) from 0 to 1."""
    rays = vertices - _CENTRE_MM
    sideways = np.linalg.norm(rays[:, :2], axis=1, keepdims=True).clip(1e-6)
    flat = rays[:, :2] / sideways * np.sin(0.75 * np.arctan2(sideways, -rays[:, 2:]))  # the middle gets most
    flat[:, 1] -= (flat[:, 1].min() + flat[:, 1].max()) / 2
    return 0.5 + 0.49 * flat / abs(flat).max(0)
