"""python -m benchmarks.reconstruct FOLDER [CHECKPOINT]

CPU time on one thread, from a decoded photo to the dense mesh, taking turns with the yardstick of `benchmarks.units`:
with detection, and with the landmarks given. Then a large photo and a group, made from the same photos.
"""

import os
import sys
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

import facegan
from benchmarks.units import cpu_seconds, unit_seconds
from facegan.io.folders import files_in
from facegan.io.images import PHOTO_SUFFIXES, read_image

PHOTOS = 100


class PhotoTimes(NamedTuple):
    detected: np.ndarray  # units for each photo
    given: np.ndarray  # units for each photo that has a face, given that face's landmarks
    unit_ms: float


def time_photos(folder: Path, checkpoint: str = "release") -> PhotoTimes:
    """On the last `PHOTOS` of `folder`."""
    if os.environ.get("OPENBLAS_NUM_THREADS") != "1":  # its idle threads would spin, and lengthen the yardstick
        sys.exit("set OPENBLAS_NUM_THREADS=1, since these times are for one thread")
    cv2.setNumThreads(1)
    model, photos = facegan.Reconstructor.from_pretrained(checkpoint, "cpu", compiled=True), _photos(folder)
    found: list[np.ndarray] = []

    def meshes(photo: np.ndarray, landmarks: np.ndarray | None = None) -> None:
        found[:] = [face.vertices for face in model(photo, landmarks)]

    meshes(photos[0])
    meshes(photos[0], found[0][:68, :2])
    model.estimator.locate([(photos[0], facegan.Detection(found[0][:68, :2]))])  # all is now loaded
    detected, given, yardstick = [], [], []
    for photo in photos:
        yardstick.append(unit_seconds())
        detected.append(cpu_seconds(meshes, photo))
        given += [cpu_seconds(meshes, photo, vertices[:68, :2]) for vertices in found[:1]]
    unit = float(np.median(yardstick))
    return PhotoTimes(np.array(detected) / unit, np.array(given) / unit, 1e3 * unit)


def _photos(folder: Path) -> list[np.ndarray]:
    return [read_image(path) for path in files_in(folder, PHOTO_SUFFIXES)[-PHOTOS:]]


def main(folder: Path, checkpoint: str = "release") -> None:
    times = time_photos(folder, checkpoint)
    print(f"A unit is {times.unit_ms:.1f} ms")
    for name, own in (("With detection", times.detected), ("With landmarks given", times.given)):
        print(f"{name}, {len(own)} photos: mean {own.mean():.3f} units, median {np.median(own):.3f}")
    model, photos = facegan.Reconstructor.from_pretrained(checkpoint, "cpu", compiled=True), _photos(folder)
    group = np.concatenate([np.concatenate(photos[row : row + 6], axis=1) for row in range(0, 30, 6)])
    for name, image in (("24 megapixels", cv2.resize(photos[0], (4900, 4900))), ("30 photos side by side", group)):
        print(f"{name}: {len(model(image))} faces, {1e3 * cpu_seconds(model, image) / times.unit_ms:.1f} units")


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
