"""A folder of numbered images, read as a video."""

import math
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from facegan.errors import InputError
from facegan.io.folders import numbered_files
from facegan.io.images import PHOTO_SUFFIXES, read_image
from facegan.io.video import Frame, Video, frame_rate


class FrameFolder(Video):
    """The images in the order of their numbers, one frame each, at `fps` frames a second."""

    def __init__(self, path: str | Path, start: float = 0, end: float | None = None, fps: float | None = None) -> None:
        self.path, self.start, self.end = Path(path).expanduser(), start, math.inf if end is None else end
        self._require_span()
        self.rate, self.metadata, self._files = frame_rate(fps), {}, numbered_files(self.path, PHOTO_SUFFIXES)
        if not self._files:
            raise InputError(f"{self.path} is not a folder of frames: its images must be named alike, but for a number")
        self._select(np.arange(len(self._files)) * self.rate.denominator / self.rate.numerator)

    def frames(self, wanted: Callable[[int], bool] = lambda number: True) -> Iterator[Frame]:
        first_number, size = round(self._times[0] * self.rate), None
        for number, time in enumerate(self._times.tolist(), first_number):
            if wanted(number):
                image = read_image(self._files[number])
                if image.shape != (size := size or image.shape):
                    raise InputError(f"{self._files[number]} differs in size from the frames before it")
                yield Frame(number, time, image)

    def sound_for(self, target: Any) -> Generator[Any]:
        yield from ()


def open_video(
    video: str | Path | Video, start: float = 0, end: float | None = None, fps: float | None = None
) -> Video:
    """That span of a video file, or of a folder of frames at `fps`. An open video is returned as it is."""
    if isinstance(video, Video):
        return video
    return FrameFolder(video, start, end, fps) if Path(video).expanduser().is_dir() else Video(video, start, end)
