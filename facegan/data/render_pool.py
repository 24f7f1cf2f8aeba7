"""Renders of ICT-FaceKit, and the landmarker's view of each, made once and kept in the cache folder."""

import multiprocessing
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np
import torch
from rich.progress import track

from facegan.data.detections import detect
from facegan.data.encoded import crop_for_training, with_features
from facegan.data.ict_faces import IctRenders
from facegan.data.sample import Sample
from facegan.data.splits import SPLITS, digest
from facegan.errors import InputError
from facegan.facemodel.landmarks import LANDMARK_COUNT
from facegan.io.cache import Arrays, cache_folder, cache_key, writing_to
from facegan.io.stored import StoredFormat
from facegan.landmarks.point_maps import MAPS_FILE
from facegan.landmarks.protocol import Detection

_FORMAT = StoredFormat("render pool", 2)
_SHARD = 250  # renders in a file
_HELD_OUT = 250  # renders in the validation split, and in the test split
_PROBES = 8  # renders that name the pool
_STEPS_PER_PICTURE = 2**14  # vertices are kept as 16-bit integers
_SCALARS = ("pixels_per_mm", "yaw", "focal_px")
_ARRAYS = ("image", "expression", "head_mask", "features")


class RenderPool:
    """A render and its landmarks cost twice as much as a training step on it, so training goes round a fixed set.

    Args:
        root, size, skins: as for `IctRenders`.
        split: train, validation or test.
        count: how many renders the train split has.
        encoder: a frozen encoder's name. Its features are then stored too, and each render is stored again as one crop.
        crop_size: that crop's side in pixels, which must be the model's `image_size`.
    """

    truth = "exact"
    endless = False
    folder: Path
    skipped: Sequence[str] = ()

    def __init__(
        self,
        root: Path,
        split: str,
        size: int,
        count: int,
        skins: Path | None = None,
        encoder: str | None = None,
        crop_size: int = 0,
    ) -> None:
        if split not in SPLITS:
            raise InputError(f"split={split} has no meaning for rendered data; use test")
        self._renders = IctRenders(root, split, size, skins)
        self._count = count if split == "train" else min(count, _HELD_OUT)
        if encoder:  # cut from the plain pool, which another model may share
            plain = RenderPool(root, split, size, count, skins)
            key, make = cache_key(plain.folder.name, encoder, crop_size), partial(_encode, plain, encoder, crop_size)
        else:  # named by a few of its own pictures, so that any change to the head or the renderer makes a new pool
            probes = [(sample.image, sample.vertices) for sample in map(self._renders.__getitem__, range(_PROBES))]
            key, make = cache_key(probes, MAPS_FILE, _FORMAT.version), partial(_render, self._renders)
        self.folder = cache_folder() / "renders" / key
        ranges = [range(start, min(start + _SHARD, self._count)) for start in range(0, self._count, _SHARD)]
        shards = {self.folder / f"{rows.start}-{rows.stop}.safetensors": rows for rows in ranges}
        missing = {path: rows for path, rows in shards.items() if not path.is_file()}
        _render_shards(partial(_write_shard, make), missing)
        self._shards = list(shards)

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> Sample:
        if not 0 <= index < self._count:
            raise IndexError(index)
        row = _rows_of(self._shards[index // _SHARD])(index % _SHARD)
        vertices = row["vertices"] * np.float32(len(row["image"]) / _STEPS_PER_PICTURE)
        found = zip(row["points"], row["errors_mm"].tolist(), strict=True)
        return Sample(
            name=f"{self._renders.stream}_{index:04d}",
            landmarks=vertices[:LANDMARK_COUNT],
            vertices=vertices,
            detections=tuple(Detection(points, error) for points, error in found if error > 0),
            **{name: float(row[name]) for name in _SCALARS},  # type: ignore[arg-type]
            **{name: row.get(name) for name in _ARRAYS},  # type: ignore[arg-type]
        )

    def fingerprints(self) -> list[set[int]]:
        return [{digest(f"ict/{self._renders.stream}")}]


_rows_of = cache(_FORMAT.open_rows)  # outside the pool, since an open file can't be pickled for a worker


def _render_shards(render: Callable[[Path, range], None], shards: dict[Path, range]) -> None:
    workers = min(torch.get_num_threads(), len(shards))
    if workers > 1:
        with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _use_one_thread) as pool:
            list(track(pool.map(render, shards, shards.values()), "Rendering", len(shards)))
    elif workers:
        for path, rows in track(shards.items(), "Rendering", transient=True):
            render(path, rows)


def _use_one_thread() -> None:
    cv2.setNumThreads(1)
    torch.set_num_threads(1)


def _render(renders: IctRenders, indices: range) -> list[Sample]:
    return [replace(sample, detections=detect(sample)) for sample in map(renders.__getitem__, indices)]


def _encode(plain: RenderPool, encoder: str, crop_size: int, indices: range) -> list[Sample]:
    random = np.random.default_rng(digest(plain[indices.start].name))
    return with_features([crop_for_training(random, plain[index], crop_size) for index in indices], encoder)


def _write_shard(make: Callable[[range], list[Sample]], path: Path, indices: range) -> None:
    rows = [_as_row(sample) for sample in make(indices)]
    with writing_to(path.parent):
        _FORMAT.write(path, {name: np.array([row[name] for row in rows]) for name in rows[0]}, {})


def _as_row(sample: Sample) -> Arrays:
    detections = sample.detections or [Detection(np.zeros((LANDMARK_COUNT, 2)), error_mm=0)] * 2
    return {
        **{name: value for name in (*_SCALARS, *_ARRAYS) if (value := getattr(sample, name)) is not None},
        "vertices": (sample.vertices * (_STEPS_PER_PICTURE / len(sample.image))).round().astype(np.int16),
        "points": np.array([found.points for found in detections], np.float32),
        "errors_mm": np.array([found.error_mm for found in detections]),
    }
