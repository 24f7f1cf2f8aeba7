"""Landmark files of one face, in the formats that annotation tools and data sets write."""

import json
import re
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from facegan.errors import InputError
from facegan.io.atomic import write_atomically

LANDMARK_SUFFIXES = (".pts", ".asf", ".txt", ".csv", ".json", ".npy", ".mat")
_MAX_BYTES = 20 * 2**20
_NAMES = ("pt3d_68", "pts_3d", "landmarks", "points", "pts_2d", "pts", "pt2d")  # the first that a file has is taken


def read_landmarks(path: Path, image_size: tuple[int, int], count: int | None = None) -> np.ndarray:
    """(N, 2) or (N, 3) in the image frame of a photo of `image_size`, (height, width). `count` is the N expected."""
    suffix = path.suffix.lower()
    if suffix not in LANDMARK_SUFFIXES:
        raise InputError(f"{path} is not a landmark file: those end in {', '.join(LANDMARK_SUFFIXES)}")
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise ValueError(f"it is larger than {_MAX_BYTES // 2**20} MB")
        points = _read(path, suffix)
        if suffix == ".asf":
            points = points * image_size[::-1] - 0.5
        points = checked_landmarks(points, image_size, count)
    except (OSError, ValueError, TypeError, EOFError) as error:
        raise InputError(f"{path}: {error}") from error
    if suffix in (".pts", ".mat"):  # these count pixels from 1, and a .mat's depth points toward the viewer
        points = (points - [1, 1, 0][: points.shape[1]]) * [1, 1, -1][: points.shape[1]]
    return points


def checked_landmarks(values: Any, image_size: tuple[int, int], count: int | None = None) -> np.ndarray:
    """(N, 2) or (N, 3) floats, from those or their transposes, if they can be the landmarks of such a photo."""
    points = np.squeeze(np.asarray(values.detach().cpu() if hasattr(values, "detach") else values, np.float64))
    if points.ndim == 2 and points.shape[0] in (2, 3) and points.shape[1] > 3:
        points = points.T
    if points.ndim != 2 or points.shape[1] not in (2, 3) or len(points) < 3 or len(points) != (count or len(points)):
        raise InputError(f"landmarks must be {count or 'N'}×2 or {count or 'N'}×3, and these are {points.shape}")
    if not np.isfinite(points).all():
        raise InputError(f"landmark {np.argmin(np.isfinite(points).all(1))}, counted from 0, is not a number")
    if np.ptp(points[:, :2], axis=0).min() < 2:
        raise InputError("the landmarks span under 2 pixels; give them in pixels, not as fractions of the image")
    low, high = points[:, :2].min(0), points[:, :2].max(0)
    if ((high.clip(max=image_size[::-1]) - low.clip(min=0)) / (high - low)).clip(0).prod() < 0.25:
        raise InputError(f"the landmarks don't lie over this {image_size[1]}×{image_size[0]} photo; was it resized?")
    return points


def write_pts(path: Path, points: np.ndarray) -> None:
    """`points` (N, 2) in the image frame."""
    rows = "".join(f"{x:.3f} {y:.3f}\n" for x, y in points + 1)
    write_atomically(path, f"version: 1\nn_points: {len(points)}\n{{\n{rows}}}\n".encode())


def _read(path: Path, suffix: str) -> Any:
    if suffix == ".npy":
        return np.load(path, allow_pickle=False)
    if suffix == ".mat":
        return _named(_read_matlab(path))
    if suffix == ".json":
        content = json.loads(path.read_bytes())
        points = _named(content) if isinstance(content, dict) else content
        return [[p.get(axis) for axis in "xyz" if axis in p] if isinstance(p, dict) else p for p in points]
    lines = path.read_text(encoding="utf-8-sig").splitlines()
    rows = [(number, cells) for number, line in enumerate(lines, 1) if (cells := _cells(line))]
    if suffix == ".asf":
        return np.array([_numbers(number, cells[2:4]) for number, cells in rows if len(cells) >= 7])
    return _table([(number, cells) for number, cells in rows if cells not in (["{"], ["}"])])


def _read_matlab(path: Path) -> dict[str, Any]:
    from scipy.io.matlab import MatReadError, loadmat  # only here, since it is slow to import

    try:
        return loadmat(str(path))
    except (MatReadError, NotImplementedError, IndexError, zlib.error) as error:
        raise ValueError(f"it can't be read as a MATLAB file ({error})") from error


def _named(fields: dict[str, Any]) -> Any:
    own = [name for name in fields if not name.startswith("__")]
    names = [name for name in _NAMES if name in fields] or own
    if names is own and len(own) != 1:
        raise ValueError(f"it has no field named {', '.join(_NAMES[:-1])} or {_NAMES[-1]}")
    return fields[names[0]]


def _cells(line: str) -> list[str]:
    line = line.replace('"', "").strip()
    if line.startswith("#"):
        return []
    # With semicolons, tabs or bare spaces between the cells, a comma within one is a decimal comma.
    if re.search(r"[;\t]|\d,\d+ +-?\d", line):
        line = re.sub(r"(?<=\d),(?=\d)", ".", line)
    cells = re.split(r" *[,;\t] *", line) if re.search(r"[,;]", line) else line.split()
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _table(rows: list[tuple[int, list[str]]]) -> np.ndarray:
    """Rows of coordinates, after any title and header; or one row under the names x_0.., y_0.., as OpenFace writes."""
    for at, (_, cells) in enumerate(rows):
        names = [cell.lower() for cell in cells]
        if {"x_0", "y_0"} <= set(names):
            return _wide_row(cells if "x_0" in cells else names, rows[at + 1 :])
        if {"x", "y"} <= set(names):
            columns = [names.index(axis) for axis in "xyz" if axis in names]
            return np.array([_numbers(number, _pick(cells, columns)) for number, cells in rows[at + 1 :]])
    start = next((at for at, (_, cells) in enumerate(rows) if len(cells) > 1 and all(map(_is_number, cells))), None)
    if start is None:
        raise ValueError("it has no row of coordinates")
    width = len(rows[start][1])
    if uneven := [number for number, cells in rows[start:] if len(cells) != width]:
        raise ValueError(f"line {uneven[0]} doesn't have {width} values, as line {rows[start][0]} has")
    table = np.array([_numbers(*row) for row in rows[start:]])
    numbered = width > 2 and len(table) > 3 and (np.diff(table[:, 0]) == 1).all()
    return table[:, 1:] if numbered else table


def _wide_row(names: list[str], rows: list[tuple[int, list[str]]]) -> np.ndarray:
    if len(rows) != 1:
        raise ValueError(f"it has {len(rows)} rows, each a face or a frame; keep the one row that is for this photo")
    count = sum(re.fullmatch(r"x_\d+", name) is not None for name in names)
    columns = [names.index(f"{axis}_{index}") for index in range(count) for axis in "xy"]
    return np.reshape(_numbers(rows[0][0], _pick(rows[0][1], columns)), (count, 2))


def _pick(cells: list[str], columns: list[int]) -> list[str]:
    return [cells[column] if column < len(cells) else "" for column in columns]


def _is_number(cell: str) -> bool:
    return re.fullmatch(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf)", cell, re.I) is not None


def _numbers(line: int, cells: list[str]) -> list[float]:
    if wrong := [cell for cell in cells if not _is_number(cell)]:
        raise ValueError(f"line {line} has {wrong[0]!r} where a number should be")
    return [float(cell) for cell in cells]
