"""The data sets that `data=` can name."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from facegan.data.aflw2000 import AFLW2000
from facegan.data.sample import PhotoSet
from facegan.data.synthetic import SyntheticFaces
from facegan.errors import InputError, require_one_of, require_within


@dataclass
class DataSettings:
    name: str
    root: str | None = None
    render_size: int = 0  # pixels, for rendered data

    def __post_init__(self) -> None:
        require_one_of("data.name", self.name, _READERS)

    def open(self, split: str) -> PhotoSet:
        return _READERS[self.name](self, split)

    def folder(self) -> Path:
        if not self.root:
            raise InputError(f"data={self.name} needs data.root=FOLDER")
        return Path(self.root).expanduser()


def _synthetic(data: DataSettings, split: str) -> PhotoSet:
    require_within("data.render_size", data.render_size, 32, 2048)
    if data.root:
        raise InputError(f"data=synthetic reads no folder; say what data.root={data.root} holds, as in data=aflw2000")
    return SyntheticFaces(split, data.render_size)


_READERS: dict[str, Callable[[DataSettings, str], PhotoSet]] = {
    "synthetic": _synthetic,
    "aflw2000": lambda data, split: AFLW2000(data.folder(), split),
}
