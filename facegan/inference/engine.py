"""What runs a generator: torch on any device, or a compiled graph on the CPU. Importing this loads neither."""

import ctypes
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, runtime_checkable

import numpy as np

from facegan.errors import InputError
from facegan.inference.layout import Layout
from facegan.networks.weights_file import SHIPPED

if TYPE_CHECKING:
    from facegan.networks.generator import Generator

_CUDA_DRIVER = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"


@runtime_checkable
class Engine(Protocol):
    image_size: int
    can_see: bool  # whether the generator has a locator, and so can correct its landmarks
    has_encoder: bool  # a frozen pretrained one, which takes most of its time
    device: str
    layout: Layout

    def in_torch(self) -> Generator: ...

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        """The inputs of `networks.portable.Portable` -> its outputs, but for `vertices`."""
        ...

    def locate(self, *inputs: np.ndarray) -> list[np.ndarray]:
        """The first three of those inputs -> `networks.portable.Located`. Only if it `can_see`."""
        ...


def open_engine(checkpoint: str | Path, device: str, compiled: bool | None) -> Engine:
    """Load a checkpoint to run.

    Args:
        checkpoint: a file, its run's folder, or the name of a shipped model.
        device: auto, cpu, cuda or cuda:N.
        compiled: whether to run it in ONNX Runtime. By default only a shipped model is, on a CPU, since compiling
            pays only for a model that is used again and again.
    """
    if device == "auto" and (compiled or not _has_cuda_driver()):
        device = "cpu"
    if device != "cpu":
        from facegan.networks.hardware import choose_device

        device = str(choose_device("device", device))
    if compiled and device != "cpu":
        raise InputError(f"a compiled model runs on the CPU, not on device={device}")
    if compiled or (compiled is None and checkpoint in SHIPPED and device == "cpu"):
        from facegan.inference.compiled_engine import CompiledEngine

        return CompiledEngine(checkpoint)
    from facegan.inference.torch_engine import TorchEngine

    return TorchEngine.load(checkpoint, device)


def _has_cuda_driver() -> bool:
    """Whether torch could find a GPU. Importing torch to ask would take longer than all the rest of a start."""
    try:
        ctypes.CDLL(_CUDA_DRIVER)  # the library that torch itself loads
    except OSError:
        return False
    return True
