"""The files that `facegan track` writes, and reading its table back."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from fractions import Fraction
from itertools import groupby
from pathlib import Path

import numpy as np

from facegan.errors import InputError
from facegan.io.tables import open_csv
from facegan.io.video import Frame, write_video
from facegan.tracking.overlay import draw_track
from facegan.tracking.records import LOST, OCCLUDED, TRACKED, TrackedFace, TrackedFrame

TABLE_FILE, OVERLAY_FILE = "landmarks.csv", "overlay.mp4"


def write_track(frames: Iterable[TrackedFrame], folder: Path, point_count: int, rate: Fraction | None) -> Counter[str]:
    """Without a `rate`, no overlay is made. Returns how many frames had each status, by their best face."""
    names, counts = _coordinates(point_count), Counter[str]()
    with ExitStack() as files:  # the table is closed last, so it marks a finished video
        add_row = files.enter_context(
            open_csv(folder / TABLE_FILE, ["frame", "time", "face_id", "status", "confidence", *names])
        )
        add_frame = files.enter_context(write_video(folder / OVERLAY_FILE, rate, "ultrafast")) if rate else None
        for frame in frames:
            for face in frame.faces:
                row = {"frame": frame.number, "time": round(frame.time, 4), "face_id": face.id, "status": face.status}
                if face.points is not None:
                    numbers = face.points.T.ravel().astype(float).round(2).tolist()
                    row |= {"confidence": round(face.confidence, 3), **dict(zip(names, numbers, strict=True))}
                add_row(row)
            if add_frame:
                add_frame(draw_track(frame), frame.time)
            counts[min((face.status for face in frame.faces), key=(TRACKED, OCCLUDED, LOST).index)] += 1
    return counts


def read_track(path: Path, frames: Iterable[Frame], point_count: int) -> Iterator[TrackedFrame]:
    """Each of `frames` with its faces from the table at `path`, for those that the table covers."""
    names, waiting, matched = _coordinates(point_count), iter(frames), False
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows, frame = csv.DictReader(file), next(waiting, None)
            if {"status", "face_id", *names} - set(rows.fieldnames or []) or f"x_{point_count}" in (
                rows.fieldnames or []
            ):
                raise InputError(f"{path} is not a {TABLE_FILE} of {point_count} points, as `facegan track` writes it")
            for number, group in groupby((row for row in rows if any(row.values())), lambda row: int(row["frame"])):
                while frame and frame.number < number:
                    frame = next(waiting, None)
                if frame and frame.number == number:
                    matched = True
                    yield TrackedFrame(*frame, [_face(row, names) for row in group])
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, csv.Error) as error:
        raise InputError(f"{path} can't be read as a {TABLE_FILE} ({error})") from error
    if not matched:
        raise InputError(f"{path} has none of the video's frames")


def _coordinates(point_count: int) -> list[str]:
    return [f"{axis}_{index}" for axis in "xy" for index in range(point_count)]


def _face(row: dict[str, str], names: list[str]) -> TrackedFace:
    if row["status"] == LOST:
        return TrackedFace(LOST, id=int(row["face_id"]))
    points = np.array([float(row[name]) for name in names], np.float32).reshape(2, -1).T
    return TrackedFace(row["status"], float(row["confidence"]), points, id=int(row["face_id"]))
