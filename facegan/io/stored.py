"""The container for weights, models and caches: safetensors with a versioned JSON header."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from facegan.errors import InputError
from facegan.io.atomic import write_atomically


@dataclass(frozen=True)
class StoredFormat:
    """One kind of file. Reading raises `InputError` for a file that is missing, damaged, or of another kind."""

    kind: str
    version: int  # the one written; readers take every earlier one too

    def write(self, path: Path, arrays: Mapping[str, np.ndarray], header: Mapping[str, Any]) -> None:
        """Write `arrays` atomically, with `header` as JSON."""
        text = json.dumps({**header, "kind": self.kind, "format_version": self.version})
        contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
        write_atomically(path, save(contiguous, metadata={"facegan": text}))

    def read(self, path: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """The arrays by name, and the header."""
        file, header = self._open(path)
        with file:
            return {name: file.get_tensor(name) for name in file.keys()}, header  # noqa: SIM118

    def open_rows(self, path: Path) -> RowReader:
        """Open a file that is too large to hold in memory, to read it a row at a time."""
        return RowReader(self, path, self._open(path)[0])

    def _open(self, path: Path) -> tuple[Any, dict[str, Any]]:
        if not path.is_file():
            raise InputError(f"{path}: no such {self.kind} file")
        try:
            file = safe_open(path, framework="numpy")
            header = json.loads((file.metadata() or {}).get("facegan", "{}"))
        except (SafetensorError, json.JSONDecodeError) as error:
            raise InputError(f"{path} is damaged, or is not a facegan {self.kind} file ({error})") from error
        self._check(path, header)
        return file, header

    def _check(self, path: Path, header: Mapping[str, Any]) -> None:
        if header.get("kind") != self.kind:
            raise InputError(f"{path} is not a facegan {self.kind} file")
        if header.get("format_version") not in range(1, self.version + 1):
            raise InputError(
                f"{path} has {self.kind} format {header.get('format_version')}, "
                f"and this facegan reads up to format {self.version}; upgrade facegan"
            )


@dataclass(frozen=True)
class RowReader:
    """An open file. When it is pickled for another process, that process opens the file again."""

    stored_format: StoredFormat
    path: Path
    file: Any

    def __call__(self, row: int) -> dict[str, np.ndarray]:
        """That row of every array, by name."""
        return {name: self.file.get_slice(name)[row : row + 1][0] for name in self.file.keys()}  # noqa: SIM118

    def __reduce__(self) -> tuple[Callable[[Path], RowReader], tuple[Path]]:
        return self.stored_format.open_rows, (self.path,)
