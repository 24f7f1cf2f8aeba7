"""python -m benchmarks.suite_inputs DATA FOLDER: the small and large inputs that `benchmarks.suite` times."""

import shutil
import sys
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import trimesh
from PIL import Image

from facegan.io.images import read_image
from facegan.io.video import Video, write_video


def photos(sources: list[Path], folder: Path) -> None:
    for count in (1, 10, 100):
        (folder / f"photos{count}").mkdir()
        for source in sources[:count]:
            shutil.copyfile(source, folder / f"photos{count}" / source.name)
    images = [read_image(source) for source in sources[:30]]
    Image.fromarray(cv2.resize(images[0], (4900, 4900))).save(folder / "large.jpg")
    Image.fromarray(np.vstack([np.hstack(images[row : row + 6]) for row in range(0, 30, 6)])).save(folder / "group.jpg")


def videos(clip: Video, folder: Path) -> None:
    """The clip, forward and backward in turn."""
    images = [frame.image for frame in clip]
    for name, seconds in (("short", 6), ("long", 60)):
        with write_video(folder / f"{name}.mp4", clip.rate) as add:
            for number, image in enumerate(islice(cycle(images + images[::-1]), round(seconds * clip.rate))):
                add(image, float(number / clip.rate))


def annotated(sources: list[Path], folder: Path) -> None:
    for count in (20, 200):
        (folder / f"annotated{count}").mkdir()
        for file in (file for source in sources[:count] for file in source.parent.glob(f"{source.stem}.*")):
            shutil.copyfile(file, folder / f"annotated{count}" / file.name)


def scans(source: Path, folder: Path) -> None:
    mesh: Any = trimesh.load_mesh(source)
    mesh.visual = mesh.visual.to_color()
    for count in (100_000, 1_000_000):
        while (missing := count - len(mesh.vertices)) > count // 50:
            chosen = np.arange(min(len(mesh.faces), 2 * missing // 3))
            columns = np.column_stack([mesh.vertices, mesh.visual.vertex_colors])
            columns, faces = trimesh.remesh.subdivide(columns, mesh.faces, chosen)[:2]
            mesh = trimesh.Trimesh(columns[:, :3], faces, vertex_colors=columns[:, 3:].astype(np.uint8), process=False)
        (folder / f"scan{count}").mkdir()
        mesh.export(folder / f"scan{count}" / "scan.ply")


if __name__ == "__main__":
    data, scratch = map(Path, sys.argv[1:])
    photos(sorted(data.glob("aflw2000-3d/*.jpg"))[-100:], scratch)
    videos(Video(data / "video" / "asl" / "sister.mkv"), scratch)
    annotated(sorted(data.glob("lfpw/train/*.pts")), scratch)
    scans(next(data.glob("scan/*.obj")), scratch)
