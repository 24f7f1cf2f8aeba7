"""Rendered portraits of the head model that blends ICT-FaceKit with the embedded one."""

from pathlib import Path

import numpy as np

from facegan.data.sample import Sample
from facegan.data.splits import digest
from facegan.data.synthetic import as_sample
from facegan.facemodel.head import HeadModel, load_head_model
from facegan.facemodel.ict.blend import blend_with_facekit
from facegan.facemodel.ict.reader import find_folder
from facegan.facemodel.render.portrait import PLAIN, Realism, render_portrait
from facegan.io.cache import cache_key, cached_file, code_key

_TURNED_SHARE = 0.9  # more than in candid photos, since profiles are where a landmarker needs help
_REALISTIC_TURNED_SHARE = 0.65  # these renders teach shape, which is hardest from the front
_CREDIT = "Derived from ICT-FaceKit (USC ICT, MIT) and the embedded head model"


class IctRenders:
    """A seeded stream of people, which shares none with a stream of another name.

    Args:
        root: ICT-FaceKit's FaceXModel folder.
        stream: a name, such as a split's.
        size: the pictures' side in pixels.
        skins: a folder of frontal portraits. With it the renders are realistic ones: they have that skin, soft light
            and a pinhole camera.
    """

    def __init__(self, root: Path, stream: str, size: int, skins: Path | None = None) -> None:
        self.head_file, self.stream, self.size = _blended_head_file(find_folder(root)), stream, size
        self.realism = _realism(skins, self.head) if skins else PLAIN
        self._turned_share = _REALISTIC_TURNED_SHARE if skins else _TURNED_SHARE

    @property
    def head(self) -> HeadModel:
        return load_head_model(self.head_file)

    def __getitem__(self, index: int) -> Sample:
        random = np.random.default_rng([digest(f"ict/{self.stream}"), index])
        portrait = render_portrait(self.head, random, self.size, self._turned_share, realism=self.realism)
        return as_sample(f"{self.stream}_{index:04d}", portrait)


def _realism(skins: Path, head: HeadModel) -> Realism:
    from facegan.data.skins import skin_maps  # it loads the landmarker

    return Realism(
        skin_maps(skins, head),
        skin_share=0.85,
        soft_light_share=0.8,
        plain_background_share=0.35,
        neutral_share=0.22,
        practised_share=0.27,
        clear_share=0.4,
        perspective=True,
        bumps_mm=0.6,
        lens_blur_px=0.9,
    )


def _blended_head_file(folder: Path) -> Path:
    key = cache_key(sorted(folder.glob("*.obj")), code_key("facegan.facemodel.ict.blend"))
    return cached_file("heads", key, lambda path: blend_with_facekit(folder).save(path, _CREDIT))
