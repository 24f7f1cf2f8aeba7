"""What runs a generator: torch on any device, or a compiled graph on the CPU. Importing this loads neither."""

import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, runtime_checkable

import numpy as np

from facegan.errors import InputError
from facegan.inference.layout import Layout
from facegan.networks.weights_file import RELEASE

if TYPE_CHECKING:
    from facegan.networks.generator import Generator


@runtime_checkable
class Engine(Protocol):
    image_size: int
    can_see: bool  # whether the generator has a locator, and so can correct its landmarks
    device: str
    layout: Layout

    def in_torch(self) -> "Generator": ...

    def __call__(self, crops: np.ndarray, landmarks: np.ndarray, errors_mm: np.ndarray) -> list[np.ndarray]:
        """The inputs of `networks.portable.Portable` -> its outputs."""
        ...


def open_engine(checkpoint: str | Path, device: str, compiled: bool | None) -> Engine:
    """By default only the shipped model is compiled, since that pays for a model that is used again and again."""
    # Asking torch for a GPU would cost more than all the rest of a start, so its driver's tool is looked for first.
    if device == "auto" and (compiled or not shutil.which("nvidia-smi")):
        device = "cpu"
    if device != "cpu":
        from facegan.networks.hardware import choose_device

        device = str(choose_device("device", device))
    if compiled and device != "cpu":
        raise InputError(f"a compiled model runs on the CPU, not on device={device}")
    if compiled or (compiled is None and checkpoint == RELEASE and device == "cpu"):
        from facegan.inference.compiled_engine import CompiledEngine

        return CompiledEngine(checkpoint)
    from facegan.inference.torch_engine import TorchEngine

    return TorchEngine.load(checkpoint, device)
