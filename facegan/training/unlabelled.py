"""`data=unlabelled`: a folder of photos and videos, which a trained model labels for itself."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from rich.progress import track

from facegan.data.sample import Sample
from facegan.data.splits import digest, trainable_splits
from facegan.errors import InputError
from facegan.inference.face import Face
from facegan.inference.fusion import strangers
from facegan.inference.reconstructor import Reconstructor
from facegan.inference.view_selection import MAX_VIEWS, views_by_person
from facegan.io.folders import visible
from facegan.io.images import PHOTO_SUFFIXES, as_rgb
from facegan.io.suffixes import VIDEO_SUFFIXES
from facegan.training.self_labels import label_views

MAX_FILES = 10_000  # each view takes 450 kB of memory
_MOST_ERROR_MM = 7  # a face that the model is less sure of than this teaches it nothing


class UnlabelledPeople:
    """One split of the people in a folder. A tenth of them validate, and the rest train.

    Args:
        root: The photos in each of its subfolders are of one person. Each other photo is a person of its own, and so
            is each face that is tracked in a video.
        teacher: The checkpoint that labels them.
        split: train or validation.

    Attributes:
        skipped: A line for each file that was left out, which says why.
    """

    truth = "fitted"
    endless = False

    def __init__(self, root: str | Path | None, teacher: str | Path | None, split: str) -> None:
        if not root or not (folder := Path(root).expanduser()).is_dir():
            raise InputError(f"data.root={root} must be a folder of photos or videos")
        if not teacher:
            raise InputError("data=unlabelled needs init=, the model that labels it")
        if split not in ("train", "validation"):
            raise InputError("data=unlabelled has no truth to score against; use data=profiles or data=aflw2000")
        self._teacher, self.skipped = teacher, list[str]()
        groups = _groups(folder)
        splits = trainable_splits(groups, {})
        # With one file or folder there is nothing to hold out, and validation only shows that training runs.
        validates = [name for name in groups if splits[name] == "validation"]
        chosen = (validates or list(groups)) if split == "validation" else [n for n in groups if n not in validates]
        self._files = [path for name in chosen for path in groups[name]]
        self._samples = [
            sample
            for name in track(chosen, f"Labelling the {split} split", transient=True)
            for number, views in enumerate(self._people(groups[name]))
            for sample in label_views(views, f"{name}#{number}")
        ]
        if not self._samples:
            raise InputError(f"no clear face in the {split} split of {folder}: {'; '.join(self.skipped[:3])}")

    def __getstate__(self) -> dict:
        return {name: value for name, value in vars(self).items() if name != "_model"}  # workers don't need it

    def __len__(self) -> int:
        return len(self._samples)

    def __getitem__(self, index: int) -> Sample:
        return self._samples[index]

    def fingerprints(self) -> list[set[int]]:
        return [{digest(path.read_bytes())} for path in self._files if path.suffix.lower() in PHOTO_SUFFIXES]

    @cached_property
    def _model(self) -> Reconstructor:
        model = Reconstructor.from_pretrained(self._teacher)
        model.estimator.layout.require_template("labelling photos")
        return model

    def _people(self, files: list[Path]) -> Iterator[list[Face]]:
        """The views of each person in one video, or in one person's photos."""
        for start in range(0, len(files), MAX_VIEWS):
            found = {path: people for path in files[start : start + MAX_VIEWS] if (people := self._read(path))}
            if files[0].suffix.lower() in VIDEO_SUFFIXES:
                yield from found.get(files[0], ())
                continue
            faces = [people[0][0] for people in found.values()]
            apart = strangers(faces)
            yield from ([face] for face, is_stranger in zip(faces, apart, strict=True) if is_stranger)
            if faces:
                yield [face for face, is_stranger in zip(faces, apart, strict=True) if not is_stranger]

    def _read(self, path: Path) -> list[list[Face]]:
        try:
            if path.suffix.lower() in VIDEO_SUFFIXES:
                people = views_by_person(self._model.video(path, smooth=False))
            else:  # without its EXIF data the camera is aimed at the face, as a sample's must be
                people = [self._model(as_rgb(path))[:1]]
        except InputError as error:
            self.skipped.append(str(error))
            return []
        people = [clear for views in people if (clear := [face for face in views if face.error_mm < _MOST_ERROR_MM])]
        if not people:
            self.skipped.append(f"{path}: no clear face")
        return people


def _groups(root: Path) -> dict[str, list[Path]]:
    """By name: each video, each photo directly in `root`, and the photos of each folder below it."""
    groups, folders, count = defaultdict(list), [root], 0
    for folder in folders:
        for path in visible(folder):
            if path.is_dir():
                folders.append(path)
            elif path.suffix.lower() in (*PHOTO_SUFFIXES, *VIDEO_SUFFIXES):
                is_grouped = folder != root and path.suffix.lower() in PHOTO_SUFFIXES
                groups[(folder if is_grouped else path).relative_to(root).as_posix()].append(path)
                if (count := count + 1) > MAX_FILES:
                    raise InputError(f"{root} has more than {MAX_FILES:,} photos and videos; give a part of them")
    if not groups:
        raise InputError(f"{root} holds no photos or videos")
    return groups
