"""Derived arrays, in files named by what they were made from, so that any change to that makes a new one."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from types import ModuleType

import numpy as np

from facegan.data.splits import digest
from facegan.errors import InputError
from facegan.io.cache import cache_folder
from facegan.io.stored import StoredFormat

Arrays = dict[str, np.ndarray]
FORMAT = StoredFormat("derived data", 1)


def cached(kind: str, sources: bytes, make: Callable[[], Arrays]) -> Arrays:
    path = cache_path(kind, sources)
    with suppress(InputError):  # absent or damaged
        return FORMAT.read(path)[0]
    arrays = make()
    try:
        FORMAT.write(path, arrays, {})
    except OSError as error:
        raise InputError(f"can't write to {path.parent} ({error.strerror}); set FACEGAN_CACHE") from error
    return arrays


def cache_path(kind: str, sources: bytes) -> Path:
    return cache_folder() / kind / f"{digest(sources):016x}.safetensors"


def stamp(paths: Iterable[str | Path]) -> bytes:
    """Changes when any of the files does, without reading them. A copy can keep `mtime`, but never `ctime`."""
    return repr([(os.fspath(path), _state(path)) for path in paths]).encode()


def code_of(*modules: ModuleType) -> bytes:
    return b"%d" % digest(b"".join(Path(str(module.__file__)).read_bytes() for module in modules))


def _state(path: str | Path) -> tuple[int, ...]:
    try:
        status = os.stat(path)  # noqa: PTH116 (making a Path would take longer than the call)
    except OSError:
        return ()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns
