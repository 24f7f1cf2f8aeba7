"""A generator's ONNX graphs as a file. It holds no weights, only where each one is in the checkpoint."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors.numpy import load_file

from facegan.io.stored import StoredFormat
from facegan.networks.weights_file import hub_file

_FORMAT = StoredFormat("compiled model", 3)
_LEAST_SHARED_VALUES = 16


class Reference(NamedTuple):
    """The leading `shape` of the stored tensor `name`."""

    name: str
    shape: tuple[int, ...]

    def read(self, tensors: Mapping[str, np.ndarray]) -> np.ndarray:
        return tensors[self.name][tuple(map(slice, self.shape))]

    @classmethod
    def find(cls, array: np.ndarray, tensors: Mapping[str, np.ndarray]) -> Reference | None:
        """Where `tensors` hold the values of `array`, if they do."""
        if array.dtype != np.float32 or array.size < _LEAST_SHARED_VALUES:
            return None
        alike = (name for name, own in tensors.items() if own.ndim == array.ndim and own.flat[0] == array.flat[0])
        references = (cls(name, array.shape) for name in alike)
        return next((one for one in references if np.array_equal(one.read(tensors), array)), None)


@dataclass(frozen=True)
class CompiledModel:
    graphs: dict[str, bytes]  # by name
    weights: dict[str, dict[str, Reference]]  # for each graph, its external initializers by name
    layout: dict[str, Any]  # the fields of a `Layout`; an array may be a `Reference`
    image_size: int
    encoder: str | None  # the Hugging Face repository of a frozen encoder
    key: str  # of the weights and the code that it was made from

    def save(self, path: Path) -> None:
        graphs = {name: np.frombuffer(graph, np.uint8) for name, graph in self.graphs.items()}
        arrays = {name: value for name, value in self.layout.items() if isinstance(value, np.ndarray)}
        shared = {name: value for name, value in self.layout.items() if isinstance(value, Reference)}
        plain = {name: value for name, value in self.layout.items() if name not in arrays | shared}
        header = {**vars(self), "graphs": list(graphs), "layout": plain, "shared": shared}
        np.savez_compressed(packed := io.BytesIO(), **graphs | arrays)  # type: ignore[arg-type]
        _FORMAT.write(path, {"packed": np.frombuffer(packed.getvalue(), np.uint8)}, header)

    @classmethod
    def load(cls, path: Path) -> CompiledModel:
        def references(entries: dict[str, list]) -> dict[str, Reference]:
            return {name: Reference(source, tuple(shape)) for name, (source, shape) in entries.items()}

        stored, header = _FORMAT.read(path)
        arrays = dict(np.load(io.BytesIO(stored["packed"].tobytes())))
        graphs = {name: arrays.pop(name).tobytes() for name in header["graphs"]}
        weights = {graph: references(entries) for graph, entries in header["weights"].items()}
        layout = arrays | header["layout"] | references(header["shared"])
        return cls(graphs, weights, layout, header["image_size"], header["encoder"], header["key"])


def stored_tensors(weights: Path, encoder: str | None) -> dict[str, np.ndarray]:
    """What a `Reference` may name: the tensors of the checkpoint file `weights`, and those of its frozen encoder."""
    tensors = load_file(weights) | (load_file(hub_file(encoder)) if encoder else {})
    return {name: tensor for name, tensor in tensors.items() if tensor.size}
