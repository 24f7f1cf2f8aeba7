"""One photo in, a 3D face out. Importing this package loads nothing heavy."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from facegan.errors import InputError
    from facegan.inference.face import Face
    from facegan.inference.reconstructor import Reconstructor
    from facegan.landmarks.protocol import Landmarker, Sighting
    from facegan.tracking import Tracker

__all__ = ["Face", "InputError", "Landmarker", "Reconstructor", "Sighting", "Tracker"]
_HOMES = {
    "Face": "inference.face",
    "InputError": "errors",
    "Landmarker": "landmarks.protocol",
    "Reconstructor": "inference.reconstructor",
    "Sighting": "landmarks.protocol",
    "Tracker": "tracking",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'facegan' has no attribute {name!r}")
    return getattr(import_module(f"facegan.{_HOMES[name]}"), name)
