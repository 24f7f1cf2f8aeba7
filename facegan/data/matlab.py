"""MATLAB files, with one line for whatever is wrong with them."""

import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from scipy.io.matlab import MatReadError, loadmat

from facegan.errors import InputError


def read_fields(path: str | Path, names: Sequence[str]) -> list[Any]:
    try:
        fields = loadmat(str(path), variable_names=names)
    except (MatReadError, OSError, ValueError, IndexError, TypeError, NotImplementedError, zlib.error) as error:
        raise InputError(f"{path} can't be read as a MATLAB file ({error})") from error
    if lacking := [name for name in names if name not in fields]:
        raise InputError(f"{path} has no {lacking[0]!r}")
    return [fields[name] for name in names]
