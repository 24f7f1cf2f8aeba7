"""python -m benchmarks.video_speed hd CLIP...        python -m benchmarks.video_speed long CLIP MINUTES

Each video command from a cold start, on CLIP played forward and backward. `hd` makes that 13 seconds of 1080p, and
gives the time for each frame in units: eager float32 passes of torchvision's ResNet-50 at 224×224 on one thread, timed
before and after each command. `long` makes it a tenth of MINUTES and then MINUTES, in 240 lines at 5 frames a second,
to show how time and memory grow.

This process stays small, since a child's peak memory would include its parent's.
"""

import multiprocessing
import statistics
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from fractions import Fraction
from itertools import cycle, islice
from pathlib import Path

from benchmarks import units
from benchmarks.suite import FACEGAN, Usage, run

COMMANDS = ("track", "describe", "anonymize")
HD_SECONDS = 13
LONG_RATE = 5  # frames a second


def enlarged(clip: Path, output: Path, seconds: float, lines: int, rate: int | None = None) -> int:
    """Writes the top of `clip` in 16:9, and returns the number of frames."""
    import cv2

    from facegan.io.video import Video, write_video

    video = Video(clip, end=seconds)
    own_rate = Fraction(rate or video.rate)
    images = [frame.image[: frame.image.shape[1] * 9 // 16] for frame in video][:: round(video.rate / own_rate)]
    with write_video(output, own_rate) as add:
        for number, image in enumerate(islice(cycle(images + images[::-1]), round(seconds * own_rate))):
            add(cv2.resize(image, (lines * 16 // 9, lines)), float(number / own_rate))
    return number + 1


def unit_seconds() -> float:
    return statistics.median(units.unit_seconds() for _ in range(7))


def each_command(video: Path, commands: tuple[str, ...] = COMMANDS) -> Iterator[tuple[str, Usage]]:
    for command in commands:
        output = "out.mp4" if command == "anonymize" else command
        yield command, run([*FACEGAN, command, video.name, "-o", output, "--overwrite"], video.parent)


def hd(helper: ProcessPoolExecutor, video: Path, clips: list[str]) -> None:
    for clip in map(Path, clips):
        frames = helper.submit(enlarged, clip, video, HD_SECONDS, 1080).result()
        before = helper.submit(unit_seconds).result()
        for command, used in each_command(video):
            after = helper.submit(unit_seconds).result()
            unit, before = (before + after) / 2, after
            print(
                f"{command}, {frames} frames of {clip.name}: {used.seconds / frames / unit:.2f} units a frame by the "
                f"clock ({used.seconds:.1f} s), {used.cpu_seconds / frames / unit:.2f} in CPU time "
                f"({used.cpu_seconds:.1f} s); {used.megabytes:.0f} MB; a unit is {1000 * unit:.0f} ms",
                flush=True,
            )


def long(helper: ProcessPoolExecutor, video: Path, clip: Path, most_minutes: float) -> None:
    for minutes in (most_minutes / 10, most_minutes):
        frames = helper.submit(enlarged, clip, video, 60 * minutes, 240, LONG_RATE).result()
        for command, used in each_command(video, COMMANDS[1:]):
            print(
                f"{command}, {minutes:g} minutes, {frames} frames: {used.seconds:.0f} s, "
                f"{used.cpu_seconds:.0f} s of CPU time, {used.megabytes:.0f} MB",
                flush=True,
            )


def main(kind: str, *arguments: str) -> None:
    context = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, context) as helper:
        video = Path(folder, "in.mp4")
        helper.submit(enlarged, Path(arguments[0]), video, 0.4, 360).result()
        list(each_command(video, COMMANDS[2:]))  # whatever is fetched or compiled once
        if kind == "long":
            long(helper, video, Path(arguments[0]), float(arguments[1]))
        else:
            hd(helper, video, list(arguments))


if __name__ == "__main__":
    main(*sys.argv[1:])
