"""The data sets that `data=` can name."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from facegan.data.aflw2000 import AFLW2000
from facegan.data.folder import PhotoFolder
from facegan.data.ict_faces import IctRenders
from facegan.data.render_pool import RenderPool
from facegan.data.sample import PhotoSet
from facegan.data.synthetic import SyntheticFaces
from facegan.errors import InputError, require_one_of, require_within
from facegan.facemodel.face import FaceModel


@dataclass
class DataSettings:
    name: str
    root: str | None = None
    render_size: int = 0  # pixels, for rendered data
    renders: int = 0  # how many to train on, for data that is rendered once and kept

    def __post_init__(self) -> None:
        require_one_of("data.name", self.name, _READERS)

    def open(self, split: str, model: FaceModel | None = None) -> PhotoSet:
        """`model` is fitted where a set has only landmarks; by default the embedded one is."""
        return _READERS[self.name](self, split, model)

    def face_model(self) -> FaceModel:
        """The one that a new generator is built on."""
        if self.name == "ict":
            return FaceModel.of_head(IctRenders(self.folder(), "train", self.render_size).head)
        return FaceModel.embedded()

    def folder(self) -> Path:
        if not self.root:
            raise InputError(f"data={self.name} needs data.root=FOLDER")
        return Path(self.root).expanduser()


def _synthetic(data: DataSettings, split: str, _: object) -> PhotoSet:
    require_within("data.render_size", data.render_size, 32, 2048)
    if data.root:
        raise InputError(f"data=synthetic reads no folder; say what data.root={data.root} holds, as in data=aflw2000")
    return SyntheticFaces(split, data.render_size)


def _ict(data: DataSettings, split: str, _: object) -> PhotoSet:
    require_within("data.render_size", data.render_size, 32, 2048)
    require_within("data.renders", data.renders, 1, 10**7)
    return RenderPool(data.folder(), split, data.render_size, data.renders)


_READERS: dict[str, Callable[[DataSettings, str, FaceModel | None], PhotoSet]] = {
    "synthetic": _synthetic,
    "aflw2000": lambda data, split, model: AFLW2000(data.folder(), split, model),
    "ict": _ict,
    "folder": lambda data, split, _: PhotoFolder(data.folder(), split),
}
