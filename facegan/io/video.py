"""Video as a viewer shows it, a frame at a time."""

import math
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from fractions import Fraction
from itertools import dropwhile
from pathlib import Path
from typing import Any, NamedTuple

import av
import cv2
import numpy as np

from facegan.errors import InputError, require_within
from facegan.io.atomic import replacing
from facegan.io.deinterlacing import deinterlaced
from facegan.io.frame_images import FrameImages
from facegan.io.prefetch import prefetched
from facegan.io.sound import carried_sound
from facegan.io.suffixes import VIDEO_SUFFIXES
from facegan.io.timeline import Timeline, decoded

__all__ = ["VIDEO_SUFFIXES", "Frame", "Video", "write_video"]

MAX_FRAME_PIXELS = 8192 * 8192
DEFAULT_FPS = 25  # of frames that have no clock
_LEAD_IN = 1.0  # seconds before the start from which the deinterlacer is given frames
_HD_PIXELS = 900_000
_COARSE_MOTION = "me=dia:subme=1:partitions=none"  # in HD it halves the encoding time, for a dB in 50
_TICK = Fraction(1, 90_000)
_ABOUT_THE_CONTAINER = ("major_brand", "minor_version", "compatible_brands", "encoder")  # untrue of a new file


class Frame(NamedTuple):
    number: int  # from the video's first frame, which is 0
    time: float  # seconds from that frame
    image: np.ndarray  # (H, W, 3) uint8 RGB


def frame_rate(fps: float | None) -> Fraction:
    """The rate that a user gave, checked, or else the default."""
    if fps is None:
        return Fraction(DEFAULT_FPS)
    require_within("fps", fps, 0.01, 1000)
    return Fraction(fps).limit_denominator(1001)


class Video:
    """The frames from `start` up to, but not including, `end`, in seconds. It can be gone through more than once."""

    def __init__(self, path: str | Path, start: float = 0, end: float | None = None) -> None:
        self.path, self.start, self.end = Path(path).expanduser(), start, math.inf if end is None else end
        self._require_span()
        with self._open() as (container, stream):
            width, height = stream.codec_context.width, stream.codec_context.height
            if width * height > MAX_FRAME_PIXELS:
                raise InputError(f"{self.path} is {width}×{height}; the limit is 8192×8192 pixels a frame")
            if (first := next(decoded(container, stream), None)) is None:
                raise InputError(f"{self.path} is damaged or cut short: it has no whole frame")
            self._first_frame, self.metadata = first, dict(container.metadata)
        with self._open() as (container, stream):
            self._timeline = Timeline(container, stream, first.pts or 0, self.start, self.end)
        times, self.rate = self._timeline.times, self._timeline.rate
        if self.end > (usable := self._timeline.usable_until):
            advice = f"; for its first part, set the end to {usable:.2f} s" if usable > start else ""
            raise InputError(f"{self.path} {self._timeline.flaw}{advice}")
        self._select(times)

    def __iter__(self) -> Iterator[Frame]:
        return prefetched(self.frames())

    def frames(self, wanted: Callable[[int], bool] = lambda number: True) -> Iterator[Frame]:
        """Frames that aren't `wanted`, by number, are decoded but not converted, which takes most of the time."""
        with self._open() as (container, stream):
            image_of = FrameImages(self._first_frame, stream)
            timed = self._timeline.frames(container, stream)
            for number, time, frame in deinterlaced(dropwhile(lambda one: one[1] < self.start - _LEAD_IN, timed)):
                if time >= self.end:
                    break
                if time >= self.start and wanted(number):
                    yield Frame(number, time, image_of(frame))

    def sound_for(self, target: Any) -> Generator[Any]:
        """Packets of this span's audio for the MP4 container `target`, timed from the span's first frame."""
        origin = self._timeline.origin
        with self._open() as (container, _):
            yield from carried_sound(container, target, origin + self._times[0], origin + self.end)

    def _require_span(self) -> None:
        if not 0 <= self.start < self.end:
            raise InputError(f"start={self.start} and end={self.end} leave no time between them")

    def _select(self, times: np.ndarray) -> None:
        """Keep those of all the frames' `times` that are in the span."""
        self._times = times[(times >= self.start) & (times < self.end)]
        self.expected_frames = len(self._times)
        if not self.expected_frames:
            until = "on" if self.end == math.inf else f"to {self.end:g} s"
            raise InputError(f"{self.path} has no frame from {self.start:g} s {until}")

    @contextmanager
    def _open(self) -> Iterator[tuple[Any, Any]]:
        if not self.path.is_file():
            raise InputError(f"{self.path}: no such file")
        try:
            # A playlist in a video's clothing must not make FFmpeg open addresses.
            with av.open(self.path.resolve(), options={"protocol_whitelist": "file"}) as container:
                cover = av.stream.Disposition.attached_pic
                streams = [one for one in container.streams.video if one.codec_context and not one.disposition & cover]
                if not streams:
                    raise InputError(f"{self.path} has no video in it")
                yield container, streams[0]
        except av.FFmpegError as error:
            raise InputError(f"{self.path} is damaged, cut short or not a video ({error.strerror})") from error


@contextmanager
def write_video(
    path: Path,
    rate: Fraction,
    preset: str = "veryfast",
    sound_of: Video | None = None,
    metadata_of: Video | None = None,
) -> Iterator[Callable[[np.ndarray, float], None]]:
    """A function that adds an RGB frame at its time, to an H.264 MP4 that appears only if the block ends well.

    The file begins with the first frame added, which stands for the first of `sound_of`. The last lasts 1 / `rate`.
    """
    options = {"movflags": "+use_metadata_tags"} if metadata_of else {}  # or MP4 keeps only the tags that it knows
    with replacing(path) as partial, ExitStack() as files:
        container = files.enter_context(av.open(partial.resolve(), "w", format="mp4", container_options=options))
        tags = metadata_of.metadata if metadata_of else {}
        container.metadata.update({key: tags[key] for key in tags if key.lower() not in _ABOUT_THE_CONTAINER})
        # With B-frames, MP4 misstates the length of a video whose rate varies.
        stream: Any = container.add_stream("libx264", rate, {"preset": preset, "crf": "20", "bf": "0"})
        encoder, first_time = stream.codec_context, 0.0
        stream.time_base = encoder.time_base = _TICK
        sound = files.enter_context(closing(sound_of.sound_for(container))) if sound_of else iter(())
        next_sound = next(sound, None)

        def mux(packets: list[Any], until: float) -> None:
            nonlocal next_sound
            for packet in packets:
                packet.duration = round(1 / rate / _TICK)  # it counts only for the last
                container.mux(packet)
            while next_sound is not None and next_sound.pts * next_sound.time_base <= until:
                container.mux(next_sound)
                next_sound = next(sound, None)

        def add(image: np.ndarray, time: float) -> None:
            nonlocal first_time
            height, width = image.shape[:2]
            if height % 2 or width % 2:  # players take only even sizes
                image = np.pad(image, ((0, height % 2), (0, width % 2), (0, 0)), "edge")
            if not encoder.is_open:
                first_time, encoder.height, encoder.width, encoder.pix_fmt = time, *image.shape[:2], "yuv420p"
                encoder.colorspace = 6  # BT.601, as converted; untagged HD is shown as BT.709
                if height * width > _HD_PIXELS and preset != "ultrafast":
                    encoder.options["x264-params"] = _COARSE_MOTION
            planes: Any = cv2.cvtColor(image, cv2.COLOR_RGB2YUV_I420)  # eight times as quick as FFmpeg's conversion
            frame = av.VideoFrame.from_numpy_buffer(planes, "yuv420p")
            frame.pts, frame.time_base = round((time - first_time) / _TICK), _TICK
            mux(stream.encode(frame), time - first_time)

        yield add
        if not encoder.is_open:
            raise InputError(f"there is no frame to write to {path}")
        mux(stream.encode(), math.inf)
