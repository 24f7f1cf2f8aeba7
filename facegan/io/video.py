"""Video as a viewer shows it, a frame at a time."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from facegan.errors import InputError
from facegan.io.atomic import replacing
from facegan.io.prefetch import prefetched

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".mts", ".wmv", ".mjpg", ".mjpeg")
MAX_FRAME_PIXELS = 8192 * 8192
_TICK = Fraction(1, 90_000)


class Frame(NamedTuple):
    number: int  # from the video's first frame, which is 0
    time: float  # seconds from that frame
    image: np.ndarray  # (H, W, 3) uint8 RGB


class Video:
    """The frames from `start` up to, but not including, `end`, in seconds. It can be gone through more than once."""

    def __init__(self, path: str | Path, start: float = 0, end: float | None = None) -> None:
        self.path, self.start, self.end = Path(path).expanduser(), start, math.inf if end is None else end
        if not 0 <= self.start < self.end:
            raise InputError(f"start={start} and end={end} leave no time between them")
        with self._open() as (container, stream):
            if stream.width * stream.height > MAX_FRAME_PIXELS:
                raise InputError(
                    f"{self.path} is {stream.width}×{stream.height}; the limit is 8192×8192 pixels a frame"
                )
            self.rate = Fraction(stream.guessed_rate or stream.average_rate or 25)
            seconds = stream.duration * stream.time_base if stream.duration else (container.duration or 0) / 1e6
        self.expected_frames = max(0, round((min(float(seconds), self.end) - start) * self.rate))

    def __iter__(self) -> Iterator[Frame]:
        return prefetched(self.frames())

    def frames(self, wanted: Callable[[int], bool] = lambda number: True) -> Iterator[Frame]:
        """Frames that aren't `wanted`, by number, are decoded but not converted, which takes most of the time."""
        reformatter, first, time, given = VideoReformatter(), None, -1.0, False
        with self._open() as (container, stream):
            stream.thread_type = "SLICE"  # frame threads would hide the errors of a damaged file
            size, aspect = None, stream.sample_aspect_ratio or 1
            for number, frame in enumerate(container.decode(stream)):
                stamp = number / self.rate if frame.pts is None else frame.pts * stream.time_base
                first = stamp if first is None else first
                time = max(float(stamp - first), time + 1e-4)  # some containers repeat a time
                if time >= self.end:
                    break
                given |= time >= self.start
                if time >= self.start and wanted(number):
                    size = size or (round(frame.width * aspect), frame.height)
                    image = reformatter.reformat(frame, *size, "rgb24", threads=1).to_ndarray()
                    yield Frame(number, time, np.ascontiguousarray(np.rot90(image, round(frame.rotation / 90))))
        if not given:
            raise InputError(f"{self.path} has no frame from {self.start:g} s on")

    @contextmanager
    def _open(self) -> Iterator[tuple[Any, Any]]:
        if not self.path.is_file():
            raise InputError(f"{self.path}: no such file")
        try:
            # A playlist in a video's clothing must not make FFmpeg open addresses.
            with av.open(str(self.path.resolve()), options={"protocol_whitelist": "file"}) as container:
                if not container.streams.video or container.streams.video[0].codec_context is None:
                    raise InputError(f"{self.path} has no video in it")
                yield container, container.streams.video[0]
        except av.FFmpegError as error:
            raise InputError(f"{self.path} is damaged, cut short or not a video ({error.strerror})") from error


@contextmanager
def write_video(path: Path, rate: Fraction, preset: str = "veryfast") -> Iterator[Callable[[np.ndarray, float], None]]:
    """A function that adds an RGB frame at its time, to an H.264 MP4 that appears only if the block ends well."""
    with replacing(path) as partial, av.open(str(partial.resolve()), "w", format="mp4") as container:
        stream: Any = container.add_stream("libx264", rate, {"preset": preset, "crf": "20"})
        stream.time_base = stream.codec_context.time_base = _TICK
        reformatter = VideoReformatter()

        def add(image: np.ndarray, time: float) -> None:
            height, width = image.shape[:2]
            if height % 2 or width % 2:  # players take only even sizes
                image = np.pad(image, ((0, height % 2), (0, width % 2), (0, 0)), "edge")
            if not stream.codec_context.is_open:
                stream.height, stream.width, stream.pix_fmt = *image.shape[:2], "yuv420p"
                stream.codec_context.colorspace = 6  # BT.601, as converted; untagged HD is shown as BT.709
            frame = reformatter.reformat(av.VideoFrame.from_numpy_buffer(image, "rgb24"), format="yuv420p", threads=1)
            frame.pts, frame.time_base = round(time / _TICK), _TICK
            container.mux(stream.encode(frame))

        yield add
        container.mux(stream.encode())
