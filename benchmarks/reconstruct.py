"""python -m benchmarks.reconstruct FOLDER [CHECKPOINT]

One thread, from a decoded photo to the dense mesh, detection included, taking turns with the yardstick: one eager
float32 pass of torchvision's ResNet-50 at 224×224. Then a large photo and a group, made from the same photos.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import torch
import torchvision

import facegan
from facegan.io.folders import files_in
from facegan.io.images import PHOTO_SUFFIXES, read_image

PHOTOS = 100


def milliseconds(work: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    work(*arguments)
    return 1e3 * (time.perf_counter() - began)


def main(folder: Path, checkpoint: str = "release") -> None:
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    photos = [read_image(path) for path in files_in(folder, PHOTO_SUFFIXES)[-PHOTOS:]]
    model, resnet = facegan.Reconstructor.from_pretrained(checkpoint, "cpu"), torchvision.models.resnet50().eval()

    def meshes(*images: np.ndarray) -> list[np.ndarray]:
        return [face.vertices for faces in model.batch(images) for face in faces]

    with torch.inference_mode():
        meshes(photos[0]), resnet(picture := torch.randn(1, 3, 224, 224))
        ours, yardstick = np.array([[milliseconds(meshes, p), milliseconds(resnet, picture)] for p in photos]).T
    print(f"ResNet-50: {np.median(yardstick):.1f} ms")
    for name, value in (("median", np.median(ours)), ("mean", ours.mean())):
        print(f"One photo, {name} of {len(photos)}: {value:.1f} ms, {value / np.median(yardstick):.3f} of that")
    print(f"In one batch: {milliseconds(meshes, *photos) / len(photos):.1f} ms a photo")
    group = np.concatenate([np.concatenate(photos[row : row + 6], axis=1) for row in range(0, 30, 6)])
    for name, image in (("24 megapixels", cv2.resize(photos[0], (4900, 4900))), ("30 photos side by side", group)):
        print(f"{name}: {len(meshes(image))} faces, {milliseconds(meshes, image):.0f} ms")


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
