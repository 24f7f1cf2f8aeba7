"""A generator run by ONNX Runtime. Unless its graph has to be compiled, nothing here imports torch."""

import sys
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from onnxruntime import InferenceSession

from facegan.errors import InputError
from facegan.inference.compiled_model import CompiledModel, Reference, stored_tensors
from facegan.inference.layout import Layout
from facegan.io.cache import cache_key, cached_file, code_key
from facegan.io.onnx_session import open_session
from facegan.networks.weights_file import SHIPPED, weights_file

if TYPE_CHECKING:
    from facegan.networks.generator import Generator


def compiled_key(weights: Path) -> str:
    """The key of a checkpoint file's graphs: its content, and the code that builds them."""
    return cache_key(weights, code_key("facegan.inference.compiler"))


def shipped_graphs_file(name: str) -> Path:
    """The `CompiledModel` that comes with the shipped model `name`. `make graphs` writes it."""
    return weights_file(name).with_suffix(".graphs.safetensors")


class CompiledEngine:
    device = "cpu"

    def __init__(self, checkpoint: str | Path) -> None:
        self._weights = weights_file(checkpoint)
        self._checkpoint = checkpoint if checkpoint in SHIPPED else self._weights.resolve()
        self._generator: Generator | None = None
        self._model = model = _compiled(self._checkpoint)
        self.image_size, self.can_see = model.image_size, "locator" in model.graphs
        self.has_encoder = bool(model.encoder)
        self._tensors = stored_tensors(self._weights, model.encoder)
        shared = {name: one.read(self._tensors) for name, one in model.layout.items() if isinstance(one, Reference)}
        self.layout = Layout(**{**model.layout, **shared})
        self._faces = self._open("faces")

    def __reduce__(self) -> tuple[type[CompiledEngine], tuple[str | Path]]:
        return CompiledEngine, (self._checkpoint,)  # a session can't be pickled, so it is opened again

    def in_torch(self) -> Generator:
        from facegan.networks.checkpoint import Checkpoint

        self._generator = self._generator or Checkpoint.load(self._weights).generator
        return self._generator

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        return _run_each(self._faces, inputs)

    def locate(self, *inputs: np.ndarray) -> list[np.ndarray]:
        return _run_each(self._locator, inputs)

    @cached_property
    def _locator(self) -> InferenceSession:
        return self._open("locator")

    def _open(self, graph: str) -> InferenceSession:
        weights = {name: reference.read(self._tensors) for name, reference in self._model.weights[graph].items()}
        return open_session(self._model.graphs[graph], weights)


def _compiled(checkpoint: str | Path) -> CompiledModel:
    """The shipped graphs, if they were made from these weights and this code; or else the cache's."""
    weights = weights_file(checkpoint)
    if not weights.is_file():
        raise InputError(f"{weights}: no such checkpoint file")
    key = compiled_key(weights)
    has_graphs = checkpoint in SHIPPED and shipped_graphs_file(str(checkpoint)).is_file()
    if has_graphs and (shipped := CompiledModel.load(shipped_graphs_file(str(checkpoint)))).key == key:
        return shipped

    def write(path: Path) -> None:
        from facegan.inference.compiler import compile_checkpoint

        print("Compiling the model for the CPU (up to a minute or two, once)", file=sys.stderr)
        compile_checkpoint(weights, key).save(path)

    return CompiledModel.load(cached_file("compiled", key, write))


def _run_each(session: InferenceSession, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The graphs take one face, since a CPU gains nothing from more."""
    names, faces = [source.name for source in session.get_inputs()], zip(*inputs, strict=True)
    each = [session.run(None, {name: part[None] for name, part in zip(names, face, strict=True)}) for face in faces]
    return [np.concatenate(parts) for parts in zip(*each, strict=True)]
