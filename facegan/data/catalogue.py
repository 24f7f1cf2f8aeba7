"""The data sets that `data=` can name."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from facegan.data.aflw2000 import AFLW2000
from facegan.data.florence import Florence, FlorenceVideos
from facegan.data.folder import PhotoFolder
from facegan.data.ict_faces import IctRenders
from facegan.data.large_poses import LargePoses
from facegan.data.render_pool import RenderPool
from facegan.data.sample import PhotoSet, Sample
from facegan.data.scans import Scans
from facegan.data.splits import digest
from facegan.data.synthetic import SyntheticFaces
from facegan.errors import InputError, require_one_of, require_within
from facegan.facemodel.face import FaceModel


@dataclass
class DataSettings:
    """A built-in data set: the `data.*` settings. `name` is one of those that `data=` takes."""

    name: str
    root: str | None = None
    render_size: int = 0  # pixels, for rendered data
    renders: int = 0  # how many to train on, for data that is rendered once and kept
    skins: str | None = None  # a folder of frontal portraits, which makes ICT's renders realistic ones
    encoder: str | None = None  # a frozen encoder, whose features are then kept with those renders
    crop_size: int = 0  # pixels, of the crops that it sees
    basel: str | None = None  # the Basel Face Model's folder
    protocol: str = "rendered"  # Florence's

    def __post_init__(self) -> None:
        require_one_of("data.name", self.name, _READERS)
        require_one_of("data.protocol", self.protocol, ("rendered", "video"))

    def open(self, split: str, model: FaceModel | None = None, scoring: bool = False) -> PhotoSet:
        """`model`, by default the embedded one, is fitted to landmarks and laid on meshes.

        For `scoring`, meshes keep their own topology. Files that can't be used are named on the error stream.
        """
        photos = _READERS[self.name](self, split, model or FaceModel.embedded(), scoring)
        return _reported(photos, split, self.name)

    def face_model(self) -> FaceModel:
        """The one that a new generator is built on."""
        if self.name == "ict":
            return FaceModel.of_head(IctRenders(self.folder(), "train", self.render_size).head)
        return FaceModel.embedded()

    def folder(self) -> Path:
        if not self.root:
            raise InputError(f"data={self.name} needs data.root=FOLDER")
        return Path(self.root).expanduser()

    def basel_folder(self) -> Path | None:
        return Path(self.basel).expanduser() if self.basel else None

    def size(self) -> int:
        require_within("data.render_size", self.render_size, 32, 2048)
        return self.render_size


class CustomData(DataSettings):
    """A user's data set. `factory(split=...)` returns the `Dataset` of `Sample`s of one split."""

    def __init__(self, name: str, factory: Callable[..., Any]) -> None:
        self.name, self.factory = name, factory

    def open(self, split: str, model: FaceModel | None = None, scoring: bool = False) -> PhotoSet:
        return _reported(as_photo_set(self.factory(split=split), split), split, self.name)


def _reported(photos: PhotoSet, split: str, name: str) -> PhotoSet:
    if photos.skipped:
        heading = f"Skipped {len(photos.skipped)} in the {split} split of data={name}:"
        print(heading, *photos.skipped, sep="\n  ", file=sys.stderr)
    return photos


def as_photo_set(source: Any, split: str, model: FaceModel | None = None) -> PhotoSet:
    """One split of `source`, which is `DataSettings`, or already that split as a `Dataset` of `Sample`s."""
    return source.open(split, model) if isinstance(source, DataSettings) else _DatasetPhotos(source, split)


class _DatasetPhotos:
    """A `Dataset` of `Sample`s, with defaults for the parts of `PhotoSet` that it lacks."""

    def __init__(self, dataset: Any, split: str) -> None:
        self.dataset, self.name = dataset, f"{type(dataset).__name__}/{split}"
        self.truth: str = getattr(dataset, "truth", "exact")
        self.endless: bool = getattr(dataset, "endless", False)
        self.skipped: Sequence[str] = getattr(dataset, "skipped", ())
        if not len(dataset):
            raise InputError(f"{type(dataset).__name__} has no sample in the {split} split")

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, index: int) -> Sample:
        sample = self.dataset[index]
        if not isinstance(sample, Sample):
            raise InputError(f"{self.name} must give facegan.data.sample.Sample, not {type(sample).__name__}")
        return sample

    def fingerprints(self) -> list[set[int]]:
        return self.dataset.fingerprints() if hasattr(self.dataset, "fingerprints") else [{digest(self.name)}]


def _synthetic(data: DataSettings, split: str, *_: object) -> PhotoSet:
    if data.root:
        raise InputError(f"data=synthetic reads no folder; say what data.root={data.root} holds, as in data=aflw2000")
    return SyntheticFaces(split, data.size())


def _ict(data: DataSettings, split: str, *_: object) -> PhotoSet:
    require_within("data.renders", data.renders, 1, 10**7)
    skins = Path(data.skins).expanduser() if data.skins else None
    return RenderPool(data.folder(), split, data.size(), data.renders, skins, data.encoder, data.crop_size)


def _florence(data: DataSettings, split: str, model: FaceModel, scoring: bool) -> PhotoSet:
    if data.protocol == "rendered":
        return Florence(data.folder(), split, model, data.size(), scoring)
    if not scoring:
        raise InputError("data.protocol=video can be scored, but not trained on")
    return FlorenceVideos(data.folder(), split, model, data.size())


def _profiles(*_: object) -> PhotoSet:
    raise InputError("data=profiles can be scored, but not trained on")  # evaluation opens it as `RealPeople`


_READERS: dict[str, Callable[[DataSettings, str, FaceModel, bool], PhotoSet]] = {
    "synthetic": _synthetic,
    "ict": _ict,
    "aflw2000": lambda data, split, model, _: AFLW2000(data.folder(), split, model, data.basel_folder()),
    "300w_lp": lambda data, split, model, _: LargePoses(data.folder(), split, model, data.basel_folder()),
    "folder": lambda data, split, model, scoring: PhotoFolder(data.folder(), split, model, scoring),
    "scans": lambda data, split, model, scoring: Scans(data.folder(), split, model, data.size(), scoring),
    "florence": _florence,
    "profiles": _profiles,
}
