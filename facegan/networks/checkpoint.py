"""A trained generator as one safetensors file, with a record of the photos that it trained on."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from facegan.errors import InputError
from facegan.facemodel.face import FaceModel
from facegan.io.stored import StoredFormat
from facegan.networks.generator import Generator, GeneratorSettings
from facegan.networks.weights_file import weights_file

_FORMAT = StoredFormat("checkpoint", 3)


@dataclass(frozen=True)
class Checkpoint:
    generator: Generator
    trained_on: frozenset[int]  # fingerprints of photos, those of the checkpoint it started from included

    def save(self, path: Path) -> None:
        write_weights(path, self.generator.state_dict(), asdict(self.generator.settings), sorted(self.trained_on))

    @classmethod
    def load(cls, path: str | Path) -> Checkpoint:
        """`path` is the file, its run's folder, or `release`. The generator is on the CPU, in evaluation mode."""
        path = weights_file(path)
        arrays, header = _FORMAT.read(path)
        arrays = {
            current_name(name): array.astype(np.float32) if array.dtype == np.float16 else array
            for name, array in arrays.items()
        }
        try:
            trained_on = frozenset(arrays.pop("trained_on").tolist())
            face_model = FaceModel(arrays, prefix="face_model.")
            generator = Generator(GeneratorSettings(**header["generator"]), face_model)
            generator.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})
        except (KeyError, TypeError, RuntimeError, InputError) as error:
            raise InputError(f"{path} doesn't hold the generator that its header describes: {error}") from error
        return cls(generator.eval(), trained_on)


def write_weights(
    path: Path, weights: Mapping[str, torch.Tensor], settings: Mapping[str, Any], trained_on: list[int]
) -> None:
    """Writes a checkpoint from a generator's state dict, its settings and the fingerprints of its training photos."""
    arrays = {name: _compact(tensor.cpu().numpy()) for name, tensor in weights.items()}
    _FORMAT.write(path, arrays | {"trained_on": np.array(trained_on, np.int64)}, {"generator": settings})


def current_name(weight: str) -> str:
    """The name that a generator's weight has now, from the one that formats 1 and 2 gave it."""
    return re.sub(r"^referee\.", "fusion.", weight)


def _compact(array: np.ndarray) -> np.ndarray:
    """In half precision if that loses nothing, as for the face model's modes."""
    with np.errstate(over="ignore"):
        return (
            array.astype(np.float16)
            if array.dtype == np.float32 and (array.astype(np.float16) == array).all()
            else array
        )
