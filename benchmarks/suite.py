"""python -m benchmarks.suite DATA [WORD]

Every command from a cold start, on a small and a large input, with its peak memory. `import torch` takes turns with the
short ones as a yardstick; the videos' yardstick is their own length. WORD picks the rows whose titles have it.
docs/speed.md says what DATA holds. This process stays small, since a child's peak would include its parent's.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

FACEGAN, YARDSTICK = [str(Path(sys.executable).with_name("facegan"))], [sys.executable, "-c", "import torch"]
TURNS = 5
CALLS = """
import os, time, facegan
for call in ("first", "second"):
    began = time.perf_counter()
    model = facegan.Reconstructor.from_pretrained() if call == "first" else model
    model("photos100/" + sorted(os.listdir("photos100"))[call == "second"])
    print(f"    {call} call, from a file: {1000 * (time.perf_counter() - began):.0f} ms")
"""
RENDERS = """
import time
from facegan.data.synthetic import SyntheticFaces
for size in (160, 512):
    faces = SyntheticFaces("test", size)
    faces[0]
    began = time.perf_counter()
    [faces[index] for index in range(1, 21)]
    print(f"    {size} pixels: {50 * (time.perf_counter() - began):.0f} ms a render")
"""


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float  # at the peak


def rows() -> dict[str, list[str]]:
    def evaluate(*settings: str) -> list[str]:
        return [sys.executable, "-m", "facegan.evaluate", "checkpoint=release", "landmarks=given", *settings]

    commands = {"--help": ["--help"], "reconstruct, 1 photo": ["reconstruct", "photos1", "-o", "out"]}
    for title, name in (
        ("10 photos", "photos10"),
        ("100 photos", "photos100"),
        ("24 MP", "large.jpg"),
        ("group", "group.jpg"),
    ):
        commands[f"reconstruct, {title}"] = ["reconstruct", name, "-o", "out"]
    for command, *options in (("reconstruct", "--every", "0"), ("track",), ("describe",), ("anonymize",)):
        for title, name in (("6 s", "short"), ("60 s", "long")):
            output = f"{command}-{name}{'.mp4' * (command == 'anonymize')}"
            commands[f"{command}, {title}"] = [command, f"{name}.mp4", "-o", output, *options]
    for count in (20, 200):
        commands[f"aam build, {count} photos"] = ["aam", "build", f"annotated{count}", "-o", "aam"]
    for count in (20, 200):
        commands[f"aam fit, {count} photos"] = ["aam", "fit", "aam", f"annotated{count}", "-o", "out"]
    commands["export"] = ["export", "-o", "model.onnx"]
    return {
        **{title: FACEGAN + words for title, words in commands.items()},
        **{f"evaluate, {count} renders": evaluate(f"limit={count}") for count in (4, 40)},
        **{f"evaluate, scan of {n:,} vertices": evaluate("data=scans", f"data.root=scan{n}") for n in (10**5, 10**6)},
        "Reconstructor in Python": [sys.executable, "-c", CALLS],
        "rendering": [sys.executable, "-c", RENDERS],
    }


def run(command: list[str], folder: str | Path) -> Usage:
    began, shown = time.perf_counter(), None if "-c" in command else subprocess.DEVNULL
    _, status, usage = os.wait4(subprocess.Popen(command, cwd=folder, stdout=shown).pid, 0)
    if status:
        print(f"    ended with status {os.waitstatus_to_exitcode(status)}")
    return Usage(time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def main(data: str, word: str = "") -> None:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-m", "benchmarks.suite_inputs", data, folder], check=True)
        run([*FACEGAN, "reconstruct", "photos1", "-o", "out"], folder)  # whatever is fetched or compiled once
        for title, command in (row for row in rows().items() if word in row[0]):
            is_short = title in ("--help", "reconstruct, 1 photo")
            turns = [
                (run(command, folder), is_short and run(YARDSTICK, folder)[0]) for _ in range(TURNS if is_short else 1)
            ]
            seconds, yardstick = statistics.median(own[0] for own, _ in turns), statistics.median(t for _, t in turns)
            beside = f"; import torch {yardstick:.2f} s" if is_short else ""
            print(f"{title}: {seconds:.2f} s, {turns[0][0].megabytes:.0f} MB{beside}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
