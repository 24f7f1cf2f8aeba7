"""A list that is kept in a temporary file, for what is gathered about every frame of a long video."""

import os
import pickle
import tempfile
import weakref
from array import array
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from typing import IO, Any

_CACHED_ITEMS = 128


class Spool[Item]:
    """It takes eight bytes of memory for each item. An item that is changed must be assigned again.

    The file has no name, so it holds only what this process put there, and goes when the process ends.
    """

    def __init__(self, items: Iterable[Item] = ()) -> None:
        self._file, self._offsets = tempfile.TemporaryFile(), array("q")  # noqa: SIM115
        self._read = lru_cache(_CACHED_ITEMS)(partial(_read, self._file))
        weakref.finalize(self, self._file.close)
        for item in items:
            self.append(item)

    def __len__(self) -> int:
        return len(self._offsets)

    def __iter__(self) -> Iterator[Item]:
        yield from map(self._read, self._offsets)  # a generator keeps the spool, and so its file, alive

    def __getitem__(self, index: int) -> Item:
        return self._read(self._offsets[index])

    def __setitem__(self, index: int, item: Item) -> None:
        self._offsets[index] = self._write(item)

    def append(self, item: Item) -> None:
        self._offsets.append(self._write(item))

    def _write(self, item: Item) -> int:
        offset = self._file.seek(0, os.SEEK_END)
        pickle.dump(item, self._file)
        return offset


def _read(file: IO[bytes], offset: int) -> Any:
    file.seek(offset)
    return pickle.load(file)
