"""python -m benchmarks.targets DATA [photo|large|commands|video|training ...]

Each speed target beside what this machine gives, in about ten minutes; the words choose some of them. The status is 1
if one is missed. Commands are timed by the clock, so keep the machine quiet. docs/speed.md says what DATA holds.
"""

import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from benchmarks.suite import FACEGAN, run

_IMPORTS_TORCH = """
import sys, facegan
model = facegan.Reconstructor.from_pretrained(device="cpu")
model(sys.argv[1], model(sys.argv[1])[0].landmarks[:, :2])
print(int("torch" in sys.modules))
"""
_FRAME_TARGETS = {"track": 0.45, "describe": 0.45, "anonymize": 0.9}  # units


class Row(NamedTuple):
    title: str
    value: float
    target: float
    is_floor: bool = False  # whether the target is the least that will do, and not the most

    @property
    def is_met(self) -> bool:
        return self.value >= self.target if self.is_floor else self.value <= self.target

    def __str__(self) -> str:
        target = f"at {'least' if self.is_floor else 'most'} {self.target:.3g}"
        return f"{self.title:<68}{self.value:>7.3g}   {target:<15}{'met' if self.is_met else 'MISSED'}"


def photo(data: Path, scratch: Path) -> Iterator[Row]:
    from benchmarks.reconstruct import time_photos

    detected, given, unit_ms = time_photos(data / "aflw2000-3d")
    yield Row(f"A 450×450 photo, mean of {len(detected)}, in units of {unit_ms:.0f} ms", detected.mean(), 0.14)
    yield Row("The same with landmarks given", given.mean(), detected.mean())
    imports_torch = subprocess.check_output([sys.executable, "-c", _IMPORTS_TORCH, _photo_files(data)[0]])
    yield Row("Whether either imports torch", int(imports_torch), 0)


def large(data: Path, scratch: Path) -> Iterator[Row]:
    from benchmarks.reconstruct import time_photos

    yield Row("A photo with `large`, mean, in units", time_photos(data / "aflw2000-3d", "large").detected.mean(), 2)


def commands(data: Path, scratch: Path) -> Iterator[Row]:
    from facegan.landmarks.model_files import YUNET, model_file

    def seconds(count: int, *options: str) -> float:
        (folder := Path(tempfile.mkdtemp(dir=scratch), "photos")).mkdir()
        for file in _photo_files(data)[:count]:
            shutil.copyfile(file, folder / file.name)
        return run([*FACEGAN, "reconstruct", "photos", "-o", "out", "--device", "cpu", *options], folder.parent).seconds

    seconds(1)  # whatever is fetched once
    few, many, alone = seconds(10), seconds(100), seconds(100, "--jobs", "1")
    yield Row(f"`reconstruct`, 100 photos ({many:.1f} s) over 10 ({few:.1f} s)", many / few, 10)
    yield Row(f"The 100 on all cores, over one process ({alone:.1f} s)", many / alone, 0.8)
    os.environ["FACEGAN_MEDIAPIPE"] = str(model_file(YUNET).parent)
    os.environ["FACEGAN_CACHE"] = os.environ["NUMBA_CACHE_DIR"] = str(scratch / "empty cache")
    yield Row("A first photo to a saved head, with only the downloads, in seconds", seconds(1), 5)


def video(data: Path, scratch: Path) -> Iterator[Row]:
    from benchmarks.video_speed import HD_SECONDS, each_command, enlarged, unit_seconds

    clip, path = data / "video" / "asl" / "sister.mkv", scratch / "in.mp4"
    enlarged(clip, path, 0.4, 360)
    list(each_command(path))  # whatever is fetched or compiled once
    frames, before = enlarged(clip, path, HD_SECONDS, 1080), unit_seconds()
    for command, used in each_command(path):
        unit, before = (before + (after := unit_seconds())) / 2, after
        title = f"`{command}`, a frame of {HD_SECONDS} s of 1080p ({used.seconds:.1f} s), in units"
        yield Row(title, used.seconds / frames / unit, _FRAME_TARGETS[command])


def training(data: Path, scratch: Path) -> Iterator[Row]:
    from benchmarks.training_step import time_steps

    times = time_steps()
    title = f"The port's float32 step ({times.port:.1f} s) over `paper`'s ({times.own:.2f} s), with loading"
    yield Row(title, times.against_port, 8, is_floor=True)


PARTS: dict[str, Callable[[Path, Path], Iterator[Row]]] = {
    part.__name__: part for part in (photo, large, commands, video, training)
}


def _photo_files(data: Path) -> list[Path]:
    return sorted(data.glob("aflw2000-3d/*.jpg"))


def _measured(name: str, data: Path) -> list[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        return list(PARTS[name](data, Path(scratch)))


def main(data: str, *names: str) -> int:
    if unknown := set(names) - PARTS.keys():
        sys.exit(f"{', '.join(unknown)}: the parts are {', '.join(PARTS)}")
    rows: list[Row] = []
    with tempfile.TemporaryDirectory() as bytecode:
        # pip compiles what it installs. Some installers don't, and every start would then be timed compiling it.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ.setdefault("PYTHONPYCACHEPREFIX", bytecode)
        for name in names or PARTS:
            os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as the commands set it
            # A process for each, since they set its threads, its allocator and its environment.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                rows += (own := process.submit(_measured, name, Path(data).resolve()).result())
            print(*own, sep="\n", flush=True)
    return int(not all(row.is_met for row in rows))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
