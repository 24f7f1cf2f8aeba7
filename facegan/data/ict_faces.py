"""Rendered portraits of the head model that blends ICT-FaceKit with the embedded one."""

from pathlib import Path

import numpy as np

from facegan.data.sample import Sample
from facegan.data.splits import digest
from facegan.data.synthetic import as_sample
from facegan.facemodel import ict
from facegan.facemodel.head import HEAD_FILE, HeadModel, load_head_model
from facegan.facemodel.ict.blend import blend_with_facekit
from facegan.facemodel.ict.reader import find_folder
from facegan.facemodel.render.portrait import render_portrait
from facegan.io.cache import cache_folder

_TURNED_SHARE = 0.9  # more than in candid photos, since profiles are where a landmarker needs help


class IctRenders:
    """A seeded stream of people, which shares none with a stream of another name."""

    def __init__(self, root: Path, stream: str, size: int) -> None:
        self.head_file, self.stream, self.size = _blended_head_file(find_folder(root)), stream, size

    @property
    def head(self) -> HeadModel:
        return load_head_model(self.head_file)

    def __getitem__(self, index: int) -> Sample:
        random = np.random.default_rng([digest(f"ict/{self.stream}"), index])
        return as_sample(f"{self.stream}_{index:04d}", render_portrait(self.head, random, self.size, _TURNED_SHARE))


def _blended_head_file(folder: Path) -> Path:
    """Made once. It is named by what it was made from, so any change to those makes a new one."""
    sources = [*sorted(folder.glob("*.obj")), HEAD_FILE, *sorted(Path(ict.__file__).parent.glob("*.py"))]
    path = cache_folder() / f"head-{digest(str([digest(source.read_bytes()) for source in sources])):016x}.safetensors"
    if not path.is_file():
        blend_with_facekit(folder).save(path, "Derived from ICT-FaceKit (USC ICT, MIT) and the embedded head model")
    return path
