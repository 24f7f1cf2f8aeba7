"""Starting a command quickly."""

import atexit
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager


def limit_library_threads() -> None:
    """Call it before NumPy and OpenCV are imported. Worker processes inherit it.

    Inputs, and a video's stages, run side by side, so the libraries' own threads would spin on cores that are needed.
    """
    for variable in ("OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(variable, "1")


@contextmanager
def loading_libraries() -> Iterator[None]:
    """For imports and models that last as long as the process.

    The garbage collector would go through their million objects again and again, which is a fifth of the start.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        atexit.register(_unfreeze_triton)


def _unfreeze_triton() -> None:
    """Triton, which torch may import, prints every object that isn't freed at exit as a leak."""
    if "triton" in sys.modules:
        gc.unfreeze()
