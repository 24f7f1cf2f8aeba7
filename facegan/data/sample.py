"""What every data set gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from facegan.landmarks.protocol import Detection


@dataclass(frozen=True)
class Sample:
    """One photo and its truth, in the image frame."""

    name: str
    image: np.ndarray  # (H, W, 3) uint8
    landmarks: np.ndarray  # (68, 3)
    vertices: np.ndarray  # (V, 3) on the face template's finest level, unless it has `triangles`
    pixels_per_mm: float
    yaw: float  # degrees
    expression: np.ndarray | None = None  # (52,) where it is known
    detections: tuple[Detection, ...] | None = None  # for training: see `MediaPipeLandmarker.starts`
    triangles: np.ndarray | None = None  # (F, 3)
    subject: str = ""  # the person, or the photo that this is a copy of, where the set says
    annotated_axes: int = 3  # of the landmarks: 2 if their depth was fitted, and 0 if facegan found them itself
    video: Path | None = None  # to reconstruct in place of the photo
    focal_px: float = np.inf  # of a pinhole camera aimed at the face; `pixels_per_mm` holds at the landmarks' depth
    head_mask: np.ndarray | None = None  # (H, W) uint8: 255 where the head shows, not hair, hands or the background
    features: np.ndarray | None = None  # (14, 14, C) int8 from a frozen encoder; the photo is then already the crop
    texture: np.ndarray | None = None  # (V,) `losses.image.detail` at each vertex, from other photos; NaN if unseen


class PhotoSet(Protocol):
    """One split of a data set."""

    truth: str  # "exact", "scanned", "Basel", or "fitted" if it is the face model fitted to landmarks
    endless: bool  # too long to go through: draw from it at random

    @property
    def skipped(self) -> Sequence[str]:
        """A line for each file that was left out, which names it and says why."""
        ...

    def __len__(self) -> int: ...

    def __getitem__(self, index: int) -> Sample: ...

    def fingerprints(self) -> list[set[int]]:
        """For each photo, digests by which a checkpoint can tell that it trained on it."""
        ...
